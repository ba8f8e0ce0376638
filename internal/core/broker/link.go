package broker

import (
	"context"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/wait"
)

// A link carries the calls to the controller of one epoch.
type link struct {
	controller backend.Controller
	client     api.ControllerClient

	// ctx ends when a higher epoch is seen. That abandons every call, so that a paused controller holds up no broker.
	ctx    context.Context
	cancel context.CancelFunc

	// nextRegistration is the earliest time for each broker to register again, so that one whose registrations
	// have no effect does not spin. Only the goroutine of runLifecycles uses it.
	nextRegistration map[metadata.BrokerID]time.Time
}

func (l *link) epoch() int64 { return l.controller.Epoch }

// pause waits before another attempt, or until there is a new controller.
func (l *link) pause() { wait.For(l.ctx, retryPause) }

// followController keeps in contact with every controller, and keeps the link pointed at the latest active one.
func (h *Host) followController(ctx context.Context, coordinator backend.Coordinator, fail func(error)) {
	controllers := &contacts{host: h, fail: fail, byAddr: map[string]contact{}}
	defer controllers.close()
	for _, addr := range h.opts.Controllers {
		if _, err := controllers.with(ctx, addr); err != nil {
			fail(err)
		}
	}

	for ctx.Err() == nil {
		if err := h.observe(ctx, coordinator, controllers); err != nil {
			h.pauseOrFail(ctx, "cannot find the controller", err, fail)
		}
	}
}

// observe links to each new controller that the store names, until that fails.
func (h *Host) observe(ctx context.Context, coordinator backend.Coordinator, controllers *contacts) error {
	for controller, err := range coordinator.Observe(ctx) {
		if err != nil {
			return err
		}
		c, err := controllers.with(ctx, controller.Addr)
		if err != nil {
			return err
		}
		h.linkTo(ctx, controller, c)
	}
	return nil
}

// linkTo replaces the link, unless its controller is at least as new.
func (h *Host) linkTo(ctx context.Context, controller backend.Controller, c contact) {
	old, _ := h.link.Get()
	if old != nil && old.epoch() >= controller.Epoch {
		return
	}

	next := &link{
		controller:       controller,
		client:           api.NewControllerClient(c.calls),
		nextRegistration: map[metadata.BrokerID]time.Time{},
	}
	next.ctx, next.cancel = context.WithCancel(ctx)

	h.view.NoteEpoch(controller.Epoch)
	h.link.Set(next)
	if old != nil {
		old.cancel()
	}
	h.opts.Log.Info("found the controller", "controller", controller.ID, "epoch", controller.Epoch)
}

// awaitLink returns the link once there is one, or false when ctx ends.
func (h *Host) awaitLink(ctx context.Context) (*link, bool) {
	l, _ := h.link.Await(ctx, func(l *link) bool { return l != nil })
	return l, ctx.Err() == nil
}

// OnController calls found with each new controller that the brokers hear of, until ctx ends.
func (h *Host) OnController(ctx context.Context, found func(id int32, epoch int64)) {
	var lastEpoch int64
	for {
		l, err := h.link.Await(ctx, func(l *link) bool { return l != nil && l.epoch() > lastEpoch })
		if err != nil {
			return
		}
		lastEpoch = l.epoch()
		found(l.controller.ID, lastEpoch)
	}
}
