package own

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

// seedPartitions is about how many partitions go into one request.
const seedPartitions = 200_000

// TopicID returns an id that depends only on its arguments.
func TopicID(salt, name string) metadata.TopicID {
	seed := sha256.Sum256([]byte(salt + "/" + name))
	return metadata.DrawTopicID(rand.NewChaCha8(seed))
}

// newTopics returns the requests for a topology's topics, with ids that depend on salt.
func newTopics(topo *topology.Topology, salt string) []*api.NewTopic {
	// As in Kafka's protocol, this count means that the assignment decides.
	const fromAssignment = -1
	topics := make([]*api.NewTopic, len(topo.Topics))
	for i, t := range topo.Topics {
		id := TopicID(salt, t.Name)
		topics[i] = &api.NewTopic{
			Name:       t.Name,
			Id:         id[:],
			Partitions: fromAssignment,
			Replicas:   fromAssignment,
			Uneven:     true,
			Assignment: &api.Assignment{Sizes: t.Assignment.Sizes, Brokers: t.Assignment.Replicas},
		}
	}
	return topics
}

// seed creates the first topics, and then saves that it has.
// Their ids are fixed, so that a start that was interrupted can be repeated.
func (c *Cluster) seed(ctx context.Context, opts Options) error {
	var topics []*api.NewTopic
	for _, t := range c.Spec.Topics {
		topic, err := config.Request(t, TopicID(c.Spec.ID, t.Name))
		if err != nil {
			return err
		}
		topics = append(topics, topic)
	}
	if opts.Topology != nil {
		topics = append(topics, newTopics(opts.Topology, c.Spec.ID)...)
	}

	if len(topics) > 0 {
		opts.Progress("creating the topics")
	}
	if err := c.createTopics(ctx, topics); err != nil {
		return err
	}
	c.marker.Seeded = true
	c.Spec.Topics = nil
	return c.save()
}

// createTopics creates topics in as many requests as it takes, and waits until every broker has them.
func (c *Cluster) createTopics(ctx context.Context, topics []*api.NewTopic) error {
	limit := min(seedPartitions, c.Spec.Controller.MaxPartitionsPerRequest)
	for len(topics) > 0 {
		count := countFitting(topics, limit)
		if err := c.createAtOnce(ctx, topics[:count]); err != nil {
			return err
		}
		topics = topics[count:]
	}
	_, err := c.AwaitCurrent(ctx, AnyImage)
	return err
}

// countFitting returns how many of the first topics have at most so many partitions together. That is at least one.
func countFitting(topics []*api.NewTopic, limit int) int {
	partitions := 0
	for i, t := range topics {
		partitions += max(t.Assignment.Len(), int(t.Partitions), 1)
		if partitions > limit {
			return max(i, 1)
		}
	}
	return len(topics)
}

func (c *Cluster) createAtOnce(ctx context.Context, topics []*api.NewTopic) error {
	// On a busy machine a broker may be fenced for a moment, and would then miss its ISRs.
	if _, err := c.AwaitCurrent(ctx, InSync); err != nil {
		return err
	}
	results, err := c.Admin.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: topics})
	if err != nil {
		return fmt.Errorf("create topics: %w", err)
	}
	for i, result := range results.Results {
		if err := result.Err(); err != nil {
			return fmt.Errorf("create topic %s: %w", topics[i].Name, err)
		}
	}
	return nil
}
