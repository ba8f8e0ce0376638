package kafkaport

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// maxTopicsWithDefaults bounds a CreateTopics reply, in which each topic's defaults take over a kilobyte.
// Kafka creates no more topics than this in one request.
const maxTopicsWithDefaults = 10_000

func (s *Server) createTopics(ctx context.Context, req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	asked, results := distinct(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	topics := make([]*api.NewTopic, len(asked))
	for i := range asked {
		if results[i] == nil {
			topics[i], results[i] = newTopic(asked[i])
		}
	}
	forward(ctx, s, topics, results, func(topics []*api.NewTopic) (*api.Results, error) {
		return s.opts.Controller.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: topics, ValidateOnly: req.ValidateOnly})
	})

	resp := kmsg.NewPtrCreateTopicsResponse()
	lister := s.newConfigLister(false)
	for i, t := range topics {
		out := kmsg.NewCreateTopicsResponseTopic()
		out.Topic = asked[i].Topic
		if out.ErrorCode, out.ErrorMessage = outcome(results[i]); out.ErrorCode == 0 {
			describeCreated(&out, t)
			out.Configs = createdConfigs(lister, t.Configs, len(topics) <= maxTopicsWithDefaults)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func newTopic(asked kmsg.CreateTopicsRequestTopic) (*api.NewTopic, *api.Result) {
	id := metadata.NewTopicID()
	t := &api.NewTopic{Name: text(asked.Topic), Id: id[:], Partitions: asked.NumPartitions, Replicas: int32(asked.ReplicationFactor), Configs: map[string]string{}}
	for _, c := range asked.Configs {
		if c.Value == nil {
			return nil, refuse(kerr.InvalidConfig, "a config has no value: "+c.Name)
		}
		t.Configs[text(c.Name)] = text(*c.Value)
	}
	if len(asked.ReplicaAssignment) > 0 {
		t.Assignment = &api.Assignment{}
	}
	slices.SortFunc(asked.ReplicaAssignment, func(a, b kmsg.CreateTopicsRequestTopicReplicaAssignment) int {
		return cmp.Compare(a.Partition, b.Partition)
	})
	for index, list := range asked.ReplicaAssignment {
		if int(list.Partition) != index {
			return nil, refuse(kerr.InvalidReplicaAssignment, "the assignment must name each partition once, from 0 and with no gap")
		}
		t.Assignment.Append(list.Replicas...)
	}
	return t, nil
}

// describeCreated works from the request, since a topic that was only validated is in no view.
func describeCreated(out *kmsg.CreateTopicsResponseTopic, t *api.NewTopic) {
	out.TopicID, out.NumPartitions, out.ReplicationFactor = [16]byte(t.Id), max(t.Partitions, 1), int16(max(t.Replicas, 1))
	if t.Assignment != nil {
		out.NumPartitions, out.ReplicationFactor = int32(t.Assignment.Len()), int16(t.Assignment.Sizes[0])
	}
}

type createdConfig = kmsg.CreateTopicsResponseTopicConfig

// createdConfigs lists a new topic's configs. As in Kafka, those that it sets are repeated as they were written.
func createdConfigs(lister configLister, own map[string]string, withDefaults bool) (configs []createdConfig) {
	for _, c := range lister.list(own) {
		written, set := own[c.Name]
		if set {
			c.Value = new(written)
		}
		if set || withDefaults {
			configs = append(configs, createdConfig{Name: c.Name, Value: c.Value, Source: int8(c.Source)})
		}
	}
	return configs
}

func (s *Server) createPartitions(ctx context.Context, req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	asked, results := distinct(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	growths := make([]*api.Growth, len(asked))
	for i, t := range asked {
		growths[i] = &api.Growth{Topic: &api.TopicRef{Name: text(t.Topic)}, Partitions: t.Count}
		if t.Assignment != nil {
			growths[i].Assignment = &api.Assignment{}
		}
		for _, list := range t.Assignment {
			growths[i].Assignment.Append(list.Replicas...)
		}
	}
	forward(ctx, s, growths, results, func(growths []*api.Growth) (*api.Results, error) {
		return s.opts.Controller.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: growths, ValidateOnly: req.ValidateOnly})
	})

	resp := kmsg.NewPtrCreatePartitionsResponse()
	for i, t := range asked {
		code, message := outcome(results[i])
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: code, ErrorMessage: message})
	}
	return resp
}

func (s *Server) deleteTopics(ctx context.Context, req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	asked, results := distinct(req.Topics, func(t kmsg.DeleteTopicsRequestTopic) topicRef { return newTopicRef(t.Topic, t.TopicID) })
	ids := s.resolveIDs(ctx, asked, results)

	resp := kmsg.NewPtrDeleteTopicsResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		for i, t := range asked {
			if known := img.TopicByID(ids[i]); known != nil && t.Topic == nil {
				t.Topic = new(known.Name)
			}
			resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: ids[i]})
		}
	})
	forward(ctx, s, ids, results, func(ids []metadata.TopicID) (*api.Results, error) { return s.opts.Controller.DeleteTopics(ctx, ids...) })
	for i, result := range results {
		if result.GetCode() == api.UnknownTopicID && asked[i].Topic != nil {
			result = unknownTopic() // somebody else deleted it in between
		}
		resp.Topics[i].ErrorCode, resp.Topics[i].ErrorMessage = outcome(result)
	}
	return resp
}

// resolveIDs returns each topic's id, or gives it a result.
func (s *Server) resolveIDs(ctx context.Context, asked []kmsg.DeleteTopicsRequestTopic, results []*api.Result) []metadata.TopicID {
	ids := make([]metadata.TopicID, len(asked))
	var names []string
	for i, t := range asked {
		ids[i] = t.TopicID
		if named := t.Topic != nil; named == (ids[i] != metadata.TopicID{}) {
			results[i] = refuse(kerr.InvalidRequest, "give a topic's name or its id, but not both")
		} else if named {
			names = append(names, text(*t.Topic))
		}
	}
	img, failure := s.readTopics(ctx, names)
	for i, t := range asked {
		switch {
		case results[i] != nil || t.Topic == nil:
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
