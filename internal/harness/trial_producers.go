package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// startProducers returns nil unless the brokers store messages, the user wants some sent, and a topic takes them.
func (c *TestCluster) startProducers(ctx context.Context) (*producers.Producers, error) {
	keeper, keepsMessages := c.Subject.(MessageKeeper)
	asked := c.Shape.Config.Kafka
	if !keepsMessages || asked.ProducerRate == 0 {
		return nil, nil
	}
	chosen := producers.Choose(c.Shape.Topology, c.Shape.Victim, keeper.MinISR)
	if len(chosen) == 0 {
		return nil, nil
	}
	return producers.Start(ctx, producers.Plan{
		Cluster:       c.Fleet.KafkaCluster(),
		Partitions:    chosen,
		Interval:      c.producerInterval(),
		LeaderAckOnly: asked.Acks == config.AcksLeader,
	})
}

func (c *TestCluster) producerInterval() time.Duration {
	return time.Second / time.Duration(c.Shape.Config.Kafka.ProducerRate)
}

// KafkaCluster says how Kafka's clients reach the brokers.
func (f *Fleet) KafkaCluster() producers.Cluster {
	cluster := producers.Cluster{Dial: f.Dial}
	for _, name := range f.Names(spec.RoleBroker) {
		cluster.Brokers = append(cluster.Brokers, f.Member(name).Kafka)
	}
	return cluster
}

// pauseProducers waits until they have recovered too. They would only slow the restoring of the cluster.
func (c *TestCluster) pauseProducers(ctx context.Context, senders *producers.Producers) {
	// A producer finds that a broker has gone silent only when its request times out.
	limit := c.afterwardsLimit() + producers.RequestTimeout
	if c.record.TimedOut() {
		// They have had that time already, and either are served or are not.
		limit = time.Second + 2*c.producerInterval()
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	served := senders.AwaitService(limited) == nil

	senders.Pause()
	c.record.Delivery = &producers.Delivery{Interval: c.producerInterval(), Paused: clock.Now(), StillWaiting: !served}
}

// verifyMessages reads back from the restored cluster all that the producers have sent.
func (c *TestCluster) verifyMessages(ctx context.Context, senders *producers.Producers) error {
	streams, err := senders.Flush(ctx)
	if err != nil {
		return fmt.Errorf("verify: %w", err)
	}
	logs, err := senders.ReadBack(ctx)
	if err != nil {
		return fmt.Errorf("verify: %w", err)
	}

	delivery := c.record.Delivery
	delivery.Streams = streams
	delivery.Logs = logs
	if err := delivery.Damage().Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrViolation, err)
	}
	return nil
}
