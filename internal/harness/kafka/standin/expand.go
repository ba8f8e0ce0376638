package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	// maxExpansions keeps one request from holding up the controller's queue, and the heartbeats in it.
	maxExpansions = 5000
	// restInterval is how long the image has to stay the same before the ISRs are looked over unprompted.
	restInterval = time.Second
)

// expandISRs asks for active replicas to rejoin the ISRs of the partitions that this broker leads.
//
// It looks when a broker is unfenced, and when the image has come to rest. It must not look on every
// change: a dead broker leaves the ISRs before it is fenced, and would be asked straight back.
func (b *broker) expandISRs(ctx context.Context) error {
	client := b.quorum.Client()
	defer client.Close()
	tick := time.NewTicker(restInterval)
	defer tick.Stop()

	// These are the count of changes at the last tick, and at the last look that found nothing to ask for.
	var atLastTick, whenFull int64
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.peerChanged:
		case <-tick.C:
			changes := b.countChanges()
			atRest := changes == atLastTick
			atLastTick = changes
			if !atRest || changes == whenFull {
				continue
			}
		}

		epoch := b.epoch.Load()
		if epoch == 0 {
			continue // it has not registered yet
		}
		b.mu.Lock()
		requests := expansions(&b.image, b.config.ID, epoch)
		if len(requests) == 0 {
			whenFull = b.changes
		}
		b.mu.Unlock()

		if err := sendExpansions(ctx, client, requests); err != nil {
			return fmt.Errorf("expand ISRs: %w", err)
		}
	}
}

func (b *broker) countChanges() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changes
}

// sendExpansions ignores a partition that is refused. It has changed meanwhile, and the next look finds it again.
func sendExpansions(ctx context.Context, client *wire.Client, requests []*kmsg.AlterPartitionRequest) error {
	for _, req := range requests {
		err := wire.Ask(ctx, client, req, func(reply *kmsg.AlterPartitionResponse) int16 { return reply.ErrorCode })
		if err != nil && !errors.Is(err, kerr.StaleBrokerEpoch) {
			return err
		}
	}
	return nil
}

// expansions returns the requests for all the ISRs that a leader can expand.
func expansions(im *metalog.Image, leader int32, epoch int64) []*kmsg.AlterPartitionRequest {
	var requests []*kmsg.AlterPartitionRequest
	count := 0
	for _, t := range im.Topics {
		for index, p := range t.All() {
			if p.Leader != leader || len(p.ISR) == len(p.Replicas) {
				continue
			}
			change := expansion(im, index, p)
			if len(change.NewEpochISR) == len(p.ISR) {
				continue
			}

			if count%maxExpansions == 0 {
				requests = append(requests, &kmsg.AlterPartitionRequest{BrokerID: leader, BrokerEpoch: epoch})
			}
			count++
			addChange(requests[len(requests)-1], t.ID, change)
		}
	}
	return requests
}

// expansion adds a partition's active replicas to its ISR.
func expansion(im *metalog.Image, index int32, p metalog.Partition) kmsg.AlterPartitionRequestTopicPartition {
	change := kmsg.AlterPartitionRequestTopicPartition{
		Partition:      index,
		LeaderEpoch:    p.LeaderEpoch,
		PartitionEpoch: p.Epoch,
	}
	for _, id := range p.Replicas {
		if im.Active(id) || slices.Contains(p.ISR, id) {
			member := kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: im.Brokers[id].Epoch}
			change.NewEpochISR = append(change.NewEpochISR, member)
		}
	}
	return change
}

func addChange(req *kmsg.AlterPartitionRequest, topic [16]byte, change kmsg.AlterPartitionRequestTopicPartition) {
	if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].TopicID != topic {
		req.Topics = append(req.Topics, kmsg.AlterPartitionRequestTopic{TopicID: topic})
	}
	last := &req.Topics[len(req.Topics)-1]
	last.Partitions = append(last.Partitions, change)
}
