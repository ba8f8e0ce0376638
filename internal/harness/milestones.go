package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/wait"
)

// eventInterval is how often a trial looks for new events. Times come from the events' own stamps.
const eventInterval = 10 * time.Millisecond

// awaitMilestones reads events until the record shows all of a step's milestones.
// It waits for them in the order in which they can happen, however the step lists them.
func (c *TestCluster) awaitMilestones(ctx context.Context, step *record.Step) error {
	if prompter, ok := c.Subject.(Prompter); ok && step.Awaits(scenario.NewController) {
		if err := prompter.PromptSuccessor(ctx); err != nil {
			return err
		}
	}

	err := c.readUntil(ctx, func() error {
		_, err := c.record.Recovery(*step)
		return err
	})
	if err != nil {
		return err
	}

	if step.Awaits(scenario.SteppedDown) {
		if err := c.awaitStepDown(ctx, *step); err != nil {
			return err
		}
	}
	if step.Awaits(scenario.Steady) {
		if err := c.awaitSteady(ctx, step); err != nil {
			return err
		}
	}
	if step.Awaits(scenario.Resigned) {
		return c.awaitResignation(ctx, *step)
	}
	return nil
}

// readUntil reads events until pending returns nil. Its error says what is being waited for.
func (c *TestCluster) readUntil(ctx context.Context, pending func() error) error {
	missing := pending()
	for missing != nil {
		if !wait.For(ctx, eventInterval) {
			return fmt.Errorf("%w: %w", missing, context.Cause(ctx))
		}

		known := len(c.record.Events)
		if err := c.readEvents(ctx); err != nil {
			return fmt.Errorf("%w: %w", missing, err)
		}
		if len(c.record.Events) > known {
			missing = pending()
		}
	}
	return nil
}

// awaitStepDown follows a deposed controller that has been resumed with a write in hand.
func (c *TestCluster) awaitStepDown(ctx context.Context, step record.Step) error {
	if err := c.readUntil(ctx, func() error { return c.record.SteppedDown(step) }); err != nil {
		return err
	}
	// Once it follows its successor, nothing of its old term is still on its way.
	if err := c.Subject.Settle(ctx); err != nil {
		return err
	}
	return c.readEvents(ctx)
}

// awaitResignation waits for a controller that is cut off to give up its term.
func (c *TestCluster) awaitResignation(ctx context.Context, step record.Step) error {
	err := c.readUntil(ctx, func() error {
		_, err := c.record.Resignation(step)
		return err
	})
	// The cluster has recovered, even if the old controller learns nothing until it can reach its store.
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil
	}
	return err
}

// awaitSteady makes one write after another, until the record shows a steady cluster.
func (c *TestCluster) awaitSteady(ctx context.Context, step *record.Step) error {
	for {
		step.Writes = append(step.Writes, c.write(ctx, *step))

		_, missing := c.record.SteadyFrom(*step)
		if missing == nil && c.record.NamesDownLeader() {
			missing = errDownLeader
		}
		if missing == nil {
			return nil
		}
		if !wait.For(ctx, c.record.Cluster.WriteLimit()/50) {
			return fmt.Errorf("%w: %w", missing, context.Cause(ctx))
		}
	}
}

// write waits as long as it takes for the acknowledgement, but only so long for the brokers.
// A write that fails is no error, only a sign that the cluster is not steady yet.
func (c *TestCluster) write(ctx context.Context, step record.Step) record.Write {
	asked := clock.Now()
	number, err := c.Subject.Probe(ctx)
	if err != nil {
		return record.Write{Asked: asked}
	}
	c.acknowledged.write = number

	ctx, cancel := context.WithTimeout(ctx, c.record.Cluster.WriteLimit())
	defer cancel()
	var write record.Write
	_ = c.readUntil(ctx, func() error {
		write, err = c.record.FollowWrite(step, asked)
		return err
	})
	return write
}

var errDownLeader = errors.New("waiting for new leaders in place of a broker that is down")

// awaitLiveLeaders watches on while a live broker names a leader that is down.
// So a trial has the whole of its leaderless time, even if its milestones came before the end of that.
func (c *TestCluster) awaitLiveLeaders(ctx context.Context) error {
	if len(c.Fleet.Live()) == 0 {
		return nil
	}

	limited, cancel := context.WithTimeout(ctx, c.afterwardsLimit())
	defer cancel()
	err := c.readUntil(limited, func() error {
		if c.record.NamesDownLeader() {
			return errDownLeader
		}
		return nil
	})
	// The steps may have left nothing that could elect new leaders. The record shows that.
	if limited.Err() != nil && ctx.Err() == nil {
		return nil
	}
	return err
}

// afterwardsLimit is how long brokers and clients get to recover after the last milestone.
func (c *TestCluster) afterwardsLimit() time.Duration {
	return 2*c.record.Cluster.SteadyFor() + 2*time.Second
}
