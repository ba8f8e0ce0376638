package own

// This file has what the harness asks of a test cluster.

import (
	"context"
	"fmt"
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// canaryKey is the config of the first topic that Write sets to a rising number, which an audit must then find.
const canaryKey = "retention.ms"

// testState is what only a test cluster has.
type testState struct {
	shape harness.Shape
	trace host.Tail
	// canary is the number that was last written.
	canary int64
	// generation counts the times that the topics were deleted to be created again.
	generation int
	// creation is the request that creates them again. It is made beforehand, since its sending is timed.
	creation *api.CreateTopicsRequest
}

// salt decides the topics' ids, which are the same on every target.
func (s *testState) salt() string {
	return fmt.Sprintf("%d/%d", s.shape.Config.Bench.Seed, s.generation)
}

func (s *testState) topics() []*api.NewTopic { return newTopics(s.shape.Topology, s.salt()) }

func (s *testState) canaryTopic() string { return s.shape.Topology.Topics[0].Name }

// Events implements harness.Subject.
func (c *Cluster) Events(context.Context) ([]trace.Event, error) { return trace.Read(&c.test.trace) }

// Report implements harness.Subject.
func (c *Cluster) Report() backend.Report { return c.store.Report() }

// Settle implements harness.Subject.
func (c *Cluster) Settle(ctx context.Context) error { return c.hurried(ctx, c.settle) }

func (c *Cluster) settle(ctx context.Context) error {
	if err := c.AwaitServing(ctx, c.Names()...); err != nil {
		return err
	}
	// A controller that held back after one trial would change the next.
	for _, id := range c.Spec.IDs(spec.RoleController) {
		if err := c.Admin.ForgetHandovers(ctx, id); err != nil {
			return err
		}
	}
	for {
		active, err := c.AwaitCurrent(ctx, InSync)
		if err != nil {
			return err
		}
		if active.Controller.Image.Imbalanced == 0 {
			return nil
		}
		if _, err := c.Admin.Elect(ctx, &api.ElectRequest{All: true}); err != nil {
			return err
		}
	}
}

// hurried does work that is no part of any trial.
// Meanwhile, a controller that would make a write for each partition batches them.
func (c *Cluster) hurried(ctx context.Context, work func(context.Context) error) error {
	if !c.Spec.Target.Mode.Waves || !c.Spec.Local.Scratch || c.test.shape.Busy {
		return work(ctx)
	}
	active, err := c.Admin.Controller(ctx)
	if err != nil {
		return err
	}
	if err := c.Admin.Hurry(ctx, active.ID); err != nil {
		return err
	}
	if err := work(ctx); err != nil {
		return err
	}
	return c.Admin.StopHurrying(ctx, active.ID)
}

// Write implements harness.Subject.
func (c *Cluster) Write(ctx context.Context) (int64, error) {
	number, err := c.Probe(ctx)
	if err != nil {
		return number, err
	}
	_, err = c.AwaitCurrent(ctx, InSync)
	return number, err
}

// Probe implements harness.Subject.
func (c *Cluster) Probe(ctx context.Context) (int64, error) {
	c.test.canary++
	change := &api.ConfigChange{
		Topic: &api.TopicRef{Name: c.test.canaryTopic()},
		Set:   map[string]string{canaryKey: strconv.FormatInt(c.test.canary, 10)},
	}
	results, err := c.Admin.ConfigureTopics(ctx, &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{change}})
	if err != nil {
		return c.test.canary, err
	}
	return c.test.canary, results.Err()
}

// Act implements harness.Actor.
func (c *Cluster) Act(ctx context.Context, do scenario.Action, name string) error {
	switch do {
	case scenario.Freeze:
		return c.freeze(ctx, name)
	case scenario.DeleteTopics:
		return c.deleteTopics(ctx)
	case scenario.CreateTopics:
		return c.createTopicsAgain(ctx)
	}
	return fmt.Errorf("the action %q is not the cluster's to play", do)
}

// deleteTopics also prepares the request that creates them again, under new ids.
func (c *Cluster) deleteTopics(ctx context.Context) error {
	var ids []metadata.TopicID
	salt := c.test.salt()
	for _, topic := range c.test.shape.Topology.Topics {
		ids = append(ids, TopicID(salt, topic.Name))
	}
	results, err := c.Admin.DeleteTopics(ctx, ids...)
	if err != nil {
		return err
	}
	if err := results.Err(); err != nil {
		return err
	}

	c.test.generation++
	c.test.creation = &api.CreateTopicsRequest{Topics: c.test.topics()}
	_, err = c.AwaitCurrent(ctx, InSync)
	return err
}

func (c *Cluster) createTopicsAgain(ctx context.Context) error {
	results, err := c.Admin.CreateTopics(ctx, c.test.creation)
	if err != nil {
		return err
	}
	return results.Err()
}

// Close implements harness.Subject.
func (c *Cluster) Close(ctx context.Context) error {
	c.Release()
	if !c.storeAccepted {
		return nil
	}
	return c.store.Erase(ctx)
}
