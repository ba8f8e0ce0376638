package own

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// canaryKey is the config of the first topic that Write sets.
const canaryKey = "retention.ms"

// scratch is what only a throwaway cluster has.
type scratch struct {
	shape  harness.Shape
	trace  host.Tail
	canary int64
	// generation counts the times that the topics were deleted to be created again.
	generation int
	creation   *api.CreateTopicsRequest // made beforehand, since its sending is timed
}

// salt makes the topics' ids, which are the same on every target.
func (c *Cluster) salt() string { return fmt.Sprint(c.shape.Config.Bench.Seed, "/", c.generation) }

// Events implements harness.Subject.
func (c *Cluster) Events(context.Context) ([]trace.Event, error) { return trace.Read(&c.trace) }

// Report implements harness.Subject.
func (c *Cluster) Report() backend.Report { return c.store.Report() }

// Write implements harness.Subject.
func (c *Cluster) Write(ctx context.Context) (int64, error) {
	number, err := c.Probe(ctx)
	if err == nil {
		_, err = c.AwaitCurrent(ctx, InSync)
	}
	return number, err
}

// Probe implements harness.Subject.
func (c *Cluster) Probe(ctx context.Context) (int64, error) {
	c.canary++
	results, err := c.Admin.ConfigureTopics(ctx, &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{{
		Topic: &api.TopicRef{Name: c.shape.Topology.Topics[0].Name},
		Set:   map[string]string{canaryKey: strconv.FormatInt(c.canary, 10)},
	}}})
	return c.canary, errors.Join(err, results.Err())
}

// Act implements harness.Actor.
func (c *Cluster) Act(ctx context.Context, do scenario.Action, name string) error {
	switch do {
	case scenario.Freeze:
		return c.freeze(ctx, name)
	case scenario.CreateTopics:
		results, err := c.Admin.CreateTopics(ctx, c.creation)
		return errors.Join(err, results.Err())
	}
	var ids []metadata.TopicID
	for _, topic := range c.shape.Topology.Topics {
		ids = append(ids, TopicID(c.salt(), topic.Name))
	}
	results, err := c.Admin.DeleteTopics(ctx, ids...)
	c.generation++
	c.creation = &api.CreateTopicsRequest{Topics: newTopics(c.shape.Topology, c.salt())}
	if err = errors.Join(err, results.Err()); err == nil {
		_, err = c.AwaitCurrent(ctx, InSync)
	}
	return err
}

// freeze has the controller stop itself with a write in hand. Unless others are writing, that is
// a topic's creation, and verification then fails if the topic exists.
func (c *Cluster) freeze(ctx context.Context, name string) error {
	client, err := admin.New(c.Spec)
	if err != nil {
		return err
	}
	defer client.Close()
	client.Once = true // or the successor would create it
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithTimeout(ctx, c.shape.WaitLimit/10)
	defer cancel()
	if err := client.Freeze(ctx, c.Member(name).IDs[0]); err != nil {
		return err
	}
	if !c.shape.Busy {
		topic := &api.NewTopic{Name: "decided-by-a-zombie", Partitions: 1, Replicas: 1}
		wg.Go(func() { _, _ = client.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}}) })
	}
	return c.Await(ctx, host.Paused, name)
}

// Close implements harness.Subject.
func (c *Cluster) Close(ctx context.Context) error {
	if c.Release(); !c.claimed {
		return nil
	}
	return c.store.Erase(ctx)
}
