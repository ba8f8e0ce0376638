// Package controller stands for election, and while it leads drives the rules from one event queue.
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
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/wait"
)

// retryPause keeps a failure that repeats from spinning. No path that succeeds waits for it.
const retryPause = 100 * time.Millisecond

// Options configures a Controller.
type Options struct {
	Core
	// Pull says that brokers fetch metadata. Otherwise it is pushed to them.
	Pull bool
	TLS  *tls.Config
	Log  *slog.Logger

	FailureTimeout    time.Duration
	StoreTimeout      time.Duration
	QueueTimeIdle     time.Duration
	RebalanceInterval time.Duration
	AutoRebalance     bool
}

// A Controller is one node's controller role, active or standing by.
type Controller struct {
	api.UnimplementedControllerServer

	opts    Options
	events  *EventManager
	role    wait.Value[role]
	terms   atomic.Int64
	refused atomic.Int64 // commits that the store fenced, and pushes that brokers refused
}

// role is what the node is doing at the moment.
type role struct {
	reign      *reign // nil unless it is active
	takingOver bool
	epoch      int64 // of the present or last term
	lastError  string
}

// New returns a controller that stands by until Run.
func New(opts Options) *Controller {
	return &Controller{opts: opts, events: NewEventManager(opts.QueueTimeIdle)}
}

// Run stands for election, and again after each term, until ctx ends; it then resigns.
// It returns an error if the stored metadata cannot be used.
func (c *Controller) Run(ctx context.Context, coordinator backend.Coordinator) error {
	ctx, stop := context.WithCancelCause(ctx)
	queueCtx, stopQueue := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stopQueue()
	defer stop(nil)
	wg.Go(func() { c.events.Run(queueCtx) })
	wg.Go(func() {
		select {
		case <-c.opts.State.Broken():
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
		term, err := coordinator.Campaign(ctx)
		next := time.Now().Add(retryPause) // also after a term that ends at once
		if err == nil {
			err = c.serve(ctx, term, stopIfUnusable)
		}
		if stopIfUnusable(err); err != nil && ctx.Err() == nil {
			c.opts.Log.Warn("cannot lead", "error", err)
			last, _ := c.role.Get()
			c.role.Set(role{epoch: last.epoch, lastError: err.Error()})
			next = time.Now().Add(retryPause)
		}
		wait.For(ctx, time.Until(next))
	}
	if err := context.Cause(ctx); errors.Is(err, backend.ErrUnusable) {
		return err
	}
	return c.opts.State.Err()
}

// Status describes the role.
func (c *Controller) Status(req *api.StatusRequest) *api.ControllerStatus {
	now, _ := c.role.Get()
	s := &api.ControllerStatus{
		Active: now.reign != nil, TakingOver: now.takingOver, Epoch: now.epoch, LastError: now.lastError,
		State: c.events.State().String(), Image: rpc.Summarize(c.opts.State, req),
	}
	if now.reign != nil {
		leader := now.reign.leader
		s.BrokerPositions = map[int32]*api.Position{}
		for id, at := range leader.followers.positions(leader.brokers()) {
			s.BrokerPositions[id] = api.NewPosition(at)
		}
	}
	return s
}
