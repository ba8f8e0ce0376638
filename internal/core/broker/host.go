// Package broker runs brokers: their sessions, their view of the metadata, their requests to the
// controller, and their controlled shutdown. They store no messages.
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

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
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
	ClusterID       string
	Brokers         []Identity
	Addr, KafkaAddr string
	// Pull says that the host fetches metadata. Otherwise the controller pushes it.
	Pull  bool
	TLS   *tls.Config
	Log   *slog.Logger
	Trace *trace.Writer

	FailureTimeout  time.Duration
	ShutdownTimeout time.Duration
}

// A Host is the brokers of one process: usually one. Each has its own session and registration,
// and they share a view.
type Host struct {
	api.UnimplementedBrokerServer

	opts    Options
	self    *api.Host
	view    *View
	link    wait.Value[*link]
	pushes  atomic.Int64
	refused atomic.Int64
	// unusable is why the view cannot go on.
	unusable wait.Value[error]

	// accepting is held from taking an update until it is traced, which keeps the events in the order of the updates.
	accepting     sync.Mutex
	tracedLeaders tracedLeaders
}

// New returns a new run of the brokers.
func New(opts Options) *Host {
	self := &api.Host{Incarnation: rand.Uint64() | 1}
	for _, b := range opts.Brokers {
		self.Brokers = append(self.Brokers, b.ID)
	}
	return &Host{opts: opts, self: self, view: NewView()}
}

// View returns the host's metadata.
func (h *Host) View() *View { return h.view }

// Run runs the brokers until stop ends, and then takes them through a controlled shutdown.
func (h *Host) Run(stop context.Context, coordinator backend.Coordinator) error {
	ctx, fail := context.WithCancelCause(context.WithoutCancel(stop))
	var wg sync.WaitGroup
	defer wg.Wait()
	defer fail(nil)

	wg.Go(func() { h.observe(ctx, coordinator, fail) })
	wg.Go(func() { h.expandISRs(ctx) })
	wg.Go(func() {
		err, _ := h.unusable.Await(ctx, func(err error) bool { return err != nil })
		fail(err)
	})
	if h.opts.Pull {
		wg.Go(func() { h.pull(ctx, fail) })
	}
	var lives []*Lifecycle
	for _, b := range h.opts.Brokers {
		life := NewLifecycle(&api.RegisterRequest{
			ClusterId: h.opts.ClusterID, Broker: b.ID, Incarnation: h.self.Incarnation, Addr: h.opts.Addr, KafkaAddr: h.opts.KafkaAddr, Rack: b.Rack,
		})
		lives = append(lives, life)
		wg.Go(func() { h.keepSession(ctx, coordinator, life.Member(), fail) })
	}
	wg.Go(func() {
		select {
		case <-ctx.Done():
		case <-stop.Done():
			if wait.For(ctx, h.opts.ShutdownTimeout) {
				fail(fmt.Errorf("stopped without the controller's leave after %s (shutdown_timeout)", h.opts.ShutdownTimeout))
			}
		}
	})
	return h.live(ctx, stop, lives)
}

// keepSession joins, and joins again whenever the session is lost.
func (h *Host) keepSession(ctx context.Context, coordinator backend.Coordinator, m backend.Member, fail func(error)) {
	for ctx.Err() == nil {
		session, err := coordinator.Join(ctx, m)
		if err != nil {
			h.setback(ctx, "cannot join", err, fail)
			continue
		}
		joined := time.Now()
		select {
		case <-session.Done():
			h.opts.Log.Warn("lost the session; joining again", "broker", m.ID)
			wait.For(ctx, retryPause-time.Since(joined))
		case <-ctx.Done():
			leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), h.opts.FailureTimeout)
			_ = session.Leave(leaving) // otherwise it expires
			cancel()
		}
	}
}

// setback fails the host if err can never pass, and otherwise pauses before the next attempt.
func (h *Host) setback(ctx context.Context, what string, err error, fail func(error)) {
	if errors.Is(err, backend.ErrUnusable) {
		fail(err)
	} else if wait.For(ctx, retryPause) {
		h.opts.Log.Warn(what, "error", err)
	}
}

// Serving says whether each of the brokers sees itself active, in this run.
func (h *Host) Serving() bool {
	serving := true
	h.view.Read(func(img *metadata.Image, _ backend.Position) {
		for _, id := range h.self.Brokers {
			b, _ := img.Broker(id)
			serving = serving && b.Incarnation == h.self.Incarnation && b.Active()
		}
	})
	return serving
}

// Status describes the role.
func (h *Host) Status(req *api.StatusRequest) *api.BrokerStatus {
	return &api.BrokerStatus{Host: h.self, ControllerEpoch: h.view.Epoch(), Serving: h.Serving(), Image: rpc.Summarize(h.view.State, req)}
}

// Collectors returns the host's metrics.
func (h *Host) Collectors() []prometheus.Collector {
	return []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "kctl_broker_controller_epoch", Help: "The highest controller epoch seen."},
			func() float64 { return float64(h.view.Epoch()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "kctl_broker_applied_offset", Help: "The sequence number of the last chunk applied."},
			func() float64 { return float64(h.view.Position().Seq) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "kctl_broker_stale_epoch_refusals_total", Help: "Updates refused for an old controller epoch."},
			func() float64 { return float64(h.refused.Load()) }),
	}
}
