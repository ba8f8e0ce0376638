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
	// failureTimeout only paces pushes and retries, since this store expires nobody by itself.
	failureTimeout = 50 * time.Millisecond
	// sessionTimeout paces the controller's checks of which brokers it is in contact with.
	sessionTimeout = 400 * time.Millisecond
	// longTimeout passes only if a test hangs.
	longTimeout = time.Minute
)

// A cluster is two controllers and three brokers, with the topic "orders", that talk gRPC on loopback.
type cluster struct {
	t   *testing.T
	ctx context.Context

	pull    bool
	store   *memstore.Store
	backend backend.Store
	spec    spec.Cluster
	client  *admin.Client

	nodes       []*node // holds every node that has been started
	controllers map[int32]*node
	brokers     map[int32]*node // holds the latest incarnation of each

	// These settings are for the nodes that start from now on.
	brokerFailureTimeout time.Duration
	rebalanceInterval    time.Duration

	// beforeNextCommit is called once, between a decision and its commit.
	beforeNextCommit atomic.Pointer[func()]
	// inNextCommit is called once, as if by the store.
	inNextCommit atomic.Pointer[func()]
	// refusePartitions has the store refuse every write that changes a partition.
	refusePartitions atomic.Bool
	// hideEndOfNextTerm keeps the next controller from learning that its term is over.
	hideEndOfNextTerm atomic.Bool
}

// A node is a controller or a broker process.
type node struct {
	api.UnimplementedNodeServer

	id          int32
	addr        string
	coordinator backend.Coordinator

	controller *controller.Controller
	state      *metadata.State

	host       *broker.Host
	cannotJoin atomic.Bool

	askToStop context.CancelFunc
	running   sync.WaitGroup
	err       error
}

func (n *node) Status(_ context.Context, req *api.StatusRequest) (*api.StatusReply, error) {
	return &api.StatusReply{ClusterId: clusterID, Node: n.id, Controller: n.controller.Status(req)}, nil
}

func (n *node) status() *api.ControllerStatus { return n.controller.Status(&api.StatusRequest{}) }

func (n *node) metrics(t *testing.T) map[string]sample {
	if n.host != nil {
		return measure(t, n.host.Collectors())
	}
	return measure(t, n.controller.Collectors())
}

// wait returns the error with which the node has stopped.
func (n *node) wait() error {
	n.running.Wait()
	return n.err
}

func (n *node) stop() error {
	n.askToStop()
	return n.wait()
}

// inBothModes runs a test with brokers that pull, and with a controller that pushes.
// The brokers never register again by themselves, so that each event is the test's doing.
func inBothModes(t *testing.T, test func(*testing.T, *cluster)) {
	inBothModesWith(t, longTimeout, test)
}

func inBothModesWith(t *testing.T, brokerFailureTimeout time.Duration, test func(*testing.T, *cluster)) {
	t.Run("pull", func(t *testing.T) { test(t, newCluster(t, memstore.Log, brokerFailureTimeout)) })
	t.Run("push", func(t *testing.T) { test(t, newCluster(t, memstore.Keys, brokerFailureTimeout)) })
}

func newCluster(t *testing.T, mode memstore.Mode, brokerFailureTimeout time.Duration) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), longTimeout)
	t.Cleanup(cancel)

	driver := &memstore.Driver{}
	config := backend.Config{ClusterID: clusterID, Mode: string(mode)}
	c := &cluster{
		t:                    t,
		ctx:                  ctx,
		pull:                 mode == memstore.Log,
		store:                must(driver.Store(config))(t),
		backend:              must(driver.Configure(config))(t),
		spec:                 spec.Cluster{ID: clusterID},
		controllers:          map[int32]*node{},
		brokers:              map[int32]*node{},
		brokerFailureTimeout: brokerFailureTimeout,
		rebalanceInterval:    time.Hour,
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

// stop stops the brokers first, since they need a controller in order to shut down.
func (c *cluster) stop() {
	var brokers, controllers []*node
	for _, n := range c.nodes {
		if n.host != nil {
			brokers = append(brokers, n)
		} else {
			controllers = append(controllers, n)
		}
	}
	for _, n := range append(brokers, controllers...) {
		if err := n.stop(); err != nil {
			c.t.Errorf("node %d: %v", n.id, err)
		}
	}
}

func (c *cluster) newNode(id int32, state backend.State) (*node, net.Listener) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(c.t)
	n := &node{id: id, addr: listener.Addr().String()}
	n.coordinator = must(c.backend.Open(c.ctx, backend.Node{ID: id, Addr: n.addr, State: state}))(c.t)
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
	n.running.Go(func() { _ = server.Serve(listener) })

	ctx, cancel := context.WithCancel(context.Background())
	n.askToStop = cancel
	coordinator := &impaired{Coordinator: n.coordinator, cluster: c, cannotJoin: &n.cannotJoin}
	n.running.Go(func() {
		n.err = run(ctx, coordinator)
		_ = n.coordinator.Close()
		coordinator.relays.Wait()
		server.Stop()
	})
	c.nodes = append(c.nodes, n)
}

func testLog(t *testing.T, id int32) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", id)
}

// startController also makes a new client, which knows of the controller.
func (c *cluster) startController(id int32) {
	core := newCore()
	core.BeforeCommit = func() {
		if hook := c.beforeNextCommit.Swap(nil); hook != nil {
			(*hook)()
		}
	}

	n, listener := c.newNode(id, core.State)
	n.state = core.State
	n.controller = controller.New(controller.Options{
		Core:              core,
		Pull:              c.pull,
		Log:               testLog(c.t, id),
		FailureTimeout:    failureTimeout,
		SessionTimeout:    sessionTimeout,
		StoreTimeout:      longTimeout,
		QueueTimeIdle:     longTimeout,
		RebalanceInterval: c.rebalanceInterval,
		AutoRebalance:     true,
	})
	c.launch(n, listener, n.controller.Run)
	c.controllers[id] = n

	c.spec.Nodes = append(c.spec.Nodes, spec.Node{ID: id, Roles: []spec.Role{spec.RoleController}, Listen: n.addr})
	c.client = must(admin.New(&c.spec))(c.t)
	c.t.Cleanup(c.client.Close)
}

// startBroker starts a process that has one broker, or several.
func (c *cluster) startBroker(ids ...int32) *node {
	var identities []broker.Identity
	for _, id := range ids {
		identities = append(identities, broker.Identity{ID: id})
	}

	var controllers []string
	for _, n := range c.controllers {
		controllers = append(controllers, n.addr)
	}

	n, listener := c.newNode(ids[0], nil)
	n.host = broker.New(broker.Options{
		Controllers:     controllers,
		ClusterID:       clusterID,
		Brokers:         identities,
		Addr:            n.addr,
		Pull:            c.pull,
		Log:             testLog(c.t, n.id),
		FailureTimeout:  c.brokerFailureTimeout,
		ShutdownTimeout: longTimeout,
	})
	c.launch(n, listener, n.host.Run)
	return n
}

// dial returns a client of one controller, which does not look for another.
func (c *cluster) dial(n *node) api.ControllerClient {
	conn := must(rpc.Dial(n.addr, nil))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	return api.NewControllerClient(conn)
}

// stored returns what the store holds, without asking any node.
func (c *cluster) stored() *metadata.Image {
	state := metadata.NewState(0)
	check(c.t, c.store.Read(state))
	var stored *metadata.Image
	state.Read(func(img *metadata.Image, _ backend.Position) { stored = img })
	return stored
}

func (c *cluster) broker(id int32) metadata.Broker {
	b, _ := c.stored().Broker(id)
	return b
}

func (c *cluster) epoch() int64 {
	holder, _ := c.store.Controller()
	return holder.Epoch
}

func await(ctx context.Context, t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.Until(ctx, time.Millisecond, func() error {
		if !holds() {
			return fmt.Errorf("waiting until %s", what)
		}
		return nil
	})
	check(t, err)
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	await(c.ctx, c.t, what, holds)
}

// awaitActive returns the holder of the store's term, once that serves.
func (c *cluster) awaitActive() *node {
	c.t.Helper()
	var n *node
	c.await("a controller is active", func() bool {
		holder, ok := c.store.Controller()
		if !ok {
			return false
		}
		n = c.controllers[holder.ID]
		return n.status().Active && n.status().Epoch == holder.Epoch
	})
	return n
}

// awaitViews waits until each of c.brokers serves, in the present term, with the store's image.
func (c *cluster) awaitViews() {
	c.t.Helper()
	c.await("the brokers serve with the store's image", func() bool {
		digest := c.stored().Digest()
		epoch := c.epoch()
		for _, n := range c.brokers {
			s := n.host.Status(&api.StatusRequest{Digest: true})
			if !s.Serving || s.Image.Position.Epoch != epoch || !bytes.Equal(s.Image.Digest, digest) {
				return false
			}
		}
		return true
	})
}

// awaitHealthy also waits until every ISR is full.
func (c *cluster) awaitHealthy() {
	c.t.Helper()
	c.awaitViews()
	c.await("all ISRs are full", func() bool { return c.stored().Tally().UnderReplicated == 0 })
	c.awaitViews()
}

func (c *cluster) create(name string) {
	c.t.Helper()
	check(c.t, firstError(c.client.CreateTopics(c.ctx, newTopic(name))))
}

// firstError returns the error of a call, or else its first refusal.
func firstError(results *api.Results, err error) error {
	if err != nil {
		return err
	}
	return results.Err()
}

// hold runs do on a goroutine, and returns once that has called block. Release lets it go on, and waits for it.
func (c *cluster) hold(do func(block func())) (release func()) {
	blocked := make(chan struct{})
	released := make(chan struct{})
	block := func() {
		close(blocked)
		<-released
	}
	var wg sync.WaitGroup
	wg.Go(func() { do(block) })

	release = sync.OnceFunc(func() {
		close(released)
		wg.Wait()
	})
	c.t.Cleanup(release)

	select {
	case <-blocked:
	case <-c.ctx.Done():
		c.t.Fatal("nothing blocked")
	}
	return release
}

// holdCommit leaves the active controller between deciding to create a topic and committing it.
// Release lets it go on, and returns what the client is told.
func (c *cluster) holdCommit(name string) (release func() error) {
	var err error
	resume := c.hold(func(block func()) {
		c.beforeNextCommit.Store(&block)
		err = firstError(c.client.CreateTopics(c.ctx, newTopic(name)))
	})
	return func() error {
		resume()
		return err
	}
}
