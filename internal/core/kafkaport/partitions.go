package kafkaport

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicname"
)

// The kinds of election.
const (
	preferredElection = 0
	uncleanElection   = 1
)

func (s *Server) electLeaders(ctx context.Context, req *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	if req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		return refuseElections(req, refuse(kerr.InvalidRequest, "unknown election type"))
	}
	elect := &api.ElectRequest{Unclean: req.ElectionType == uncleanElection, All: req.Topics == nil}
	for _, t := range req.Topics {
		elect.Topics = append(elect.Topics, &api.TopicPartitions{Topic: text(t.Topic), Partitions: t.Partitions})
	}
	reply, err := s.opts.Controller.Elect(ctx, elect)
	if err != nil {
		return refuseElections(req, failed(ctx, err))
	}
	s.catchUp(ctx, reply.Position)

	resp := kmsg.NewPtrElectLeadersResponse()
	for i, t := range reply.Topics {
		out := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		if !elect.All {
			out.Topic = req.Topics[i].Topic
		}
		for j, index := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: int16(t.Codes[j])})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// refuseElections repeats the code for each partition, since version 0 has none for the whole.
func refuseElections(req *kmsg.ElectLeadersRequest, why *api.Result) *kmsg.ElectLeadersResponse {
	resp := kmsg.NewPtrElectLeadersResponse()
	resp.ErrorCode = int16(why.Code)
	for _, t := range req.Topics {
		out := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: resp.ErrorCode})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (s *Server) alterReassignments(ctx context.Context, req *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	var moves []*api.Move
	var results []*api.Result
	for _, t := range req.Topics {
		name := text(t.Topic)
		// Each move repeats the name, so one that no topic can have must not be sent on.
		var refusal *api.Result
		if topicname.Check(name) != nil {
			refusal = unknownTopic()
		}
		for _, p := range t.Partitions {
			moves = append(moves, &api.Move{Topic: name, Partition: p.Partition, Replicas: p.Replicas, Cancel: p.Replicas == nil})
			results = append(results, refusal)
		}
	}
	forward(ctx, s, moves, results, func(moves []*api.Move) (*api.Results, error) {
		reassign := &api.ReassignRequest{Moves: moves, KeepReplicationFactor: !req.AllowReplicationFactorChange}
		return s.opts.Controller.Reassign(ctx, reassign)
	})

	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	for _, t := range req.Topics {
		out := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for i, p := range t.Partitions {
			code, message := outcome(results[i])
			out.Partitions = append(out.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, ErrorMessage: message})
		}
		resp.Topics, results = append(resp.Topics, out), results[len(t.Partitions):]
	}
	return resp
}

func (s *Server) listReassignments(_ context.Context, req *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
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
				if p.Moving() && (req.Topics == nil || asked[t.Name][index]) {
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
	adding, removing := p.Brokers(p.Adding), p.Brokers(p.Removing)
	slices.Sort(adding)
	slices.Sort(removing)
	return kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: index, Replicas: slices.Clone(p.Replicas), AddingReplicas: adding, RemovingReplicas: removing}
}
