package broker

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/wait"
)

// A link is the connection to the controller of one epoch. Its ctx ends when a higher epoch is
// seen, which abandons every call, so that a paused controller can hold up no broker.
type link struct {
	api.ControllerClient
	id     int32
	epoch  int64
	ctx    context.Context
	cancel context.CancelFunc
	conn   *grpc.ClientConn
	// nextRegistration keeps a broker whose registrations do not take from spinning. Only live uses it.
	nextRegistration map[int32]time.Time
}

func (l *link) close() {
	if l != nil {
		l.cancel()
		_ = l.conn.Close()
	}
}

// pause waits before another attempt, or until there is a new controller.
func (l *link) pause() { wait.For(l.ctx, retryPause) }

// observe keeps the link pointed at the latest controller.
func (h *Host) observe(ctx context.Context, coordinator backend.Coordinator, fail func(error)) {
	var current *link
	defer func() { current.close() }()
	for ctx.Err() == nil {
		for c, err := range coordinator.Observe(ctx) {
			var conn *grpc.ClientConn
			if err == nil && current != nil && c.Epoch <= current.epoch {
				continue
			} else if err == nil {
				conn, err = rpc.Dial(c.Addr, h.opts.TLS)
			}
			if err != nil {
				h.setback(ctx, "cannot find the controller", err, fail)
				break
			}
			next := &link{ControllerClient: api.NewControllerClient(conn), id: c.ID, epoch: c.Epoch, conn: conn}
			next.nextRegistration = map[int32]time.Time{}
			next.ctx, next.cancel = context.WithCancel(ctx)
			h.view.See(c.Epoch)
			h.link.Set(next)
			current.close()
			current = next
			h.opts.Log.Info("found the controller", "controller", c.ID, "epoch", c.Epoch)
		}
	}
}

// awaitLink returns the link once there is one, or nil when ctx ends.
func (h *Host) awaitLink(ctx context.Context) *link {
	l, _ := h.link.Await(ctx, func(l *link) bool { return l != nil })
	if ctx.Err() != nil {
		return nil
	}
	return l
}

// OnController calls found with each new controller that the brokers hear of, until ctx ends.
func (h *Host) OnController(ctx context.Context, found func(id int32, epoch int64)) {
	for epoch := int64(0); ; {
		l, err := h.link.Await(ctx, func(l *link) bool { return l != nil && l.epoch > epoch })
		if err != nil {
			return
		}
		epoch = l.epoch
		found(l.id, epoch)
	}
}
