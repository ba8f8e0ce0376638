package kafkaport

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/wait"
)

const (
	metadataTopic = "__cluster_metadata"
	// voterTimeout is how long a paused controller holds up the description.
	voterTimeout = 2 * time.Second
	quorumPause  = 50 * time.Millisecond
	// unknown is Kafka's value for an offset or a time that the leader does not know.
	unknown = -1
)

type (
	quorumState  = kmsg.DescribeQuorumResponseTopicPartition
	replicaState = kmsg.DescribeQuorumResponseTopicPartitionReplicaState
)

// describeQuorum shows the controllers as voters and the brokers as observers, on every backend.
func (s *Server) describeQuorum(ctx context.Context, req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	if !asksForMetadataLog(req) {
		return unknownQuorum(req)
	}
	resp := kmsg.NewPtrDescribeQuorumResponse()
	voters := slices.Sorted(maps.Keys(s.opts.Voters))

	var quorum quorumState
	err := wait.Until(ctx, quorumPause, func() error {
		var err error
		quorum, err = s.surveyQuorum(ctx, voters)
		return err
	})
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = outcome(undecided(ctx, err))
		return resp
	}

	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []quorumState{quorum}}}
	for _, id := range voters {
		host, port, _ := splitAddr(s.opts.Voters[id])
		resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{
			NodeID:    id,
			Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: "CONTROLLER", Host: host, Port: port}},
		})
	}
	return resp
}

// asksForMetadataLog says whether a request names just the one partition that a quorum has.
func asksForMetadataLog(req *kmsg.DescribeQuorumRequest) bool {
	if len(req.Topics) != 1 {
		return false
	}
	t := req.Topics[0]
	return t.Topic == metadataTopic && len(t.Partitions) == 1 && t.Partitions[0].Partition == 0
}

func unknownQuorum(req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	resp := kmsg.NewPtrDescribeQuorumResponse()
	for _, t := range req.Topics {
		out := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			refusal := quorumState{Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code}
			out.Partitions = append(out.Partitions, refusal)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// surveyQuorum asks each voter for its position, and the active controller for those of the brokers.
func (s *Server) surveyQuorum(ctx context.Context, voters []int32) (quorumState, error) {
	active, err := s.opts.Controller.Controller(ctx)
	if err != nil {
		return quorumState{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, voterTimeout)
	defer cancel()
	replies := s.opts.Controller.Statuses(ctx, voters, &api.StatusRequest{})
	leader := replies[active.ID].GetController()
	if !leader.GetActive() {
		return quorumState{}, fmt.Errorf("controller %d is no longer active", active.ID)
	}

	now := time.Now()
	end := leader.GetImage().GetPosition().Value()
	quorum := quorumState{LeaderID: active.ID, LeaderEpoch: int32(leader.Epoch), HighWatermark: end.Seq}

	for _, id := range voters {
		at := replies[id].GetController().GetImage().GetPosition()
		quorum.CurrentVoters = append(quorum.CurrentVoters, s.replicaState(id, at, end, now))
	}
	for _, id := range slices.Sorted(maps.Keys(leader.BrokerPositions)) {
		if slices.Contains(voters, id) {
			continue
		}
		observer := s.replicaState(id, leader.BrokerPositions[id], end, now)
		observer.LastFetchTimestamp = unknown // The controller does not keep the time of a broker's report.
		quorum.Observers = append(quorum.Observers, observer)
	}
	return quorum, nil
}

// replicaState describes a node at a position, which is nil if the node did not answer.
func (s *Server) replicaState(id int32, at *api.Position, end backend.Position, now time.Time) replicaState {
	state := replicaState{
		ReplicaID:             id,
		LogEndOffset:          unknown,
		LastFetchTimestamp:    unknown,
		LastCaughtUpTimestamp: unknown,
	}
	if at == nil {
		return state
	}

	state.LogEndOffset = min(at.Seq, end.Seq)
	state.LastFetchTimestamp = now.UnixMilli()
	switch {
	case at.Value().Compare(end) >= 0:
		state.LastCaughtUpTimestamp = now.UnixMilli()
	case at.Epoch < end.Epoch && !s.opts.SharedLog:
		// Each controller counts afresh, and the node has nothing of this one's.
		state.LogEndOffset = 0
	}
	return state
}
