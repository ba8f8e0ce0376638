package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/wait"
)

// idleLimit bounds the wait for the JVMs to finish compiling and collecting.
const idleLimit = 20 * time.Second

// Settle implements harness.Subject.
func (c *cluster) Settle(ctx context.Context) error {
	if err := c.AwaitServing(ctx); err != nil {
		return err
	}
	// A stand-in gives its digest only once it has caught up.
	_, err := c.standIns.Digests(ctx, c.log.Image.Next)
	return err
}

// WarmUp implements harness.Warmer.
func (c *cluster) WarmUp(ctx context.Context) error {
	if err := c.warmControllers(ctx); err != nil {
		return err
	}
	if err := c.Settle(ctx); err != nil {
		return err
	}
	return c.fleet.AwaitIdle(ctx, 0, idleLimit)
}

// AwaitServing implements harness.Subject.
func (c *cluster) AwaitServing(ctx context.Context, _ ...string) error {
	if err := c.kafka.AwaitReady(ctx); err != nil {
		return err
	}
	return c.settle(ctx)
}

// settle waits for active brokers and full ISRs, elects the preferred leaders, and waits for the voters to have it all.
func (c *cluster) settle(ctx context.Context) error {
	for {
		quorum, err := c.catchUp(ctx)
		if err != nil {
			return fmt.Errorf("settle: %w", err)
		}
		if pending := c.pending(quorum); pending != "" {
			if !wait.For(ctx, pollInterval) {
				return fmt.Errorf("settle: %s: %w", pending, context.Cause(ctx))
			}
			continue
		}

		elected, err := control.ElectPreferred(ctx, c.client, &c.log.Image)
		if err != nil || !elected {
			return err
		}
	}
}

// pending says what has yet to happen by itself, if anything.
func (c *cluster) pending(quorum *control.QuorumState) string {
	for _, b := range c.shape.Brokers {
		if !c.log.Image.Active(b.ID) {
			return fmt.Sprintf("broker %d is not active", b.ID)
		}
	}
	for _, t := range c.log.Image.Topics {
		for i, p := range t.All() {
			if len(p.ISR) < len(p.Replicas) {
				return fmt.Sprintf("partition %s/%d has ISR %v of replicas %v", t.Name, i, p.ISR, p.Replicas)
			}
		}
	}
	for _, v := range quorum.CurrentVoters {
		if v.LogEndOffset < quorum.HighWatermark {
			return fmt.Sprintf("controller %d is at offset %d of %d", v.ReplicaID, v.LogEndOffset, quorum.HighWatermark)
		}
	}
	return ""
}
