package kafkaport

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A deletion has a topic's name or its id.
type deletion = kmsg.DeleteTopicsRequestTopic

func (s *Server) deleteTopics(ctx context.Context, req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	// Versions before 6 have a list of names in place of the list of topics.
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, deletion{Topic: &name})
	}
	asked, results := distinct(req.Topics, func(t deletion) topicRef { return newTopicRef(t.Topic, t.TopicID) })
	ids := s.resolveIDs(ctx, asked, results)

	// The reply gives both name and id, so a name must be looked up while the topic still exists.
	resp := kmsg.NewPtrDeleteTopicsResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		for i, t := range asked {
			out := kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: ids[i]}
			if known := img.TopicByID(ids[i]); known != nil && out.Topic == nil {
				out.Topic = new(known.Name)
			}
			resp.Topics = append(resp.Topics, out)
		}
	})

	forward(ctx, s, ids, results, func(ids []metadata.TopicID) (*api.Results, error) {
		return s.opts.Controller.DeleteTopics(ctx, ids...)
	})

	for i, result := range results {
		if result.GetCode() == api.UnknownTopicID && asked[i].Topic != nil {
			// The client gave a name, and somebody else deleted the topic after its id was looked up.
			result = unknownTopic()
		}
		resp.Topics[i].ErrorCode, resp.Topics[i].ErrorMessage = outcome(result)
	}
	return resp
}

// resolveIDs returns each topic's id. Where it cannot, it fills in the topic's result.
func (s *Server) resolveIDs(ctx context.Context, asked []deletion, results []*api.Result) []metadata.TopicID {
	ids := make([]metadata.TopicID, len(asked))
	var names []string
	for i, t := range asked {
		ids[i] = t.TopicID
		hasName := t.Topic != nil
		hasID := ids[i] != metadata.TopicID{}
		switch {
		case hasName == hasID:
			results[i] = refuse(kerr.InvalidRequest, "give a topic's name or its id, but not both")
		case hasName:
			names = append(names, toUTF8(*t.Topic))
		}
	}
	if len(names) == 0 {
		return ids
	}

	// The controller is asked, since a view that lags may lack the topic, or have an older one of the same name.
	img, _, err := s.opts.Controller.Read(ctx, &api.ReadRequest{Topics: names})
	var failure *api.Result
	if err != nil {
		failure = undecided(ctx, err)
	}

	for i, t := range asked {
		if results[i] != nil || t.Topic == nil {
			continue
		}
		switch {
		case failure != nil:
			results[i] = failure
		case img.Topic(*t.Topic) == nil:
			results[i] = unknownTopic()
		default:
			ids[i] = img.Topic(*t.Topic).ID
		}
	}
	return ids
}
