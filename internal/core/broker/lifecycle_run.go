package broker

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// runLifecycles sends what the lifecycles ask for, until shutdown has ended and every broker may stop.
func (h *Host) runLifecycles(ctx, shutdown context.Context, lifecycles []*Lifecycle) error {
	// A controller that pushes does so at least once in each failure timeout, as long as the broker is registered.
	pushCheck := time.NewTicker(5 * h.opts.FailureTimeout)
	defer pushCheck.Stop()
	var pushesAtLastCheck int64

	shutdownBegins := shutdown.Done()
	for ctx.Err() == nil {
		viewChanged := h.view.Changed()
		l, linkChanged := h.link.Get()

		sent, err := h.sendRequests(shutdown, l, lifecycles)
		if err != nil {
			return err
		}
		lifecycles = slices.DeleteFunc(lifecycles, (*Lifecycle).Done)
		if len(lifecycles) == 0 {
			return nil
		}
		if sent {
			continue // A reply may call for the next request.
		}

		select {
		case <-ctx.Done():
		case <-viewChanged:
		case <-linkChanged:
		case <-shutdownBegins:
			shutdownBegins = nil // A closed channel would make this loop spin.
		case <-pushCheck.C:
			pushes := h.pushesAccepted.Load()
			pushesHaveStopped := !h.opts.Pull && pushes == pushesAtLastCheck
			if pushesHaveStopped && shutdown.Err() == nil {
				for _, lifecycle := range lifecycles {
					lifecycle.RegisterAgain()
				}
			}
			pushesAtLastCheck = pushes
		}
	}
	return context.Cause(ctx)
}

// sendRequests sends the next request of each lifecycle that has one, and says whether any had.
// The link is nil until a controller is known. An error is one that no retry can mend.
func (h *Host) sendRequests(shutdown context.Context, l *link, lifecycles []*Lifecycle) (sent bool, err error) {
	for _, lifecycle := range lifecycles {
		if shutdown.Err() != nil {
			lifecycle.Stop()
		}
		if l == nil {
			continue
		}

		var next Request
		h.view.Read(func(img *metadata.Image, _ backend.Position) {
			next = lifecycle.Next(img, l.epoch())
		})
		switch {
		case next.Register != nil:
			if err := h.register(shutdown, l, lifecycle, next.Register); err != nil {
				return false, err
			}
			sent = true
		case next.Heartbeat != nil:
			h.heartbeat(l, lifecycle, next.Heartbeat)
			sent = true
		}
	}
	return sent, nil
}

// register makes one attempt to register a broker. It returns an error only if the broker is refused for good.
func (h *Host) register(shutdown context.Context, l *link, lifecycle *Lifecycle, req *api.RegisterRequest) error {
	// A broker that is told to stop need not wait to be registered.
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	stopWatching := context.AfterFunc(shutdown, cancel)
	defer stopWatching()

	wait.For(ctx, time.Until(l.nextRegistration[req.Broker]))
	l.nextRegistration[req.Broker] = time.Now().Add(retryPause)

	reply, err := l.client.Register(ctx, req, grpc.WaitForReady(true))
	if err != nil {
		l.pause()
		return nil
	}

	refusal := lifecycle.Registered(reply)
	switch reply.Result.GetCode() {
	case api.NoError:
		h.opts.Log.Info("registered", "broker", req.Broker, "broker_epoch", reply.BrokerEpoch)
		return nil
	case api.DuplicateBrokerRegistration:
		h.opts.Log.Warn("cannot register yet", "broker", req.Broker, "error", refusal)
		return nil
	default:
		return refusal
	}
}

// heartbeat asks for a broker to be unfenced, or to shut down.
// The controller holds the reply to a shutdown until the broker may stop.
func (h *Host) heartbeat(l *link, lifecycle *Lifecycle, req *api.HeartbeatRequest) {
	reply, err := l.client.Heartbeat(l.ctx, req, grpc.WaitForReady(true))
	if err != nil {
		l.pause()
		return
	}

	lifecycle.Answered(req, reply, l.epoch())
	if reply.ShouldShutdown {
		h.opts.Trace.Write(trace.Event{Kind: trace.Released, Epoch: l.epoch(), Broker: req.Broker})
		h.opts.Log.Info("may stop", "broker", req.Broker)
	}
}
