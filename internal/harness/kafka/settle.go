package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/wait"
)

// idleLimit bounds the wait for the JVMs to finish compiling and collecting.
const idleLimit = 20 * time.Second

// Settle implements harness.Subject.
func (c *cluster) Settle(ctx context.Context) error {
	if err := c.AwaitServing(ctx); err != nil {
		return err
	}
	if err := c.warmUp(ctx); err != nil {
		return err
	}
	// A stand-in gives its digest only once it has caught up.
	if _, err := c.standIns.Digests(ctx, c.image.Next); err != nil {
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

		elections := preferredElections(&c.image)
		if len(elections) == 0 {
			return nil
		}
		// The errors of single partitions are left to the next look at the image.
		errorCode := func(reply *kmsg.ElectLeadersResponse) int16 { return reply.ErrorCode }
		for _, req := range elections {
			if err := wire.Ask(ctx, c.client, req, errorCode); err != nil {
				return fmt.Errorf("elect the preferred leaders: %w", err)
			}
		}
	}
}

// pending says what has yet to happen by itself, if anything.
func (c *cluster) pending(quorum *quorumState) string {
	for _, b := range c.shape.Brokers {
		if !c.image.Active(b.ID) {
			return fmt.Sprintf("broker %d is not active", b.ID)
		}
	}
	for _, t := range c.image.Topics {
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

// preferredElections packs the partitions that are not led by their first replica into requests of at most maxRecords.
func preferredElections(im *metalog.Image) []*kmsg.ElectLeadersRequest {
	var requests []*kmsg.ElectLeadersRequest
	room := 0
	for _, t := range im.Topics {
		var displaced []int32
		for i, p := range t.All() {
			if p.Leader != p.Replicas[0] {
				displaced = append(displaced, i)
			}
		}

		for chunk := range slices.Chunk(displaced, maxRecords) {
			if len(chunk) > room {
				requests = append(requests, &kmsg.ElectLeadersRequest{TimeoutMillis: noTimeout})
				room = maxRecords
			}
			last := requests[len(requests)-1]
			last.Topics = append(last.Topics, kmsg.ElectLeadersRequestTopic{Topic: t.Name, Partitions: chunk})
			room -= len(chunk)
		}
	}
	return requests
}
