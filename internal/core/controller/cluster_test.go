package controller_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/memstore"
	"github.com/kctl/kctl/internal/wait"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	failureTimeout = 50 * time.Millisecond // the store expires nobody by itself, so this only paces pushes and retries
	hung           = time.Minute
)

// A cluster is two controllers and three brokers, with a topic, that talk gRPC on loopback.
type cluster struct {
	t       *testing.T
	ctx     context.Context
	pull    bool
	store   *memstore.Store
	opener  backend.Store
	cfg     spec.Cluster
	client  *admin.Client
	nodes   []*node
	brokers map[int32]*node // the latest run of each

	controllers       map[int32]*node
	brokerTimeout     time.Duration
	rebalanceInterval time.Duration          // of controllers that start now
	beforeCommit      atomic.Pointer[func()] // for the next commit only
	deaf              atomic.Bool            // the next term is not told of its end
}

type node struct {
	api.UnimplementedNodeServer
	id          int32
	addr        string
	controller  *controller.Controller
	state       *metadata.State
	host        *broker.Host
	coordinator backend.Coordinator
	expired     atomic.Bool // it can never join again
	signal      context.CancelFunc
	wait        func() error
}

func (n *node) Status(_ context.Context, req *api.StatusRequest) (*api.StatusReply, error) {
	return &api.StatusReply{ClusterId: clusterID, Node: n.id, Controller: n.controller.Status(req)}, nil
}

func (n *node) status() *api.ControllerStatus { return n.controller.Status(&api.StatusRequest{}) }

func (n *node) stop() error {
	n.signal()
	return n.wait()
}

// inBothModes has brokers that never doubt their registration, so that each event is the test's doing.
func inBothModes(t *testing.T, test func(*testing.T, *cluster)) { inBothModesWith(t, hung, test) }

func inBothModesWith(t *testing.T, brokerTimeout time.Duration, test func(*testing.T, *cluster)) {
	for name, mode := range map[string]memstore.Mode{"pull": memstore.Log, "push": memstore.Keys} {
		t.Run(name, func(t *testing.T) { test(t, newCluster(t, mode, brokerTimeout)) })
	}
}

func newCluster(t *testing.T, mode memstore.Mode, brokerTimeout time.Duration) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), hung)
	t.Cleanup(cancel)
	driver, settings := &memstore.Driver{}, backend.Config{ClusterID: clusterID, Mode: string(mode)}
	c := &cluster{
		t: t, ctx: ctx, pull: mode == memstore.Log, store: must(driver.Store(settings))(t), opener: must(driver.Configure(settings))(t),
		cfg: spec.Cluster{ID: clusterID}, brokers: map[int32]*node{}, controllers: map[int32]*node{},
		brokerTimeout: brokerTimeout, rebalanceInterval: time.Hour,
	}
	t.Cleanup(c.stop)
	c.startController(101)
	c.startController(102)
	for id := int32(1); id <= 3; id++ {
		c.brokers[id] = c.startBroker(id)
	}
	c.awaitHealthy()
	c.create("orders")
	c.awaitHealthy()
	return c
}

// stop stops the brokers first, since they need a controller's leave.
func (c *cluster) stop() {
	for _, brokers := range []bool{true, false} {
		for _, n := range c.nodes {
			if (n.host != nil) == brokers {
				if err := n.stop(); err != nil {
					c.t.Errorf("node %d: %v", n.id, err)
				}
			}
		}
	}
}

func (c *cluster) listen(id int32, state backend.State) (*node, net.Listener) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(c.t)
	n := &node{id: id, addr: listener.Addr().String()}
	n.coordinator = must(c.opener.Open(c.ctx, backend.Node{ID: id, Addr: n.addr, State: state}))(c.t)
	return n, listener
}

func (c *cluster) launch(n *node, listener net.Listener, run func(context.Context, backend.Coordinator) error) {
	server := rpc.NewServer(nil)
	if n.host != nil {
		api.RegisterBrokerServer(server, n.host)
	} else {
		n.controller.ServeOn(server)
		api.RegisterNodeServer(server, n)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	var err error
	wg.Go(func() { _ = server.Serve(listener) })
	wg.Go(func() {
		coordinator := &impaired{Coordinator: n.coordinator, deaf: &c.deaf, expired: &n.expired}
		err = run(ctx, coordinator)
		_ = n.coordinator.Close()
		coordinator.relays.Wait()
		server.Stop()
	})
	n.signal, n.wait = cancel, func() error { wg.Wait(); return err }
	c.nodes = append(c.nodes, n)
}

func (c *cluster) log(id int32) *slog.Logger {
	return slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("node", id)
}

// startController also makes a new client, which knows of it.
func (c *cluster) startController(id int32) {
	core := newCore()
	core.BeforeCommit = func() {
		if hook := c.beforeCommit.Swap(nil); hook != nil {
			(*hook)()
		}
	}
	n, listener := c.listen(id, core.State)
	n.state = core.State
	n.controller = controller.New(controller.Options{
		Core: core, Pull: c.pull, Log: c.log(id), FailureTimeout: failureTimeout, StoreTimeout: hung, QueueTimeIdle: hung,
		RebalanceInterval: c.rebalanceInterval, AutoRebalance: true,
	})
	c.launch(n, listener, n.controller.Run)
	c.controllers[id] = n
	c.cfg.Nodes = append(c.cfg.Nodes, spec.Node{ID: id, Roles: []spec.Role{spec.RoleController}, Listen: n.addr})
	c.client = must(admin.New(&c.cfg))(c.t)
	c.t.Cleanup(c.client.Close)
}

func (c *cluster) startBroker(id int32, guests ...int32) *node {
	identities := []broker.Identity{{ID: id}}
	for _, guest := range guests {
		identities = append(identities, broker.Identity{ID: guest})
	}
	n, listener := c.listen(id, nil)
	n.host = broker.New(broker.Options{
		ClusterID: clusterID, Brokers: identities, Addr: n.addr, Pull: c.pull, Log: c.log(id),
		FailureTimeout: c.brokerTimeout, ShutdownTimeout: hung,
	})
	c.launch(n, listener, n.host.Run)
	return n
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	err := wait.Until(c.ctx, time.Millisecond, func() error {
		if !holds() {
			return fmt.Errorf("waiting until %s", what)
		}
		return nil
	})
	if err != nil {
		c.t.Fatal(err)
	}
}

// stored returns what the store holds, without asking any node.
func (c *cluster) stored() (img *metadata.Image) {
	state := metadata.NewState(0)
	if err := c.store.Read(state); err != nil {
		c.t.Fatal(err)
	}
	state.Read(func(read *metadata.Image, _ backend.Position) { img = read })
	return img
}

func (c *cluster) broker(id int32) metadata.Broker {
	b, _ := c.stored().Broker(id)
	return b
}

func (c *cluster) epoch() int64 {
	holder, _ := c.store.Controller()
	return holder.Epoch
}

// active waits for the holder of the store's term to serve.
func (c *cluster) active() (n *node) {
	c.t.Helper()
	c.await("a controller is active", func() bool {
		holder, ok := c.store.Controller()
		n = c.controllers[holder.ID]
		return ok && n.status().Active && n.status().Epoch == holder.Epoch
	})
	return n
}

// awaitViews waits until each of c.brokers serves, in the present term, with the store's image.
func (c *cluster) awaitViews() {
	c.t.Helper()
	c.await("the brokers serve with the store's image", func() bool {
		digest, epoch := c.stored().Digest(), c.epoch()
		for _, n := range c.brokers {
			if s := n.host.Status(&api.StatusRequest{Digest: true}); !s.Serving || s.Image.Position.Epoch != epoch || !bytes.Equal(s.Image.Digest, digest) {
				return false
			}
		}
		return true
	})
}

func (c *cluster) awaitHealthy() {
	c.t.Helper()
	c.awaitViews()
	c.await("all ISRs are full", func() bool { return c.stored().Tally().UnderReplicated == 0 })
	c.awaitViews()
}

func (c *cluster) create(name string) {
	c.t.Helper()
	if err := must(c.client.CreateTopics(c.ctx, newTopic(name)))(c.t).Err(); err != nil {
		c.t.Fatal(err)
	}
}

// hold runs do on a goroutine until it calls block, and returns what lets it go on and waits for it.
func (c *cluster) hold(do func(block func())) (release func()) {
	blocked, released := make(chan struct{}), make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() { do(func() { close(blocked); <-released }) })
	release = sync.OnceFunc(func() { close(released); wg.Wait() })
	c.t.Cleanup(release)
	select {
	case <-blocked:
	case <-c.ctx.Done():
		c.t.Fatal("nothing blocked")
	}
	return release
}

// holdCommit leaves the active controller between deciding to create a topic and committing it.
func (c *cluster) holdCommit(name string) (release func() error) {
	var err error
	resume := c.hold(func(block func()) {
		c.beforeCommit.Store(&block)
		var results *api.Results
		if results, err = c.client.CreateTopics(c.ctx, newTopic(name)); err == nil {
			err = results.Err()
		}
	})
	return func() error { resume(); return err }
}

// An impaired Coordinator can give terms that are not told of their end, and withhold sessions.
type impaired struct {
	backend.Coordinator
	deaf, expired *atomic.Bool
	relays        sync.WaitGroup
}

type deafTerm struct {
	backend.Term
	relays *sync.WaitGroup
}

func (d *impaired) Campaign(ctx context.Context) (backend.Term, error) {
	term, err := d.Coordinator.Campaign(ctx)
	if err == nil && d.deaf.CompareAndSwap(true, false) {
		term = deafTerm{term, &d.relays}
	}
	return term, err
}

func (d *impaired) Join(ctx context.Context, m backend.Member) (backend.Session, error) {
	if d.expired.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return d.Coordinator.Join(ctx, m)
}

func (deafTerm) Done() <-chan struct{} { return nil }

func (t deafTerm) Members(expected []backend.Member) <-chan backend.MemberEvent {
	events, neverClosed := t.Term.Members(expected), make(chan backend.MemberEvent, 100)
	t.relays.Go(func() {
		for e := range events {
			neverClosed <- e
		}
	})
	return neverClosed
}
