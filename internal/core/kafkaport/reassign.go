package kafkaport

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicname"
)

func (s *Server) alterReassignments(
	ctx context.Context, req *kmsg.AlterPartitionAssignmentsRequest,
) *kmsg.AlterPartitionAssignmentsResponse {
	moves, results := movesOf(req)
	forward(ctx, s, moves, results, func(moves []*api.Move) (*api.Results, error) {
		reassign := &api.ReassignRequest{Moves: moves, KeepReplicationFactor: !req.AllowReplicationFactorChange}
		return s.opts.Controller.Reassign(ctx, reassign)
	})

	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	next := 0
	for _, t := range req.Topics {
		out := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			answer := kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition}
			answer.ErrorCode, answer.ErrorMessage = outcome(results[next])
			next++
			out.Partitions = append(out.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// movesOf returns a move for each partition of a request, and a result for those that are not to be forwarded.
func movesOf(req *kmsg.AlterPartitionAssignmentsRequest) (moves []*api.Move, results []*api.Result) {
	for _, t := range req.Topics {
		name := toUTF8(t.Topic)
		// Each move repeats the name, so a name that no topic can have, which may be very long, is not sent on.
		var refusal *api.Result
		if topicname.Check(name) != nil {
			refusal = unknownTopic()
		}

		for _, p := range t.Partitions {
			move := &api.Move{Topic: name, Partition: p.Partition, Replicas: p.Replicas, Cancel: p.Replicas == nil}
			moves = append(moves, move)
			results = append(results, refusal)
		}
	}
	return moves, results
}

func (s *Server) listReassignments(
	_ context.Context, req *kmsg.ListPartitionReassignmentsRequest,
) *kmsg.ListPartitionReassignmentsResponse {
	forAll := req.Topics == nil
	asked := map[string]map[int32]bool{}
	for _, t := range req.Topics {
		if asked[t.Topic] == nil {
			asked[t.Topic] = map[int32]bool{}
		}
		for _, index := range t.Partitions {
			asked[t.Topic][index] = true
		}
	}

	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		for t := range img.Topics() {
			if t.Tally().Reassigning == 0 {
				continue
			}
			out := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Name}
			for index, p := range t.Partitions() {
				if p.Moving() && (forAll || asked[t.Name][index]) {
					out.Partitions = append(out.Partitions, describeMove(index, p))
				}
			}
			if len(out.Partitions) > 0 {
				resp.Topics = append(resp.Topics, out)
			}
		}
	})
	return resp
}

func describeMove(index int32, p *metadata.Partition) kmsg.ListPartitionReassignmentsResponseTopicPartition {
	move := kmsg.ListPartitionReassignmentsResponseTopicPartition{
		Partition:        index,
		Replicas:         slices.Clone(p.Replicas),
		AddingReplicas:   p.Brokers(p.Adding),
		RemovingReplicas: p.Brokers(p.Removing),
	}
	slices.Sort(move.AddingReplicas)
	slices.Sort(move.RemovingReplicas)
	return move
}
