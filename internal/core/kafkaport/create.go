package kafkaport

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// maxTopicsWithDefaults bounds a CreateTopics reply, in which each topic's defaults take over a kilobyte.
// Kafka creates no more topics than this in one request.
const maxTopicsWithDefaults = 10_000

type (
	replicaAssignment = kmsg.CreateTopicsRequestTopicReplicaAssignment
	createdConfig     = kmsg.CreateTopicsResponseTopicConfig
)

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
	lister := &configLister{uncleanElection: s.opts.UncleanElection}
	for i, t := range topics {
		out := kmsg.NewCreateTopicsResponseTopic()
		out.Topic = asked[i].Topic
		out.ErrorCode, out.ErrorMessage = outcome(results[i])
		if out.ErrorCode == api.NoError {
			describeCreated(&out, t)
			configs := lister.list(t.Configs)
			if len(topics) > maxTopicsWithDefaults {
				configs = onlyOwn(configs)
			}
			out.Configs = createdConfigs(configs, t.Configs)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// newTopic converts a topic for the controller, or refuses it.
func newTopic(asked kmsg.CreateTopicsRequestTopic) (*api.NewTopic, *api.Result) {
	id := metadata.NewTopicID()
	t := &api.NewTopic{
		Name:       toUTF8(asked.Topic),
		Id:         id[:],
		Partitions: asked.NumPartitions,
		Replicas:   int32(asked.ReplicationFactor),
		Configs:    map[string]string{},
	}
	for _, c := range asked.Configs {
		if c.Value == nil {
			return nil, refuse(kerr.InvalidConfig, "a config has no value: "+c.Name)
		}
		t.Configs[toUTF8(c.Name)] = toUTF8(*c.Value)
	}
	if len(asked.ReplicaAssignment) == 0 {
		return t, nil
	}

	t.Assignment = &api.Assignment{}
	slices.SortFunc(asked.ReplicaAssignment, func(a, b replicaAssignment) int {
		return cmp.Compare(a.Partition, b.Partition)
	})
	for index, list := range asked.ReplicaAssignment {
		if int(list.Partition) != index {
			return nil, refuse(kerr.InvalidReplicaAssignment,
				"the assignment must name each partition once, from 0 and with no gap")
		}
		t.Assignment.Append(list.Replicas...)
	}
	return t, nil
}

// describeCreated works from the request, since a topic that was only validated is in no view.
func describeCreated(out *kmsg.CreateTopicsResponseTopic, t *api.NewTopic) {
	out.TopicID = [16]byte(t.Id)
	if t.Assignment != nil {
		out.NumPartitions = int32(t.Assignment.Len())
		out.ReplicationFactor = int16(t.Assignment.Sizes[0])
		return
	}
	// A request gives -1 for the default, which is 1.
	out.NumPartitions = max(t.Partitions, 1)
	out.ReplicationFactor = int16(max(t.Replicas, 1))
}

// onlyOwn keeps the configs that the topic itself sets.
func onlyOwn(all []configEntry) []configEntry {
	var own []configEntry
	for _, c := range all {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own = append(own, c)
		}
	}
	return own
}

// createdConfigs converts a new topic's configs. As in Kafka, those that it sets are repeated as they were written.
func createdConfigs(entries []configEntry, written map[string]string) []createdConfig {
	var configs []createdConfig
	for _, c := range entries {
		if value, set := written[c.Name]; set {
			c.Value = new(value)
		}
		configs = append(configs, createdConfig{Name: c.Name, Value: c.Value, Source: int8(c.Source)})
	}
	return configs
}

func (s *Server) createPartitions(
	ctx context.Context, req *kmsg.CreatePartitionsRequest,
) *kmsg.CreatePartitionsResponse {
	asked, results := distinct(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	growths := make([]*api.Growth, len(asked))
	for i, t := range asked {
		growths[i] = newGrowth(t)
	}

	forward(ctx, s, growths, results, func(growths []*api.Growth) (*api.Results, error) {
		return s.opts.Controller.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: growths, ValidateOnly: req.ValidateOnly})
	})

	resp := kmsg.NewPtrCreatePartitionsResponse()
	for i, t := range asked {
		out := kmsg.CreatePartitionsResponseTopic{Topic: t.Topic}
		out.ErrorCode, out.ErrorMessage = outcome(results[i])
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func newGrowth(asked kmsg.CreatePartitionsRequestTopic) *api.Growth {
	growth := &api.Growth{Topic: &api.TopicRef{Name: toUTF8(asked.Topic)}, Partitions: asked.Count}
	if asked.Assignment != nil {
		growth.Assignment = &api.Assignment{}
		for _, list := range asked.Assignment {
			growth.Assignment.Append(list.Replicas...)
		}
	}
	return growth
}
