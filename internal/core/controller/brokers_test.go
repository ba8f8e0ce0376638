package controller_test

import (
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// checkHandedOver fails unless a broker leads nothing, and every partition has a leader.
func checkHandedOver(t *testing.T, img *metadata.Image, id int32) {
	t.Helper()
	if img.Loads()[id].Leaderships > 0 || img.Tally().Offline > 0 {
		t.Errorf("the brokers hold %v, and the partitions are %+v", img.Loads(), img.Tally())
	}
}

func TestControlledShutdownWaitsForEveryActivePeer(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		// Broker 3 can apply nothing while its view is being read.
		slowView := c.brokers[3].host.View()
		release := c.hold(func(block func()) {
			slowView.Read(func(*metadata.Image, backend.Position) { block() })
		})

		leaving := c.brokers[1]
		leaving.askToStop()
		c.await("broker 2 has applied the start of the shutdown", func() bool {
			s := c.awaitActive().status()
			return s.Image.Brokers[0].State != "active" && s.BrokerPositions[2].Value() == s.Image.Position.Value()
		})

		// Another event passes through the queue, and the broker is still kept.
		c.create("later")
		if state := c.broker(1).State(); state != "draining" {
			t.Fatalf("broker 1 is %s before broker 3 knows", state)
		}

		release()
		check(t, leaving.wait())
		slowView.Read(func(img *metadata.Image, _ backend.Position) { checkHandedOver(t, img, 1) })

		c.brokers[1] = c.startBroker(1)
		c.awaitHealthy()
	})
}

func TestControlledShutdownSurvivesAFailover(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		c.store.FailNext(memstore.Fault{Outcome: memstore.Partial, Whole: 1, Subset: 1})
		check(t, c.brokers[1].stop())
		delete(c.brokers, 1)

		c.awaitViews()
		if c.epoch() != 2 || !c.broker(1).Fenced {
			t.Errorf("in epoch %d broker 1 is %+v", c.epoch(), c.broker(1))
		}
		checkHandedOver(t, c.stored(), 1)
	})
}

// KAFKA-18138, KAFKA-3143
func TestBrokerThatDiesDuringAFailoverIsFenced(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		check(t, c.controllers[101].stop())
		check(t, c.controllers[102].stop())
		c.loseSession(1)

		c.startController(103)
		c.await("broker 1 is fenced", func() bool { return c.broker(1).Fenced })

		img := c.stored()
		checkHandedOver(t, img, 1)
		if !img.Active(2) || !img.Active(3) {
			t.Errorf("the store has %+v", img.Brokers())
		}
	})
}

func TestBrokerThatLostItsSessionOrItsRegistrationComesBack(t *testing.T) {
	inBothModesWith(t, failureTimeout, func(t *testing.T, c *cluster) {
		before := c.broker(1)

		// The fencing does not land at first, so the controller must repeat it by itself.
		c.store.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
		c.loseSession(1)
		c.await("its leadership has moved", func() bool { return c.stored().Loads()[1].Leaderships == 0 })
		c.brokers[1].cannotJoin.Store(false)
		c.awaitHealthy()
		if c.broker(1) != before {
			t.Errorf("after a new session it is %+v", c.broker(1))
		}

		must(c.client.Unregister(c.ctx, 1))(t)
		c.awaitHealthy()
		if c.broker(1).Epoch <= before.Epoch || c.epoch() != 1 {
			t.Errorf("after registering again it is %+v, in epoch %d", c.broker(1), c.epoch())
		}
	})
}

func TestSecondIncarnationOfABrokerWaitsForTheFirstToGo(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		first := c.brokers[1]
		before := c.broker(1)
		brokerEvents := func() uint64 { return c.awaitActive().metrics(t)["event_seconds/BrokerChange"].count }
		eventsBefore := brokerEvents()

		c.brokers[1] = c.startBroker(1)
		c.await("it has joined and tried to register", func() bool { return brokerEvents() >= eventsBefore+2 })
		if c.broker(1) != before {
			t.Fatalf("the live incarnation was replaced by %+v", c.broker(1))
		}

		check(t, first.stop())
		c.awaitHealthy()
	})
}

// KAFKA-15019
func TestBusyQueueKeepsNoBrokerFromItsSessionOrItsMetadata(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		release := c.holdCommit("slow")
		before := c.stored().Brokers()

		// While the queue is held up, a fetch is answered, and a session begins and ends.
		for u, err := range c.client.Follow(c.ctx, backend.Position{Epoch: -1}) {
			if err != nil || !u.Snapshot {
				t.Errorf("a fetch beside the busy queue got %v", err)
			}
			break
		}
		session := must(c.brokers[1].coordinator.Join(c.ctx, member(9)))(t)
		check(t, session.Leave(c.ctx))

		check(t, release())
		c.awaitViews()
		for _, b := range before {
			if c.broker(b.ID) != b || c.stored().Tally().Imbalanced > 0 {
				t.Errorf("broker %d was fenced meanwhile", b.ID)
			}
		}
	})
}

func TestBrokersThatShareAProcessStartAndStopTogether(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		c.brokers[4] = c.startBroker(4, 5)
		c.awaitViews()
		spread := &api.NewTopic{Name: "spread", Partitions: 10, Replicas: 3}
		must(c.client.CreateTopics(c.ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{spread}}))(t)
		if loads := c.stored().Loads(); loads[4].Leaderships == 0 || loads[5].Leaderships == 0 {
			t.Fatalf("the brokers hold %v", loads)
		}

		check(t, c.brokers[4].stop())
		if img := c.stored(); !c.broker(4).Fenced || !c.broker(5).Fenced || img.Tally().Offline > 0 {
			t.Errorf("the store has %+v and %+v", img.Brokers(), img.Tally())
		}
	})
}

func TestLeadershipReturnsToThePreferredReplicaByItself(t *testing.T) {
	c := newCluster(t, memstore.Log, longTimeout)
	c.loseSession(1)
	c.await("its leadership has moved", func() bool { return c.stored().Tally().Imbalanced > 0 })
	c.brokers[1].cannotJoin.Store(false)

	// A controller that rebalances often takes over.
	c.rebalanceInterval = time.Millisecond
	c.startController(103)
	check(t, c.controllers[101].stop())
	check(t, c.controllers[102].stop())
	c.await("it leads again", func() bool { return c.stored().Tally().Imbalanced == 0 })
}
