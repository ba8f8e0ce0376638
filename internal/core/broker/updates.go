package broker

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/trace"
)

// Push implements the RPC. Its reply reports the position that the view has reached.
func (h *Host) Push(stream api.Broker_PushServer) error {
	self := rpc.Envelope{ClusterID: h.opts.ClusterID, Incarnation: h.self.Incarnation}
	u, err := rpc.ReceiveUpdate(stream.Recv, self)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}

	reply := &api.PushReply{Host: h.self}
	err = h.accept(u)
	switch {
	case err == nil:
		h.pushesAccepted.Add(1)
	case errors.Is(err, ErrGap):
		reply.Gap = true
	case errors.Is(err, ErrStaleEpoch):
		// The epoch in the reply tells the sender why.
	default:
		return status.Error(codes.InvalidArgument, err.Error())
	}

	reply.ControllerEpoch = h.view.Epoch()
	reply.Position = api.NewPosition(h.view.Position())
	return stream.SendAndClose(reply)
}

// pull fetches one update after another. Each fetch also reports that the last has been applied.
func (h *Host) pull(ctx context.Context, fail func(error)) {
	for {
		l, ok := h.awaitLink(ctx)
		if !ok {
			return
		}
		err := h.fetch(l)
		if errors.Is(err, backend.ErrUnusable) {
			fail(err)
			return
		}
		if err != nil {
			l.pause()
		}
	}
}

// fetch waits for the next update, and applies it.
func (h *Host) fetch(l *link) error {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()

	req := &api.FetchRequest{
		ClusterId:       h.opts.ClusterID,
		ControllerEpoch: h.view.Epoch(),
		Position:        api.NewPosition(h.view.Position()),
		Host:            h.self,
	}
	stream, err := l.client.Fetch(ctx, req, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	u, err := rpc.ReceiveUpdate(stream.Recv, rpc.Envelope{ClusterID: h.opts.ClusterID})
	if err != nil {
		return err
	}

	err = h.accept(u)
	if errors.Is(err, ErrGap) && u.Snapshot && len(u.Chunks) > 0 {
		// The snapshot is older than the view. No update overtakes a fetch, and a controller has
		// all that its predecessors committed, so the store itself must have gone back.
		return metadata.WentBack(fmt.Sprintf("it is at %v, not %v", u.Chunks[0].At, h.view.Position()))
	}
	return err
}

// accept gives an update to the view, whether it was pushed or pulled.
func (h *Host) accept(u metadata.Update) error {
	h.accepting.Lock()
	defer h.accepting.Unlock()

	err := h.view.Accept(u)
	switch {
	case errors.Is(err, backend.ErrUnusable):
		h.unusable.Set(err)
	case errors.Is(err, ErrStaleEpoch):
		h.staleUpdates.Add(1)
		h.opts.Trace.Write(trace.Event{Kind: trace.Rejected, Epoch: u.Epoch})
		h.opts.Log.Warn("refused an update from a deposed controller", "epoch", u.Epoch)
	case err == nil && len(u.Chunks) > 0:
		h.traceApplied(u)
	}
	return err
}

// traceApplied writes to the trace that the view has taken an update. The caller holds h.accepting.
func (h *Host) traceApplied(u metadata.Update) {
	if h.opts.Trace == nil {
		return
	}
	// The stamp comes first, so that the time spent on comparing the counts is not measured.
	event := trace.Event{At: clock.Now(), Kind: trace.Applied, Epoch: u.Epoch, Bytes: u.Size()}
	h.view.Read(func(img *metadata.Image, at backend.Position) {
		event.Position = at
		event.Leaders = h.tracedLeaders.Changes(img.Leaders())
	})
	h.opts.Trace.Write(event)
}
