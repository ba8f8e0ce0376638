// Package node runs one process of a cluster: a controller, brokers, or both.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// storeReadyTimeout bounds the first contact with a store that kctl does not run.
const storeReadyTimeout = time.Minute

type node struct {
	api.UnimplementedNodeServer

	cfg   *spec.Cluster
	self  spec.Node
	store backend.Store
	tls   *tls.Config
	log   *slog.Logger
	trace *trace.Writer

	// These are nil unless the node is a controller.
	controller *controller.Controller
	state      *metadata.State
	// controllerCoordinator is set once the controller has opened the store.
	controllerCoordinator atomic.Pointer[backend.Coordinator]

	// brokers is nil unless the node is a broker.
	brokers *broker.Host

	// These are set by the RPCs Freeze and Hurry.
	freeze atomic.Bool
	hurry  atomic.Bool
}

// Run runs a node until ctx ends. Its brokers then shut down, and after that its controller resigns.
func Run(ctx context.Context, cfg *spec.Cluster, id int32, log *slog.Logger) error {
	self, listed := cfg.Node(id)
	if !listed {
		problem := fmt.Sprintf("has no node %d; it lists %v", id, cfg.IDs())
		return &backend.OptionError{Key: "nodes", Problem: problem}
	}
	n := &node{cfg: cfg, self: self, log: log}
	if err := n.configure(); err != nil {
		return err
	}
	defer n.trace.Close()

	stopServing, err := n.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	log.Info("started", "node", id, "roles", self.Roles, "backend", cfg.Target, "listen", self.Listen)

	var wg sync.WaitGroup
	defer wg.Wait()
	// A shutdown that hangs is worth a warning too, so the logging outlives ctx.
	logCtx, stopLogging := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLogging()
	wg.Go(func() { n.logProblems(logCtx) })

	err = n.runRoles(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (n *node) runRoles(ctx context.Context) error {
	switch {
	case n.brokers == nil:
		return n.runController(ctx)
	case n.controller == nil:
		return n.runBrokers(ctx)
	default:
		return n.runBothRoles(ctx)
	}
}

// runBothRoles stops the controller last, since the brokers may need this very controller in order to shut down.
// If either role fails, the other is stopped.
func (n *node) runBothRoles(ctx context.Context) error {
	controllerCtx, stopController := context.WithCancel(context.WithoutCancel(ctx))
	brokerCtx, stopBrokers := context.WithCancel(ctx)

	controllerDone := make(chan error)
	go func() {
		err := n.runController(controllerCtx)
		stopBrokers()
		controllerDone <- err
	}()
	brokerErr := n.runBrokers(brokerCtx)
	stopController()

	controllerErr := <-controllerDone
	if controllerErr != nil && !errors.Is(controllerErr, context.Canceled) {
		return controllerErr
	}
	return brokerErr
}

func (n *node) runController(ctx context.Context) error {
	if n.store.Report().External {
		readyCtx, cancel := context.WithTimeout(ctx, storeReadyTimeout)
		defer cancel()
		if err := n.store.Ready(readyCtx); err != nil {
			return err
		}
	}

	coordinator, err := n.openStore(ctx, n.state)
	if err != nil {
		return err
	}
	defer n.closeStore(coordinator)
	n.controllerCoordinator.Store(&coordinator)
	return n.controller.Run(ctx, coordinator)
}

func (n *node) runBrokers(ctx context.Context) error {
	// Brokers get their metadata from the controller, so the store is given no state to fill.
	coordinator, err := n.openStore(ctx, nil)
	if err != nil {
		return err
	}
	defer n.closeStore(coordinator)
	return n.brokers.Run(ctx, coordinator)
}

func (n *node) openStore(ctx context.Context, state backend.State) (backend.Coordinator, error) {
	coordinator, err := n.store.Open(ctx, backend.Node{
		ID:    n.self.ID,
		Addr:  n.self.Addr(),
		State: state,
		Dir:   datadir.Dir(n.cfg.Dir).Node(n.self.ID),
		Log:   n.log,
		Dial:  dialTCP,
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", n.cfg.Target, err)
	}
	return coordinator, nil
}

func (n *node) closeStore(coordinator backend.Coordinator) {
	if err := coordinator.Close(); err != nil {
		n.log.Warn("could not close the connection to the store", "error", err)
	}
}

func dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "tcp", addr)
}
