package kafkaport

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/core/api"
)

// The kinds of election.
const (
	preferredElection = 0
	uncleanElection   = 1
)

type electionResult = kmsg.ElectLeadersResponseTopicPartition

func (s *Server) electLeaders(ctx context.Context, req *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	if req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		return refuseElections(req, refuse(kerr.InvalidRequest, "unknown election type"))
	}

	elect := &api.ElectRequest{Unclean: req.ElectionType == uncleanElection, All: req.Topics == nil}
	for _, t := range req.Topics {
		elect.Topics = append(elect.Topics, &api.TopicPartitions{Topic: toUTF8(t.Topic), Partitions: t.Partitions})
	}
	reply, err := s.opts.Controller.Elect(ctx, elect)
	if err != nil {
		return refuseElections(req, undecided(ctx, err))
	}
	s.catchUp(ctx, reply.Position)

	resp := kmsg.NewPtrElectLeadersResponse()
	for i, t := range reply.Topics {
		out := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		if !elect.All {
			// The client gets its own spelling back, even if that is not UTF-8.
			out.Topic = req.Topics[i].Topic
		}
		for j, index := range t.Partitions {
			out.Partitions = append(out.Partitions, electionResult{Partition: index, ErrorCode: int16(t.Codes[j])})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// refuseElections repeats the code for each partition, since version 0 has none for the whole request.
func refuseElections(req *kmsg.ElectLeadersRequest, why *api.Result) *kmsg.ElectLeadersResponse {
	resp := kmsg.NewPtrElectLeadersResponse()
	resp.ErrorCode = int16(why.Code)
	for _, t := range req.Topics {
		out := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			out.Partitions = append(out.Partitions, electionResult{Partition: index, ErrorCode: resp.ErrorCode})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
