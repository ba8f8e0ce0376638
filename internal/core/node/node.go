// Package node runs one process of a cluster: a controller, brokers, or both.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// retainBytes is how much of the latest metadata a controller keeps for brokers that lag.
// It holds the largest change at two million partitions; a broker further behind gets a snapshot.
const retainBytes = 32 << 20

// claimTimeout bounds the first contact with a store that kctl does not run.
const claimTimeout = time.Minute

type node struct {
	api.UnimplementedNodeServer

	cfg    *spec.Cluster
	self   spec.Node
	target spec.Target
	store  backend.Store
	tls    *tls.Config
	log    *slog.Logger
	trace  *trace.Writer

	// Each is nil without its role.
	controller *controller.Controller
	state      *metadata.State
	brokers    *broker.Host

	// candidate is the controller's Coordinator, once that is open.
	candidate atomic.Pointer[backend.Coordinator]

	freeze, hurry atomic.Bool
}

// Run runs a node until ctx ends. Its brokers then drain, and after that its controller resigns.
func Run(ctx context.Context, cfg *spec.Cluster, id int32, log *slog.Logger) error {
	self, listed := cfg.Node(id)
	if !listed {
		return &backend.OptionError{Key: "nodes", Problem: fmt.Sprintf("has no node %d; it lists %v", id, cfg.IDs())}
	}
	n := &node{cfg: cfg, self: self, target: cfg.Target, log: log}
	if err := n.configure(); err != nil {
		return err
	}
	defer n.trace.Close()

	stopServing, err := n.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	log.Info("started", "node", id, "roles", n.self.Roles, "backend", n.target, "listen", n.self.Listen)
	err = n.runRoles(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (n *node) configure() (err error) {
	cfg, dir := n.cfg, datadir.Dir(n.cfg.Dir)
	if n.tls, err = cfg.TLS.Config(); err != nil {
		return err
	}
	if n.store, err = cfg.Store(); err != nil {
		return err
	}
	if err := claimDir(cfg, n.self.ID); err != nil {
		return err
	}
	if cfg.Local.Scratch {
		if n.trace, err = trace.Append(dir.Trace(), n.self.ID); err != nil {
			return err
		}
	}
	if n.self.Has(spec.RoleController) {
		n.state = metadata.NewState(retainBytes)
		n.controller = controller.New(n.controllerOptions())
	}
	if n.self.Has(spec.RoleBroker) {
		n.brokers = broker.New(n.brokerOptions())
	}
	return nil
}

func claimDir(cfg *spec.Cluster, id int32) error {
	marker := datadir.Marker{Backend: cfg.Target.Driver.Describe().Name, ClusterID: cfg.ID}
	if err := marker.Claim(datadir.Dir(cfg.Dir).Node(id)); err != nil {
		return &backend.OptionError{Key: "dir", Problem: err.Error()}
	}
	return nil
}

func (n *node) controllerOptions() controller.Options {
	settings := n.cfg.Controller
	return controller.Options{
		Core: controller.Core{
			ClusterID: n.cfg.ID, State: n.state, Trace: n.trace, BeforeCommit: n.freezeIfAsked, Untimed: n.hurry.Load,
			Policy: rules.Policy{
				UncleanElection: settings.UncleanElection, MaxPartitions: settings.MaxPartitions, MaxPartitionsPerRequest: settings.MaxPartitionsPerRequest,
				Waves: n.target.Mode.Waves,
			},
		},
		Pull: n.target.Mode.Pull, TLS: n.tls, Log: n.log,
		FailureTimeout: n.cfg.FailureTimeout, StoreTimeout: settings.StoreTimeout, QueueTimeIdle: settings.QueueTimeIdle,
		RebalanceInterval: settings.RebalanceInterval, AutoRebalance: settings.AutoRebalance,
	}
}

func (n *node) brokerOptions() broker.Options {
	brokers := []broker.Identity{{ID: n.self.ID, Rack: n.self.Rack}}
	for _, guest := range n.self.Guests {
		brokers = append(brokers, broker.Identity(guest))
	}
	return broker.Options{
		ClusterID: n.cfg.ID, Brokers: brokers, Addr: n.self.Addr(), KafkaAddr: n.self.KafkaAddr(),
		Pull: n.target.Mode.Pull, TLS: n.tls, Log: n.log, Trace: n.trace,
		FailureTimeout: n.cfg.FailureTimeout, ShutdownTimeout: n.cfg.ShutdownTimeout,
	}
}

func (n *node) runRoles(ctx context.Context) error {
	switch {
	case n.brokers == nil:
		return n.runController(ctx)
	case n.controller == nil:
		return n.runBrokers(ctx)
	}
	// The brokers may need this very controller to drain.
	controllerCtx, resign := context.WithCancel(context.WithoutCancel(ctx))
	brokerCtx, drain := context.WithCancel(ctx)
	controllerErr := make(chan error)
	go func() {
		err := n.runController(controllerCtx)
		drain()
		controllerErr <- err
	}()
	err := n.runBrokers(brokerCtx)
	resign()
	if failure := <-controllerErr; failure != nil && !errors.Is(failure, context.Canceled) {
		return failure
	}
	return err
}

func (n *node) runController(ctx context.Context) error {
	if n.store.Report().External {
		claim, cancel := context.WithTimeout(ctx, claimTimeout)
		defer cancel()
		if err := n.store.Ready(claim); err != nil {
			return err
		}
	}
	return n.withCoordinator(ctx, n.state, func(ctx context.Context, c backend.Coordinator) error {
		n.candidate.Store(&c)
		return n.controller.Run(ctx, c)
	})
}

func (n *node) runBrokers(ctx context.Context) error {
	return n.withCoordinator(ctx, nil, n.brokers.Run)
}

func (n *node) withCoordinator(ctx context.Context, state backend.State, run func(context.Context, backend.Coordinator) error) error {
	var dialer net.Dialer
	coordinator, err := n.store.Open(ctx, backend.Node{
		ID: n.self.ID, Addr: n.self.Addr(), State: state, Dir: datadir.Dir(n.cfg.Dir).Node(n.self.ID), Log: n.log,
		Dial: func(ctx context.Context, addr string) (net.Conn, error) { return dialer.DialContext(ctx, "tcp", addr) },
	})
	if err != nil {
		return fmt.Errorf("open %s: %w", n.target, err)
	}
	err = run(ctx, coordinator)
	if closeErr := coordinator.Close(); closeErr != nil {
		n.log.Warn("could not close the connection to the store", "error", closeErr)
	}
	return err
}
