package broker

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/trace"
)

// accept gives an update to the view, whether it was pushed or pulled.
func (h *Host) accept(u metadata.Update) error {
	err := h.view.Accept(u)
	switch {
	case errors.Is(err, backend.ErrUnusable):
		h.unusable.Set(err)
	case errors.Is(err, ErrStaleEpoch):
		h.refused.Add(1)
		h.opts.Trace.Write(trace.Event{Kind: trace.Rejected, Epoch: u.Epoch})
		h.opts.Log.Warn("refused an update from a deposed controller", "epoch", u.Epoch)
	case err == nil && len(u.Chunks) > 0:
		h.opts.Trace.Write(trace.Event{Kind: trace.Applied, Epoch: u.Epoch, Position: u.Chunks[len(u.Chunks)-1].At, Bytes: u.Size()})
	}
	return err
}

// Push implements the RPC.
func (h *Host) Push(stream api.Broker_PushServer) error {
	u, err := rpc.ReceiveUpdate(stream.Recv, rpc.Envelope{ClusterID: h.opts.ClusterID, Incarnation: h.self.Incarnation})
	if err == nil {
		err = h.accept(u)
	}
	gap := errors.Is(err, ErrGap)
	switch {
	case err == nil:
		h.pushes.Add(1)
	case !gap && !errors.Is(err, ErrStaleEpoch):
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return stream.SendAndClose(&api.PushReply{ControllerEpoch: h.view.Epoch(), Position: api.NewPosition(h.view.Position()), Host: h.self, Gap: gap})
}

// pull fetches one update after another. Each fetch also reports that the last has been applied.
func (h *Host) pull(ctx context.Context, fail func(error)) {
	for l := h.awaitLink(ctx); l != nil; l = h.awaitLink(ctx) {
		if err := h.fetch(l); errors.Is(err, backend.ErrUnusable) {
			fail(err)
		} else if err != nil {
			l.pause()
		}
	}
}

func (h *Host) fetch(l *link) error {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	req := &api.FetchRequest{ClusterId: h.opts.ClusterID, ControllerEpoch: h.view.Epoch(), Position: api.NewPosition(h.view.Position()), Host: h.self}
	stream, err := l.Fetch(ctx, req, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	u, err := rpc.ReceiveUpdate(stream.Recv, rpc.Envelope{ClusterID: h.opts.ClusterID})
	if err != nil {
		return err
	}
	err = h.accept(u)
	// Nothing overtakes a fetch, and a controller has all that its predecessors committed.
	if errors.Is(err, ErrGap) && u.Snapshot && len(u.Chunks) > 0 {
		return metadata.WentBack(fmt.Sprintf("it is at %v, not %v", u.Chunks[0].At, h.view.Position()))
	}
	return err
}
