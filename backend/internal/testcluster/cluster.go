package testcluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/host"
)

// Config describes a cluster. The zero value is a small one in the driver's default mode.
type Config struct {
	Mode           string
	Options        backend.Options // laid over the driver's defaults
	FailureTimeout time.Duration   // 1 s if zero
	// Quorum is the number of store members: by default 1. In an embedded store it is the number
	// of controllers instead.
	Quorum int
	// Controllers is the number of controllers: by default 3.
	Controllers int
	Keys        int // 10,000 if zero
	TLS         *tls.Config
	// Direct turns the proxies off, for benchmarks. Nodes then have no [Node.Link].
	Direct bool
}

// A Cluster is a running store, and the nodes that use it.
type Cluster struct {
	Config backend.Config
	Store  backend.Store
	// Controllers have the ids 1, 2, 3 and so on. None is open at first: see [Open].
	Controllers []*Node

	about   backend.Description
	direct  bool
	dir     string
	host    host.Loopback
	specs   []backend.Process // how to start each member
	members []host.Process
	nodes   []*Node
	// needsErase says that the store has been ready, and so may hold data of this cluster.
	needsErase bool
}

// Start starts a cluster's store and waits until it is ready. It is stopped when the test ends.
func Start(tb testing.TB, d backend.Driver, cfg Config) *Cluster {
	tb.Helper()
	c := Launch(tb, d, cfg)
	tb.Cleanup(func() { c.Close(tb) })
	return c
}

// Launch is [Start] for a cluster that outlives the test: the caller must Close it.
func Launch(tb testing.TB, d backend.Driver, cfg Config) *Cluster {
	tb.Helper()
	c := &Cluster{about: d.Describe(), direct: cfg.Direct}
	if err := c.launch(Context(tb), d, cfg); err != nil {
		tb.Errorf("start a cluster on %s: %v", d.Describe().Name, err)
		c.Close(tb)
		tb.FailNow()
	}
	return c
}

func (c *Cluster) launch(ctx context.Context, d backend.Driver, cfg Config) error {
	dir, err := os.MkdirTemp("", "kctl-testcluster-")
	if err != nil {
		return err
	}
	c.dir = dir
	if err := c.plan(d.Describe(), cfg); err != nil {
		return err
	}
	if err := c.configure(d); err != nil {
		return fmt.Errorf("configure: %w", err)
	}
	if err := c.Store.Check(); err != nil {
		return err
	}

	c.specs, err = c.Store.Processes()
	if err != nil {
		return fmt.Errorf("list the store's processes: %w", err)
	}
	c.members = make([]host.Process, len(c.specs))
	for i := range c.members {
		if err := c.startMember(i); err != nil {
			return err
		}
	}
	return c.awaitReady(ctx)
}

// plan sets aside directories and ports, and makes the Config.
func (c *Cluster) plan(desc backend.Description, cfg Config) error {
	if len(desc.Modes) == 0 {
		return errors.New("the driver describes no mode")
	}
	c.Config = backend.Config{
		ClusterID:      "test-" + rand.Text()[:10],
		Mode:           cmp.Or(cfg.Mode, desc.Modes[0].Name),
		FailureTimeout: cmp.Or(cfg.FailureTimeout, time.Second),
		Options:        backend.Options{},
		TLS:            cfg.TLS,
		Dir:            filepath.Join(c.dir, "store"),
		Keys:           cmp.Or(cfg.Keys, 10_000),
	}
	for _, o := range desc.Options {
		c.Config.Options[o.Key] = o.Default
	}
	for key, value := range cfg.Options {
		if _, ok := c.Config.Options[key]; !ok {
			return fmt.Errorf("the driver has no option %q", key)
		}
		c.Config.Options[key] = value
	}

	controllers := cmp.Or(cfg.Controllers, 3)
	if desc.Embedded {
		return c.planControllers(cmp.Or(cfg.Quorum, controllers))
	}
	if desc.PortsPerMember > 0 {
		if err := c.planMembers(cmp.Or(cfg.Quorum, 1), desc.PortsPerMember); err != nil {
			return err
		}
	}
	return c.planControllers(controllers)
}

func (c *Cluster) planMembers(count, portsPerMember int) error {
	for i := range count {
		ports, err := c.host.Ports(portsPerMember)
		if err != nil {
			return err
		}
		dir := filepath.Join(c.dir, fmt.Sprint("member-", i))
		c.Config.Members = append(c.Config.Members, backend.StoreMember{Dir: dir, Ports: ports})
	}
	return nil
}

func (c *Cluster) planControllers(count int) error {
	for i := range int32(count) {
		ports, err := c.host.Ports(2)
		if err != nil {
			return err
		}
		n := c.newNode("controller", i+1)
		n.Addr = host.Addr(&c.host, ports[0])
		n.controller = true

		listen := host.Addr(&c.host, ports[1])
		peer := backend.Peer{ID: n.ID, Addr: listen, Listen: listen}
		if n.Link != nil {
			// The other nodes reach this one through its proxy.
			peer.Addr, err = n.Link.Expose(listen)
			if err != nil {
				return err
			}
		}
		c.Controllers = append(c.Controllers, n)
		c.Config.Controllers = append(c.Config.Controllers, peer)
	}
	return nil
}

// configure sets c.Store. If the options name an external store, the cluster gets no members,
// and a place in that store apart from the user's own data.
func (c *Cluster) configure(d backend.Driver) error {
	external := c.Config
	external.Members = nil
	external.Scratch = true
	store, err := d.Configure(external)
	if err == nil && store.Report().External {
		c.Config = external
		c.Store = store
		return nil
	}

	c.Store, err = d.Configure(c.Config)
	return err
}

// Timeout returns the failure timeout that is really in force.
func (c *Cluster) Timeout() time.Duration {
	return cmp.Or(c.Store.Report().FailureTimeout, c.Config.FailureTimeout)
}

// Members returns how many processes the store has: none if it is embedded or external.
func (c *Cluster) Members() int { return len(c.members) }

// Member returns the process of member i, which is gone if it was killed.
func (c *Cluster) Member(i int) host.Process { return c.members[i] }

// KillMember kills member i with SIGKILL.
func (c *Cluster) KillMember(tb testing.TB, i int) {
	tb.Helper()
	if err := host.Kill(Context(tb), c.members[i]); err != nil {
		tb.Fatalf("kill store member %d: %v", i, err)
	}
}

// RestartMembers starts every member that is not running, on its old directory and ports, and
// waits until the store is ready.
func (c *Cluster) RestartMembers(tb testing.TB) {
	tb.Helper()
	specs, err := c.Store.Processes()
	if err != nil {
		tb.Fatalf("list the store's processes: %v", err)
	}
	c.specs = specs
	for i, p := range c.members {
		if p.State() != host.Gone {
			continue
		}
		if err := c.startMember(i); err != nil {
			tb.Fatalf("restart the store: %v", err)
		}
	}
	if err := c.awaitReady(Context(tb)); err != nil {
		tb.Fatalf("restart the store: %v", err)
	}
}

func (c *Cluster) startMember(i int) error {
	spec := c.specs[i]
	if spec.Err != nil {
		return spec.Err
	}
	args := spec.Args
	if spec.Path == "" {
		args = append([]string{serveFlag}, args...)
	}
	log := filepath.Join(c.dir, fmt.Sprintf("member-%d.log", i))
	process, err := c.host.Start(host.Spec{Path: spec.Path, Args: args, Log: log, Launcher: c.about.Launcher})
	if err != nil {
		return fmt.Errorf("start store member %d: %w", i, err)
	}
	c.members[i] = process
	return nil
}

// awaitReady waits for the store, and gives up as soon as a member exits.
func (c *Cluster) awaitReady(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for i, p := range c.members {
		wg.Go(func() {
			if host.Await(ctx, p, host.Gone) == nil {
				cancel(fmt.Errorf("store member %d exited (a driver that is a Server needs Main in TestMain)", i))
			}
		})
	}
	if err := c.Store.Ready(ctx); err != nil {
		return fmt.Errorf("wait for the store: %w", errors.Join(err, context.Cause(ctx)))
	}
	c.needsErase = true
	return nil
}

// Close closes every node, stops the store and removes its data.
// If the test has failed, it first shows the end of each log.
func (c *Cluster) Close(tb testing.TB) {
	tb.Helper()
	if tb.Failed() {
		c.showLogs(tb)
	}
	for _, n := range c.nodes {
		if n.Link != nil {
			n.Link.Heal()
		}
	}
	Close(tb, c.nodes...)
	for _, n := range c.nodes {
		if n.Link != nil {
			n.Link.Close()
		}
	}

	var errs []error
	if c.needsErase {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(tb.Context()), Timeout)
		defer cancel()
		errs = append(errs, c.Store.Erase(ctx))
	}
	errs = append(errs, c.host.Close())
	errs = append(errs, os.RemoveAll(c.dir))
	if err := errors.Join(errs...); err != nil {
		tb.Errorf("stop the cluster: %v", err)
	}
}

func (c *Cluster) showLogs(tb testing.TB) {
	tb.Helper()
	const tail = 25
	files, _ := os.ReadDir(c.dir)
	for _, f := range files {
		text, _ := os.ReadFile(filepath.Join(c.dir, f.Name()))
		if len(text) == 0 {
			continue // It is an empty log, or a directory.
		}
		lines := slices.Collect(strings.Lines(string(text)))
		lines = lines[max(0, len(lines)-tail):]
		tb.Logf("the end of %s:\n%s", f.Name(), strings.Join(lines, ""))
	}
}

// Addr returns the address of a port on loopback.
func Addr(port int) string { return host.Addr(new(host.Loopback), port) }

// Signal sends a signal, or fails the test.
func Signal(tb testing.TB, p host.Process, signal syscall.Signal) {
	tb.Helper()
	if _, err := p.Signal(signal); err != nil {
		tb.Fatalf("send %v: %v", signal, err)
	}
}
