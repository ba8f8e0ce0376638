package controller_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func (c *cluster) dial(n *node) api.ControllerClient {
	conn := must(rpc.Dial(n.addr, nil))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	return api.NewControllerClient(conn)
}

func TestFailoverKeepsEverythingAndMovesNoLeader(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		old, before := c.active(), string(c.stored().Digest())
		if err := old.stop(); err != nil {
			t.Fatal(err)
		}
		next := c.active()
		if c.awaitViews(); next == old || c.epoch() != 2 || string(c.stored().Digest()) != before {
			t.Errorf("node %d leads in epoch %d, or the metadata changed", next.id, c.epoch())
		}
		// The client still believes in the old one.
		c.create("later")
		img, _, err := c.client.Read(c.ctx, &api.ReadRequest{Topics: []string{"later", "unknown"}})
		if err != nil || img.TopicCount() != 1 || img.Topic("later") == nil {
			t.Errorf("a read after the write: %v", err)
		}
	})
}

func TestDeposedControllerAnswersItsQueueAndStandsAgain(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		old := c.active()
		release, direct := c.holdCommit("held"), c.dial(old)
		queued := make(chan error, 1)
		go func() {
			_, err := direct.CreateTopics(c.ctx, newTopic("queued"))
			queued <- err
		}()
		c.await("an event waits", func() bool { return measure(t, old.controller.Collectors())["event_queue_size"].value >= 1 })
		c.store.Depose()
		if err := <-queued; status.Code(err) != codes.FailedPrecondition {
			t.Errorf("the queued call got %v", err)
		}
		c.active() // the other one, since this one is still held
		if err := release(); err != nil {
			t.Fatalf("the client did not ride out the failover: %v", err)
		}
		if err := c.active().stop(); err != nil {
			t.Fatal(err)
		}
		if c.active() != old || c.stored().Topic("held") == nil || c.stored().Topic("queued") != nil {
			t.Error("the old controller does not lead again, with just the acknowledged topic")
		}
		if m := measure(t, old.controller.Collectors()); m["stale_epoch_refusals_total"].value < 1 || m["terms_total"].value != 2 {
			t.Errorf("its metrics are %v", m)
		}
		c.awaitViews()
	})
}

// zombie returns an active controller that does not know that the store has deposed it.
func (c *cluster) zombie() *node {
	c.active()
	c.deaf.Store(true)
	c.store.Depose()
	n := c.active()
	c.awaitViews()
	c.store.Depose()
	return n
}

func TestBrokersRefuseAZombiesPushesAndSoDeposeIt(t *testing.T) {
	c := newCluster(t, memstore.Keys, hung)
	zombie := c.zombie()
	c.await("the zombie steps down", func() bool { return !zombie.status().Active })
	var refusals float64
	for _, n := range c.brokers {
		refusals += measure(t, n.host.Collectors())["kctl_broker_stale_epoch_refusals_total"].value
	}
	if own := measure(t, zombie.controller.Collectors())["stale_epoch_refusals_total"].value; refusals == 0 || own == 0 {
		t.Errorf("the brokers count %v refusals, and the zombie %v", refusals, own)
	}
	c.awaitViews()
}

func TestFetchWithAHigherEpochDeposesAZombie(t *testing.T) {
	c := newCluster(t, memstore.Log, hung)
	zombie := c.zombie()
	c.active()
	must(c.dial(zombie).Fetch(c.ctx, &api.FetchRequest{ClusterId: clusterID, ControllerEpoch: c.epoch(), Host: &api.Host{}}))(t)
	c.await("the zombie steps down", func() bool { return !zombie.status().Active })
}

func TestControlledShutdownWaitsForEveryActivePeer(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		leaving, slow := c.brokers[1], c.brokers[3].host.View()
		release := c.hold(func(block func()) { slow.Read(func(*metadata.Image, backend.Position) { block() }) })
		leaving.signal()
		c.await("broker 2 has reported the draining", func() bool {
			s := c.active().status()
			return s.Image.Brokers[0].State != "active" && s.BrokerPositions[2].Value() == s.Image.Position.Value()
		})
		// Another event passes through the queue, and the broker is still kept.
		if c.create("later"); c.broker(1).State() != "draining" {
			t.Fatalf("broker 1 is %s before broker 3 knows", c.broker(1).State())
		}
		release()
		if err := leaving.wait(); err != nil {
			t.Fatal(err)
		}
		slow.Read(func(img *metadata.Image, _ backend.Position) {
			if img.Loads()[1].Leaderships > 0 || img.Tally().Offline > 0 {
				t.Errorf("broker 3 sees %v and %+v", img.Loads(), img.Tally())
			}
		})
		c.brokers[1] = c.startBroker(1)
		c.awaitHealthy()
	})
}

func TestControlledShutdownSurvivesAFailover(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		c.store.FailNext(memstore.Fault{Outcome: memstore.Partial, Whole: 1, Subset: 1})
		if err := c.brokers[1].stop(); err != nil {
			t.Fatal(err)
		}
		delete(c.brokers, 1)
		if c.awaitViews(); c.epoch() != 2 || !c.broker(1).Fenced || c.stored().Loads()[1].Leaderships > 0 {
			t.Errorf("in epoch %d broker 1 is %+v", c.epoch(), c.broker(1))
		}
	})
}

// KAFKA-18138, KAFKA-3143
func TestBrokerThatDiesDuringAFailoverIsFenced(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		if err := errors.Join(c.controllers[101].stop(), c.controllers[102].stop()); err != nil {
			t.Fatal(err)
		}
		c.brokers[1].expired.Store(true)
		c.store.Expire(c.broker(1).Member())
		c.startController(103)
		c.await("broker 1 is fenced", func() bool { return c.broker(1).Fenced })
		if img := c.stored(); img.Loads()[1].Leaderships > 0 || img.Tally().Offline > 0 || !img.Active(2) || !img.Active(3) {
			t.Errorf("the store has %v and %+v", img.Loads(), img.Brokers())
		}
	})
}

func TestBrokerThatLostItsSessionOrItsRegistrationComesBack(t *testing.T) {
	inBothModesWith(t, failureTimeout, func(t *testing.T, c *cluster) {
		before := c.broker(1)
		// The fencing does not land at first, and nobody else would ask for it again.
		c.store.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
		c.store.Expire(before.Member())
		c.await("its leadership has moved", func() bool { return c.stored().Loads()[1].Leaderships == 0 })
		if c.awaitHealthy(); c.broker(1) != before {
			t.Errorf("after a new session it is %+v", c.broker(1))
		}
		must(c.client.Unregister(c.ctx, 1))(t)
		if c.awaitHealthy(); c.broker(1).Epoch <= before.Epoch || c.epoch() != 1 {
			t.Errorf("after registering again it is %+v, in epoch %d", c.broker(1), c.epoch())
		}
	})
}

func TestSecondRunOfABrokerWaitsForTheFirstToGo(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		first, before := c.brokers[1], c.broker(1)
		asked := func() uint64 {
			return measure(t, c.active().controller.Collectors())["event_seconds/BrokerChange"].count
		}
		events := asked()
		c.brokers[1] = c.startBroker(1)
		c.await("it has joined and tried to register", func() bool { return asked() >= events+2 })
		if c.broker(1) != before {
			t.Fatalf("the live run was replaced by %+v", c.broker(1))
		}
		if err := first.stop(); err != nil {
			t.Fatal(err)
		}
		c.awaitHealthy()
	})
}

// KAFKA-15019
func TestBusyQueueKeepsNoBrokerFromItsSessionOrItsMetadata(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		release, before := c.holdCommit("slow"), c.stored().Brokers()
		for u, err := range c.client.Follow(c.ctx, backend.Position{Epoch: -1}) {
			if err != nil || !u.Snapshot {
				t.Errorf("a fetch beside the busy queue got %v", err)
			}
			break
		}
		member := backend.Member{ID: 9, Incarnation: 9}
		if err := errors.Join(must(c.brokers[1].coordinator.Join(c.ctx, member))(t).Leave(c.ctx), release()); err != nil {
			t.Fatal(err)
		}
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
		if err := c.brokers[4].stop(); err != nil {
			t.Fatal(err)
		}
		if img := c.stored(); !c.broker(4).Fenced || !c.broker(5).Fenced || img.Tally().Offline > 0 {
			t.Errorf("the store has %+v and %+v", img.Brokers(), img.Tally())
		}
	})
}

func TestLeadershipReturnsToThePreferredReplicaByItself(t *testing.T) {
	c := newCluster(t, memstore.Log, hung)
	c.store.Expire(c.broker(1).Member())
	c.await("its leadership has moved", func() bool { return c.stored().Tally().Imbalanced > 0 })
	c.rebalanceInterval = time.Millisecond
	c.startController(103)
	if err := errors.Join(c.controllers[101].stop(), c.controllers[102].stop()); err != nil {
		t.Fatal(err)
	}
	c.await("it leads again", func() bool { return c.stored().Tally().Imbalanced == 0 })
}

func TestControllerWhoseStateBreaksStopsAndMakesWay(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		broken := c.active()
		c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool { return n == broken })
		cause := broken.state.Apply(backend.Position{}, []byte("not a chunk"))
		if err := broken.wait(); !errors.Is(err, backend.ErrUnusable) || !errors.Is(err, cause) {
			t.Errorf("it stopped with %v", err)
		}
		c.create("later")
		c.awaitViews()
	})
}

// A failing Coordinator has one method of its terms, or Campaign, find the stored data unusable.
type failing struct {
	backend.Coordinator
	method string
	armed  *atomic.Bool
}

type failingTerm struct {
	backend.Term
	failing
}

func (f failing) fault(method string) error {
	if method == f.method && f.armed.CompareAndSwap(true, false) {
		return fmt.Errorf("%w: %w: said by %s", backend.ErrNotApplied, backend.ErrUnusable, method)
	}
	return nil
}

func (f failing) Campaign(ctx context.Context) (backend.Term, error) {
	if err := f.fault("Campaign"); err != nil {
		return nil, err
	}
	term, err := f.Coordinator.Campaign(ctx)
	return failingTerm{term, f}, err
}

func (t failingTerm) Load(ctx context.Context) error {
	return cmp.Or(t.fault("Load"), t.Term.Load(ctx))
}

func (t failingTerm) Confirm(ctx context.Context) error {
	return cmp.Or(t.fault("Confirm"), t.Term.Confirm(ctx))
}

func (t failingTerm) Resign(ctx context.Context) error {
	return cmp.Or(t.fault("Resign"), t.Term.Resign(ctx))
}

func (t failingTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	if err := t.fault("Commit"); err != nil {
		return backend.Position{}, err
	}
	return t.Term.Commit(ctx, b)
}

// The store says it only once, so a controller that stood again would lead on.
func TestUnusableStoreStopsTheControllerWhicheverCallFindsIt(t *testing.T) {
	for _, method := range []string{"Campaign", "Load", "Commit", "Confirm", "Resign"} {
		t.Run(method, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), hung)
			defer cancel()
			c, core := &cluster{t: t, ctx: ctx, store: memstore.New(memstore.Log)}, newCore()
			n := &node{controller: controller.New(controller.Options{
				Core: core, Pull: true, Log: c.log(1), FailureTimeout: hung, StoreTimeout: hung, QueueTimeIdle: hung, RebalanceInterval: hung,
			})}
			coordinator := failing{c.store.Open(backend.Node{ID: 1, State: core.State}), method, &atomic.Bool{}}
			defer coordinator.Close()
			stopped := make(chan error, 1)
			go func() { stopped <- n.controller.Run(ctx, coordinator) }()
			c.await("it leads", func() bool { return n.status().Active })

			coordinator.armed.Store(true)
			switch method {
			case "Commit":
				_, _ = n.controller.Register(ctx, &api.RegisterRequest{ClusterId: clusterID, Broker: 1})
			case "Confirm":
				_, _ = n.controller.DeleteTopics(ctx, &api.DeleteTopicsRequest{})
			default:
				c.store.Depose()
			}
			if err := <-stopped; !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "said by "+method) {
				t.Errorf("it stopped with %v", err)
			}
		})
	}
}

func TestRequestOfTooManyItemsIsRefusedAndALargeOneIsAnswered(t *testing.T) {
	c := newCluster(t, memstore.Log, hung)
	direct, names := c.dial(c.active()), make([]string, 1_000_001)
	_, unary := direct.ConfigureTopics(c.ctx, &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{{Unset: names[1:]}}})
	_, streamed := must(direct.Read(c.ctx, &api.ReadRequest{Topics: names}))(t).Recv()
	for _, err := range []error{unary, streamed} {
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "has 1000001; split it") {
			t.Errorf("got %v", err)
		}
	}
	for range 2 {
		must(direct.ConfigureTopics(c.ctx, &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{{Unset: names[:20_000]}}}))(t)
	}
}
