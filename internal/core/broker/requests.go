package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// live sends what the lifecycles ask for, until stop has ended and all are done.
func (h *Host) live(ctx, stop context.Context, lives []*Lifecycle) error {
	// The controller pushes at least once in each failure timeout.
	silence := time.NewTicker(5 * h.opts.FailureTimeout)
	defer silence.Stop()
	var pushes int64

	for stopping := stop.Done(); ctx.Err() == nil; {
		changed := h.view.Changed()
		l, relinked := h.link.Get()
		asked := false
		for _, life := range lives {
			if stop.Err() != nil {
				life.Stop()
			}
			sent, err := h.ask(stop, l, life)
			if err != nil {
				return err
			}
			asked = asked || sent
		}
		if lives = slices.DeleteFunc(lives, (*Lifecycle).Done); len(lives) == 0 {
			return nil
		}
		if asked {
			continue
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-relinked:
		case <-stopping:
			stopping = nil
		case <-silence.C:
			if !h.opts.Pull && pushes == h.pushes.Load() && stop.Err() == nil {
				for _, life := range lives {
					life.Doubt()
				}
			}
			pushes = h.pushes.Load()
		}
	}
	return context.Cause(ctx)
}

// ask sends a lifecycle's next request, if it has one. Its error is one that no retry can mend.
func (h *Host) ask(stop context.Context, l *link, life *Lifecycle) (sent bool, err error) {
	if l == nil {
		return false, nil
	}
	var registration *api.RegisterRequest
	var heartbeat *api.HeartbeatRequest
	h.view.Read(func(img *metadata.Image, _ backend.Position) { registration, heartbeat = life.Next(img, l.epoch) })
	switch {
	case registration != nil:
		return true, h.register(stop, l, life, registration)
	case heartbeat != nil:
		h.heartbeat(l, life, heartbeat)
		return true, nil
	}
	return false, nil
}

func (h *Host) register(stop context.Context, l *link, life *Lifecycle, req *api.RegisterRequest) error {
	// A broker that is told to stop need not wait to be registered.
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	wait.For(ctx, time.Until(l.nextRegistration[req.Broker]))
	l.nextRegistration[req.Broker] = time.Now().Add(retryPause)
	reply, err := l.Register(ctx, req, grpc.WaitForReady(true))
	if err != nil {
		l.pause()
		return nil
	}
	var refusal *api.Refusal
	switch err := life.Registered(reply); {
	case err == nil:
		h.opts.Log.Info("registered", "broker", req.Broker, "broker_epoch", reply.BrokerEpoch)
	case errors.As(err, &refusal) && refusal.Code == api.DuplicateBrokerRegistration:
		h.opts.Log.Warn("cannot register yet", "broker", req.Broker, "error", err)
	default:
		return err
	}
	return nil
}

func (h *Host) heartbeat(l *link, life *Lifecycle, req *api.HeartbeatRequest) {
	reply, err := l.Heartbeat(l.ctx, req, grpc.WaitForReady(true))
	if err != nil {
		l.pause()
		return
	}
	if life.Answered(req, reply, l.epoch); reply.ShouldShutdown {
		h.opts.Trace.Write(trace.Event{Kind: trace.Released, Epoch: l.epoch, Broker: req.Broker})
		h.opts.Log.Info("may stop", "broker", req.Broker)
	}
}

// expandISRs brings replicas back into the ISRs of the partitions that this process leads.
func (h *Host) expandISRs(ctx context.Context) {
	expander := Expander{Incarnation: h.self.Incarnation}
	var answered backend.Position // until the view has reached it, a scan would ask the same again
	for l := h.awaitLink(ctx); l != nil; l = h.awaitLink(ctx) {
		changed := h.view.Changed()
		var requests []*api.AlterPartitionsRequest
		h.view.Read(func(img *metadata.Image, at backend.Position) {
			if at.Compare(answered) >= 0 {
				requests = expander.Requests(img)
			}
		})
		var err error
		for i := 0; i < len(requests) && err == nil; i++ {
			var reply *api.AlterPartitionsReply
			if reply, err = l.AlterPartitions(l.ctx, requests[i], grpc.WaitForReady(true)); err == nil {
				answered = reply.Position.Value()
			}
		}
		if err != nil {
			l.pause()
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
