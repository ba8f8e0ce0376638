package controller_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func TestFailoverKeepsEverythingAndMovesNoLeader(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		old := c.awaitActive()
		before := c.stored().Digest()

		check(t, old.stop())
		next := c.awaitActive()
		c.awaitViews()
		if next == old || c.epoch() != 2 {
			t.Errorf("node %d leads in epoch %d", next.id, c.epoch())
		}
		if !bytes.Equal(c.stored().Digest(), before) {
			t.Error("the metadata changed")
		}

		// The client still takes the old controller for the active one.
		c.create("later")
		img, _, err := c.client.Read(c.ctx, &api.ReadRequest{Topics: []string{"later", "unknown"}})
		check(t, err)
		if img.TopicCount() != 1 || img.Topic("later") == nil {
			t.Errorf("a read after the write has %d topics", img.TopicCount())
		}
	})
}

func TestDeposedControllerAnswersItsQueueAndStandsAgain(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		// One event is about to commit, and another waits behind it.
		old := c.awaitActive()
		release := c.holdCommit("held")
		oldClient := c.dial(old)
		queued := make(chan error, 1)
		go func() {
			_, err := oldClient.CreateTopics(c.ctx, newTopic("queued"))
			queued <- err
		}()
		c.await("an event waits", func() bool { return old.metrics(t)["event_queue_size"].value >= 1 })

		c.store.Depose()
		if err := <-queued; status.Code(err) != codes.FailedPrecondition {
			t.Errorf("the queued call got %v", err)
		}

		// The other controller takes over, since the old one is still held.
		c.awaitActive()
		if err := release(); err != nil {
			t.Fatalf("the client did not ride out the failover: %v", err)
		}

		check(t, c.awaitActive().stop())
		if c.awaitActive() != old {
			t.Error("the old controller does not lead again")
		}
		if c.stored().Topic("held") == nil || c.stored().Topic("queued") != nil {
			t.Error("the store does not have just the acknowledged topic")
		}
		if m := old.metrics(t); m["stale_epoch_refusals_total"].value < 1 || m["terms_total"].value != 2 {
			t.Errorf("the old controller's metrics are %v", m)
		}
		c.awaitViews()
	})
}

// makeZombie returns a controller that acts as the active one, and does not know that the store has deposed it.
func (c *cluster) makeZombie() *node {
	c.awaitActive()
	c.hideEndOfNextTerm.Store(true)
	c.store.Depose()
	zombie := c.awaitActive()
	c.awaitViews()
	c.store.Depose()
	return zombie
}

func TestBrokersThatKnowASuccessorHaveAZombieAskTheStore(t *testing.T) {
	inBothModes(t, func(_ *testing.T, c *cluster) {
		zombie := c.makeZombie()
		c.await("the zombie steps down", func() bool { return !zombie.status().Active })
		c.awaitViews()
	})
}

func TestBrokersRefuseAZombiesPushes(t *testing.T) {
	c := newCluster(t, memstore.Keys, longTimeout)
	c.awaitActive()
	c.hideEndOfNextTerm.Store(true)
	c.store.Depose()
	zombie := c.awaitActive()
	c.awaitViews()

	// While its queue is held up, the zombie cannot ask the store, and goes on pushing.
	release := c.holdCommit("held")
	c.store.Depose()
	c.await("both sides count a refusal", func() bool {
		byBroker := c.brokers[1].metrics(t)["kctl_broker_stale_epoch_refusals_total"].value
		return byBroker > 0 && zombie.metrics(t)["stale_epoch_refusals_total"].value > 0
	})
	check(t, release())
	c.awaitViews()
}

func TestControllerWhoseStateBreaksStopsAndMakesWay(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		broken := c.awaitActive()
		// Its error is expected, so the end of the test must not report it.
		c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool { return n == broken })

		cause := broken.state.Apply(backend.Position{}, []byte("not a chunk"))
		if err := broken.wait(); !errors.Is(err, backend.ErrUnusable) || !errors.Is(err, cause) {
			t.Errorf("it stopped with %v", err)
		}
		c.create("later")
		c.awaitViews()
	})
}
