// Package broker runs brokers: their sessions, their view of the metadata, their requests to the
// controller, and their controlled shutdown. They store no messages.
//
// A [Lifecycle] decides what a broker asks next, from registering to shutting down, and an [Expander] decides
// which ISRs should grow. Neither does any I/O. A [Host] has the goroutines that send their requests.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// retryPause keeps a failure that repeats from spinning. A new controller cuts it short.
const retryPause = 50 * time.Millisecond

// Identity is one broker of a process.
type Identity struct {
	ID   metadata.BrokerID
	Rack string
}

// Options configures a Host.
type Options struct {
	ClusterID string
	Brokers   []Identity
	Addr      string
	KafkaAddr string
	// Controllers has the addresses of those that may lead. The host also follows any other that the store names.
	Controllers []string
	// Pull says that the host fetches metadata. Otherwise the controller pushes it.
	Pull  bool
	TLS   *tls.Config
	Log   *slog.Logger
	Trace *trace.Writer

	FailureTimeout  time.Duration
	ShutdownTimeout time.Duration
}

// A Host is the brokers of one process, of which there is usually one.
// Each has its own session and registration, and they share a view and an incarnation.
type Host struct {
	api.UnimplementedBrokerServer

	opts Options
	self *api.Host
	view *View
	link wait.Value[*link]

	// accepting is held from taking an update until it is traced, which keeps the events in the order of the updates.
	accepting     sync.Mutex
	tracedLeaders trace.TracedLeaders
	// unusable holds the error after which the view can take no more updates.
	unusable wait.Value[error]

	pushesAccepted atomic.Int64
	staleUpdates   atomic.Int64
	// lastAnswer is the clock.Stamp at which the active controller last answered a ping.
	lastAnswer atomic.Int64
}

// New returns a new incarnation of the brokers.
func New(opts Options) *Host {
	// The incarnation is never 0, which in an update means that it is not meant for any one process.
	self := &api.Host{Incarnation: rand.Uint64() | 1}
	for _, b := range opts.Brokers {
		self.Brokers = append(self.Brokers, b.ID)
	}
	h := &Host{opts: opts, self: self, view: NewView()}
	h.lastAnswer.Store(int64(clock.Now()))
	return h
}

// View returns the host's metadata.
func (h *Host) View() *View { return h.view }

// Run runs the brokers until shutdown ends, and then takes them through a controlled shutdown.
func (h *Host) Run(shutdown context.Context, coordinator backend.Coordinator) error {
	var wg sync.WaitGroup
	defer wg.Wait()

	// The goroutines outlive shutdown, since a controlled shutdown needs them all. Any of them may call fail.
	ctx, fail := context.WithCancelCause(context.WithoutCancel(shutdown))
	defer fail(nil)

	wg.Go(func() { h.followController(ctx, coordinator, fail) })
	wg.Go(func() { h.expandISRs(ctx) })
	wg.Go(func() { h.failWithView(ctx, fail) })
	wg.Go(func() { h.limitShutdown(ctx, shutdown, fail) })
	if h.opts.Pull {
		wg.Go(func() { h.pull(ctx, fail) })
	}

	var lifecycles []*Lifecycle
	for _, b := range h.opts.Brokers {
		lifecycle := NewLifecycle(h.registration(b))
		lifecycles = append(lifecycles, lifecycle)
		wg.Go(func() { h.keepSession(ctx, coordinator, lifecycle.Member(), fail) })
	}
	return h.runLifecycles(ctx, shutdown, lifecycles)
}

func (h *Host) registration(b Identity) *api.RegisterRequest {
	return &api.RegisterRequest{
		ClusterId:   h.opts.ClusterID,
		Broker:      b.ID,
		Incarnation: h.self.Incarnation,
		Addr:        h.opts.Addr,
		KafkaAddr:   h.opts.KafkaAddr,
		Rack:        b.Rack,
	}
}

// failWithView fails the host once its view can take no more updates.
func (h *Host) failWithView(ctx context.Context, fail func(error)) {
	cause, _ := h.unusable.Await(ctx, func(err error) bool { return err != nil })
	fail(cause)
}

// limitShutdown fails the host if its controlled shutdown takes too long.
func (h *Host) limitShutdown(ctx, shutdown context.Context, fail func(error)) {
	select {
	case <-ctx.Done():
		return
	case <-shutdown.Done():
	}
	if wait.For(ctx, h.opts.ShutdownTimeout) {
		fail(fmt.Errorf("stopped without the controller's leave after %s (shutdown_timeout)", h.opts.ShutdownTimeout))
	}
}

// keepSession opens a broker's session, and opens another whenever it is lost.
func (h *Host) keepSession(ctx context.Context, coordinator backend.Coordinator, m backend.Member, fail func(error)) {
	for ctx.Err() == nil {
		session, err := coordinator.Join(ctx, m)
		if err != nil {
			h.pauseOrFail(ctx, "cannot join", err, fail)
			continue
		}

		joined := time.Now()
		select {
		case <-session.Done():
			h.opts.Log.Warn("lost the session; joining again", "broker", m.ID)
			wait.For(ctx, retryPause-time.Since(joined))
		case <-ctx.Done():
			h.leave(ctx, session)
		}
	}
}

// leave ends a session after ctx has ended. If that fails, the session expires by itself.
func (h *Host) leave(ctx context.Context, session backend.Session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), h.opts.FailureTimeout)
	defer cancel()
	_ = session.Leave(ctx)
}

// pauseOrFail fails the host if an error of the store can never pass, and otherwise pauses before the next attempt.
func (h *Host) pauseOrFail(ctx context.Context, what string, err error, fail func(error)) {
	if errors.Is(err, backend.ErrUnusable) {
		fail(err)
		return
	}
	// An error that only says that the host is stopping is not worth a line in the log.
	if wait.For(ctx, retryPause) {
		h.opts.Log.Warn(what, "error", err)
	}
}
