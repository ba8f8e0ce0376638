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
)

type replicaState = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

// describeQuorum shows the controllers as voters and the brokers as observers, on every backend.
func (s *Server) describeQuorum(ctx context.Context, req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	if len(req.Topics) != 1 || req.Topics[0].Topic != metadataTopic || len(req.Topics[0].Partitions) != 1 || req.Topics[0].Partitions[0].Partition != 0 {
		return unknownQuorum(req)
	}
	resp := kmsg.NewPtrDescribeQuorumResponse()
	voters := slices.Sorted(maps.Keys(s.opts.Voters))
	var quorum kmsg.DescribeQuorumResponseTopicPartition
	err := wait.Until(ctx, quorumPause, func() (err error) {
		quorum, err = s.surveyQuorum(ctx, voters)
		return err
	})
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = outcome(failed(ctx, err))
		return resp
	}
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{quorum}}}
	for _, id := range voters {
		host, port, _ := splitAddr(s.opts.Voters[id])
		listener := kmsg.DescribeQuorumResponseNodeListener{Name: "CONTROLLER", Host: host, Port: port}
		resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{NodeID: id, Listeners: []kmsg.DescribeQuorumResponseNodeListener{listener}})
	}
	return resp
}

func unknownQuorum(req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	resp := kmsg.NewPtrDescribeQuorumResponse()
	for _, t := range req.Topics {
		out := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (s *Server) surveyQuorum(ctx context.Context, voters []int32) (quorum kmsg.DescribeQuorumResponseTopicPartition, err error) {
	active, err := s.opts.Controller.Controller(ctx)
	if err != nil {
		return quorum, err
	}
	ctx, cancel := context.WithTimeout(ctx, voterTimeout)
	defer cancel()
	replies := s.opts.Controller.Statuses(ctx, voters, &api.StatusRequest{})
	leader := replies[active.ID].GetController()
	if !leader.GetActive() {
		return quorum, fmt.Errorf("controller %d is no longer active", active.ID)
	}

	end, now := leader.GetImage().GetPosition().Value(), time.Now()
	quorum.LeaderID, quorum.LeaderEpoch, quorum.HighWatermark = active.ID, int32(leader.Epoch), end.Seq
	for _, id := range voters {
		quorum.CurrentVoters = append(quorum.CurrentVoters, s.replicaState(id, replies[id].GetController().GetImage().GetPosition(), end, now))
	}
	for _, id := range slices.Sorted(maps.Keys(leader.BrokerPositions)) {
		if !slices.Contains(voters, id) {
			state := s.replicaState(id, leader.BrokerPositions[id], end, now)
			state.LastFetchTimestamp = -1 // the controller keeps no such time
			quorum.Observers = append(quorum.Observers, state)
		}
	}
	return quorum, nil
}

// replicaState describes a node at a position, which is nil if it did not answer.
func (s *Server) replicaState(id int32, at *api.Position, end backend.Position, now time.Time) replicaState {
	state := replicaState{ReplicaID: id, LogEndOffset: -1, LastFetchTimestamp: -1, LastCaughtUpTimestamp: -1}
	if at == nil {
		return state
	}
	state.LogEndOffset, state.LastFetchTimestamp = min(at.Seq, end.Seq), now.UnixMilli()
	if at.Value().Compare(end) >= 0 {
		state.LastCaughtUpTimestamp = now.UnixMilli()
	} else if at.Epoch < end.Epoch && !s.opts.SharedLog {
		state.LogEndOffset = 0 // it has nothing of this epoch
	}
	return state
}
