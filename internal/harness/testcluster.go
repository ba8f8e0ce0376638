package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// A TestCluster is a throwaway cluster, whose processes never outlive this one. It is not for concurrent use.
type TestCluster struct {
	Player
	Shape Shape

	// record is the one being written. Its first injection has this index among the player's.
	record         *record.Record
	firstInjection int

	leaders      record.Leadership
	acknowledged acknowledged
	// lastTrial is how long the last trial took, from its first step until the cluster was restored.
	lastTrial time.Duration
}

// WithinLimit runs work until it ends, a process fails, or the shape's wait limit has passed.
func (c *TestCluster) WithinLimit(ctx context.Context, work func(context.Context) error) error {
	return c.within(ctx, c.Shape.WaitLimit, work)
}

func (c *TestCluster) within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s", limit))
	defer cancel()
	return c.Fleet.Watching(ctx, work)
}

// Restore undoes every fault, and waits until the cluster has settled.
func (c *TestCluster) Restore(ctx context.Context) error {
	for _, step := range scenario.Restore() {
		if _, err := c.Play(ctx, step, nil); err != nil {
			return err
		}
	}
	return c.Subject.Settle(ctx)
}

// beginRecord starts a record where the last one ended.
func (c *TestCluster) beginRecord() *record.Record {
	c.record = &record.Record{Cluster: c.describe(), Before: c.leaders, Began: clock.Now()}
	c.firstInjection = len(c.Injections())
	return c.record
}

func (c *TestCluster) describe() record.Cluster {
	if c.record != nil {
		return c.record.Cluster
	}

	cluster := record.Cluster{
		Topology:       c.Shape.Topology,
		Preferred:      c.Shape.Topology.PreferredLeaders(),
		FailureTimeout: c.Subject.Report().FailureTimeout,
		Whole:          c.Shape.Whole,
		RTT:            c.Shape.Network.RTT,
		RecoveryLimit:  c.Shape.RecoveryLimit,
	}
	for _, m := range c.Fleet.Members {
		process := record.Process{Name: m.Name, Roles: m.Roles, Zone: m.Zone, IDs: m.IDs, Primary: m.Primary}
		cluster.Processes = append(cluster.Processes, process)
	}
	return cluster
}

// recordInjections writes down what the player has done since the record began.
func (c *TestCluster) recordInjections() {
	c.record.Injections = c.Injections()[c.firstInjection:]
}

// readEvents writes down what has happened since the last call.
func (c *TestCluster) readEvents(ctx context.Context) error {
	events, err := c.Subject.Events(ctx)
	for _, e := range events {
		c.leaders.Note(e)
		if e.Kind == trace.Committed {
			c.acknowledged.partitionWrites += int64(e.Changed)
		}
	}
	c.record.Events = append(c.record.Events, events...)
	c.recordInjections()
	return err
}

// observe is readEvents, and also asks who leads a local store, if its members can agree on that.
func (c *TestCluster) observe(ctx context.Context) error {
	if err := c.readEvents(ctx); err != nil {
		return err
	}
	if len(c.Fleet.Names(spec.RoleStore)) == 0 || !c.Fleet.Faults().None() {
		return nil
	}

	leader, err := c.Subject.Leader(ctx, spec.RoleStore)
	if err != nil {
		return err
	}
	c.leaders.StoreLeader = leader
	c.record.StoreLeaders = append(c.record.StoreLeaders, record.Sighting{At: clock.Now(), Leader: leader})
	return nil
}
