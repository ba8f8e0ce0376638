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
	// maxExpansions keeps one request from holding up the controller's queue, and heartbeats in it.
	maxExpansions = 5000
	// quiet is how long the log has to rest before the ISRs are looked over unprompted.
	quiet = time.Second
)

// expand asks for active replicas to rejoin the ISRs of the partitions that this broker leads.
//
// It looks when a broker is unfenced, and when the log has come to rest. It must not look on every
// change: a dead broker leaves the ISRs before it is fenced, and would be asked straight back.
func (b *broker) expand(ctx context.Context) error {
	client := b.quorum.Client()
	defer client.Close()
	tick := time.NewTicker(quiet)
	defer tick.Stop()
	var atLastTick, whenFull int64
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.returned:
		case <-tick.C:
			b.mu.Lock()
			resting := b.changes == atLastTick
			atLastTick = b.changes
			b.mu.Unlock()
			if !resting || atLastTick == whenFull {
				continue
			}
		}

		epoch := b.epoch.Load()
		if epoch == 0 {
			continue
		}
		b.mu.Lock()
		requests := expansions(&b.image, b.ID, epoch)
		if len(requests) == 0 {
			whenFull = b.changes
		}
		b.mu.Unlock()
		for _, req := range requests {
			// A partition that is refused has changed meanwhile, and the next look finds it again.
			err := wire.Ask(ctx, client, req, func(reply *kmsg.AlterPartitionResponse) int16 { return reply.ErrorCode })
			if err != nil && !errors.Is(err, kerr.StaleBrokerEpoch) {
				return fmt.Errorf("expand ISRs: %w", err)
			}
		}
	}
}

func expansions(im *metalog.Image, self int32, epoch int64) []*kmsg.AlterPartitionRequest {
	var requests []*kmsg.AlterPartitionRequest
	var req *kmsg.AlterPartitionRequest
	count := 0
	for _, t := range im.Topics {
		for i, p := range t.All() {
			if p.Leader != self || len(p.ISR) == len(p.Replicas) {
				continue
			}
			ask := kmsg.AlterPartitionRequestTopicPartition{Partition: i, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.Epoch}
			for _, id := range p.Replicas {
				if im.Active(id) || slices.Contains(p.ISR, id) {
					ask.NewEpochISR = append(ask.NewEpochISR,
						kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: im.Brokers[id].Epoch})
				}
			}
			if len(ask.NewEpochISR) == len(p.ISR) {
				continue
			}
			if count%maxExpansions == 0 {
				req = &kmsg.AlterPartitionRequest{BrokerID: self, BrokerEpoch: epoch}
				requests = append(requests, req)
			}
			count++
			if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != t.ID {
				req.Topics = append(req.Topics, kmsg.AlterPartitionRequestTopic{TopicID: t.ID})
			}
			last := &req.Topics[len(req.Topics)-1]
			last.Partitions = append(last.Partitions, ask)
		}
	}
	return requests
}
