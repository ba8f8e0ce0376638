// Package controller stands for election, and while it is the active controller drives the rules from one event queue.
//
// It has three layers. A [Controller] lives as long as its node, and serves the RPCs (serve_*.go). For each election
// that it wins there is a term (term.go), which owns the goroutines and puts each request into the queue (events.go).
// The queue calls the term's [Active] (active*.go), which runs a rule of package rules and commits the records.
//
// A controlled shutdown goes through [Controller.Heartbeat], [Active.Heartbeat] and [rules.Decision.Heartbeat].
// Which brokers count as alive, and when the controller hands over to a standby, is decided in liveness.go.
// The imitation of Kafka's old ZooKeeper controller is all in waves.go.
package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/wait"
)

// retryPause keeps a failure that repeats from spinning. No path that succeeds waits for it.
const retryPause = 100 * time.Millisecond

// Options configures a Controller.
type Options struct {
	Core Core
	// Pull says that brokers fetch metadata. Otherwise it is pushed to them.
	Pull bool
	TLS  *tls.Config
	Log  *slog.Logger
	// Peers has the addresses of the other controllers.
	Peers []string

	FailureTimeout time.Duration
	// SessionTimeout is how long the store takes to notice a death. It is no shorter than the FailureTimeout.
	SessionTimeout    time.Duration
	StoreTimeout      time.Duration
	QueueTimeIdle     time.Duration
	RebalanceInterval time.Duration
	AutoRebalance     bool
}

// A Controller is one node's controller role, active or standing by.
type Controller struct {
	api.UnimplementedControllerServer

	opts      Options
	clusterID string
	state     *metadata.State
	events    *EventManager
	role      wait.Value[role]
	contacts  *contacts
	peers     []*rpc.Droppable
	holdback  wait.Value[holdback]

	terms   atomic.Int64
	refused atomic.Int64 // counts the commits that the store fenced, and the pushes that brokers refused
}

// role is what the node is doing at the moment.
type role struct {
	term        *term // is nil unless the node is the active controller
	takingOver  bool
	campaigning bool
	epoch       int64 // belongs to the present term, or else to the last
	lastError   string
}

func (r role) leads() bool { return r.term != nil || r.takingOver }

// New returns a controller that stands by until Run.
func New(opts Options) *Controller {
	opts.Core.commits = &commitWatch{created: time.Now()}
	return &Controller{
		opts:      opts,
		clusterID: opts.Core.ClusterID,
		state:     opts.Core.State,
		events:    NewEventManager(opts.QueueTimeIdle),
		contacts:  newContacts(opts.SessionTimeout / 2),
	}
}

// checkInterval is how often the active controller looks which brokers it is in contact with.
func (c *Controller) checkInterval() time.Duration { return c.opts.SessionTimeout / checksPerTimeout }

// Run stands for election, and again after each term, until ctx ends; it then resigns.
// It returns an error if the stored metadata cannot be used.
func (c *Controller) Run(ctx context.Context, coordinator backend.Coordinator) error {
	defer c.closePeers()
	if err := c.dialPeers(); err != nil {
		return err
	}

	var wg sync.WaitGroup
	defer wg.Wait()

	// The queue outlives ctx, since the last term needs it in order to resign.
	queueCtx, stopQueue := context.WithCancel(context.WithoutCancel(ctx))
	defer stopQueue()
	wg.Go(func() { c.events.Run(queueCtx) })

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	wg.Go(func() {
		select {
		case <-c.state.Broken():
			stop(nil)
		case <-ctx.Done():
		}
	})
	stopIfUnusable := func(err error) {
		if errors.Is(err, backend.ErrUnusable) {
			stop(err)
		}
	}

	for ctx.Err() == nil {
		c.standOnce(ctx, coordinator, stopIfUnusable)
	}

	if err := context.Cause(ctx); errors.Is(err, backend.ErrUnusable) {
		return err
	}
	return c.state.Err()
}

// standOnce waits to be elected, and serves one term.
func (c *Controller) standOnce(ctx context.Context, coordinator backend.Coordinator, stopIfUnusable func(error)) {
	pauseAfterFailure := func(err error) {
		stopIfUnusable(err)
		if ctx.Err() != nil {
			return
		}
		c.opts.Log.Warn("cannot lead", "error", err)
		last, _ := c.role.Get()
		c.role.Set(role{epoch: last.epoch, lastError: err.Error()})
		wait.For(ctx, retryPause)
	}

	last, _ := c.role.Get()
	c.role.Set(role{campaigning: true, epoch: last.epoch, lastError: last.lastError})
	granted, err := coordinator.Campaign(ctx)
	if err != nil {
		pauseAfterFailure(err)
		return
	}
	elected := time.Now()
	err = c.serve(ctx, granted, stopIfUnusable)
	switch {
	case errors.Is(err, errLostBrokers):
		c.holdBack(ctx)
	case err != nil:
		pauseAfterFailure(err)
	default:
		// Terms that end at once must not spin either.
		wait.For(ctx, retryPause-time.Since(elected))
	}
}

// Status describes the role.
func (c *Controller) Status(req *api.StatusRequest) *api.ControllerStatus {
	now, _ := c.role.Get()
	s := &api.ControllerStatus{
		Active:     now.term != nil,
		TakingOver: now.takingOver,
		Epoch:      now.epoch,
		LastError:  now.lastError,
		HoldsBack:  !now.leads() && !now.campaigning && !c.mayHandOver(),
		State:      c.events.State().String(),
		Image:      rpc.Summarize(c.state, req),
	}
	if now.term == nil {
		return s
	}

	active := now.term.active
	s.BrokerPositions = map[int32]*api.Position{}
	for id, at := range active.reported.of(active.brokers()) {
		s.BrokerPositions[id] = api.NewPosition(at)
	}
	return s
}
