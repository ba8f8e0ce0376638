package whole

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// Settle implements harness.Subject.
func (c *cluster) Settle(ctx context.Context) error {
	c.readJournal()
	unchanged := c.settledAt > 0 && c.settledAt == c.journal.commits
	if unchanged && c.checkViews(c.allPreferred) == nil {
		return c.kafka.AwaitReady(ctx)
	}

	if err := c.AwaitServing(ctx); err != nil {
		return err
	}
	if err := c.moveControllerOffVictim(ctx); err != nil {
		return err
	}
	if err := c.electPreferred(ctx); err != nil {
		return err
	}
	// KRaft's Metadata runs ahead of the replicas. Only a write shows that they have caught up.
	all := producers.Writable(c.shape.Topology.Topics)
	if err := c.fleet.KafkaCluster().WriteToEach(ctx, all, []byte("settled")); err != nil {
		return fmt.Errorf("settle: %w", err)
	}
	c.readJournal()
	c.settledAt = c.journal.commits
	return nil
}

// AwaitServing implements harness.Subject.
func (c *cluster) AwaitServing(ctx context.Context, _ ...string) error {
	if err := c.kafka.AwaitReady(ctx); err != nil {
		return err
	}
	if _, err := c.store.leader(ctx, spec.RoleStore); err != nil {
		return err
	}
	return c.awaitViews(ctx, c.allInSync)
}

func (c *cluster) allInSync(s sight) error {
	if !s.inSync() || len(s.brokers) < len(c.shape.Brokers) {
		return fmt.Errorf("lists the brokers %v, and has %d partitions that are not in sync", s.brokers, s.underReplicated)
	}
	return nil
}

func (c *cluster) allPreferred(s sight) error {
	if !maps.Equal(s.led, c.preferred) {
		return fmt.Errorf("counts the leaders %v, where %v are preferred", s.led, c.preferred)
	}
	return c.allInSync(s)
}

func (c *cluster) awaitViews(ctx context.Context, check func(sight) error) error {
	return wait.Until(ctx, pollInterval, func() error {
		c.readJournal()
		return c.checkViews(check)
	})
}

// checkViews goes by the latest sight of each broker's present process.
func (c *cluster) checkViews(check func(sight) error) error {
	for _, b := range c.shape.Brokers {
		known := c.journal.brokers[b.ID]
		if known == nil || known.process != c.fleet.Process(harness.Name(b.ID)).ID() {
			return fmt.Errorf("settle: broker %d has not answered", b.ID)
		}
		if err := check(known.latest()); err != nil {
			return fmt.Errorf("settle: broker %d %w", b.ID, err)
		}
	}
	return nil
}

func (c *cluster) electPreferred(ctx context.Context) error {
	err := wait.Until(ctx, 10*pollInterval, func() error {
		im, err := c.store.image(ctx)
		if err != nil {
			return err
		}
		asked, err := control.ElectPreferred(ctx, c.client, withoutProbe(im))
		if err == nil && asked {
			return errors.New("some partitions are not led by their first replica")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("settle: %w", err)
	}
	return c.awaitViews(ctx, c.allPreferred)
}

func withoutProbe(im *metalog.Image) *metalog.Image {
	topics := maps.Clone(im.Topics)
	maps.DeleteFunc(topics, func(_ [16]byte, t *metalog.Topic) bool { return t.Name == probeTopic })
	return &metalog.Image{Topics: topics}
}

// moveControllerOffVictim keeps a broker's shutdown or crash from being a controller's failover too.
func (c *cluster) moveControllerOffVictim(ctx context.Context) error {
	store, onZooKeeper := c.store.(zooKeeperStore)
	if !onZooKeeper {
		return nil
	}
	c.readJournal()
	c.journal.deliberate = true
	defer func() { c.journal.deliberate = false }()

	// All brokers race to succeed it, and it may win again.
	err := wait.Until(ctx, 200*time.Millisecond, func() error {
		controller, err := store.leader(ctx, spec.RoleController)
		if err != nil || controller != harness.Name(c.shape.Victim) {
			return err
		}
		return errors.Join(errors.New("the victim is the controller"), store.zk.Session(ctx).Depose(ctx))
	})
	if err != nil {
		return fmt.Errorf("settle: %w", err)
	}
	// The controller handles one event at a time, so it has taken over once it grants a write.
	_, err = c.Write(ctx)
	return err
}
