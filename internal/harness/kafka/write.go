package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// logInterval is the pause between looks at Kafka's own log files while the clock is running.
// Reading them costs Kafka nothing.
const logInterval = time.Millisecond

// Write implements harness.Subject. A fault follows it, so it also ends what the journal has open.
func (c *cluster) Write(ctx context.Context) (int64, error) {
	next, err := c.allocateProducerIDs(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := c.catchUp(ctx); err != nil {
		return 0, err
	}
	c.journal.beginTrial()
	return next, nil
}

// Probe implements harness.Subject.
func (c *cluster) Probe(ctx context.Context) (int64, error) {
	asked := clock.Now()
	next, err := c.allocateProducerIDs(ctx)
	acknowledged := clock.Now()
	if err != nil {
		return 0, err
	}
	if _, err := c.catchUp(ctx); err != nil {
		return 0, err
	}
	c.journal.noteProbe(asked, acknowledged)
	return next, nil
}

// PromptSuccessor implements harness.Prompter. Left alone, a new controller writes nothing until its idle timer fires.
func (c *cluster) PromptSuccessor(ctx context.Context) error {
	old := c.client.Leader()
	// Asking the other voters now opens the connections, which the timed write then finds ready.
	c.client.FindLeader(ctx, old.ID)
	if err := c.awaitSuccessor(ctx, old); err != nil {
		return err
	}

	if _, err := c.allocateProducerIDs(ctx); err != nil {
		return err
	}
	acknowledged := clock.Now()
	if _, err := c.catchUp(ctx); err != nil {
		return err
	}
	applied, err := c.awaitBrokers(ctx, func(e trace.Event) bool {
		return e.Kind == trace.Applied && e.Position.Compare(c.journal.lastWrite) >= 0
	})
	if err != nil {
		return err
	}

	// A broker applies only what is committed, and may have done so before the acknowledgement arrived here.
	if err := c.journal.noteFirstWrite(min(acknowledged, applied)); err != nil {
		return err
	}
	return c.journal.checkClock()
}

// awaitSuccessor waits until a later leader has logged that it is active.
func (c *cluster) awaitSuccessor(ctx context.Context, old wire.Leader) error {
	for {
		c.journal.readLogs()
		if successor := c.journal.lastActive; successor.Epoch > old.Epoch {
			c.client.Learn(successor)
			return nil
		}
		if !wait.For(ctx, logInterval) {
			return fmt.Errorf("wait for a successor to controller %d: %w", old.ID, context.Cause(ctx))
		}
	}
}

// allocateProducerIDs has the controller commit its smallest write, and returns the id after the block.
// The request must be in the name of a registered broker, so it is not the victim's.
func (c *cluster) allocateProducerIDs(ctx context.Context) (int64, error) {
	id := c.shape.Brokers[0].ID
	if id == c.shape.Victim {
		id = c.shape.Brokers[1].ID
	}
	return wire.AllocateProducerIDs(ctx, c.client, id, c.log.Image.Brokers[id].Epoch)
}
