package controller

import (
	"context"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/rpc"
)

// Register implements the RPC. A broker whose last incarnation is still live is answered once that has
// expired, or is refused if it has not after a few failure timeouts.
func (c *Controller) Register(ctx context.Context, req *api.RegisterRequest) (*api.RegisterReply, error) {
	t, err := c.awaitTerm(ctx, anyEpoch)
	if err != nil {
		return nil, toStatus(err)
	}
	waitCtx, cancel := context.WithTimeout(ctx, 5*c.opts.FailureTimeout)
	defer cancel()

	for {
		changed := c.state.Changed()
		reply, err := submit(ctx, t, BrokerChange, func(ctx context.Context) (*api.RegisterReply, error) {
			return t.active.Register(ctx, req)
		})
		if err != nil {
			return nil, toStatus(err)
		}
		if reply.Result.GetCode() != api.DuplicateBrokerRegistration {
			return reply, nil
		}
		if err := t.awaitEither(waitCtx, changed, nil); err != nil {
			return reply, nil //nolint:nilerr // The wait is over, and the refusal is the answer.
		}
	}
}

// Heartbeat implements the RPC. A broker that wants to shut down is answered once it may.
func (c *Controller) Heartbeat(ctx context.Context, req *api.HeartbeatRequest) (*api.HeartbeatReply, error) {
	t, err := c.awaitTerm(ctx, anyEpoch)
	if err != nil {
		return nil, toStatus(err)
	}

	if req.WantShutdown {
		reply, err := t.controlledShutdown(ctx, req)
		return reply, toStatus(err)
	}
	reply, err := submit(ctx, t, BrokerChange, func(ctx context.Context) (*api.HeartbeatReply, error) {
		return t.active.Heartbeat(ctx, req)
	})
	return reply, toStatus(err)
}

// controlledShutdown queues a broker's request until the broker may stop, or is refused. That usually takes two
// events. The first moves the broker's leadership to its peers, and the second fences it and lets it go.
// In between, the call waits outside the queue until the peers have applied the first.
func (t *term) controlledShutdown(ctx context.Context, req *api.HeartbeatRequest) (*api.HeartbeatReply, error) {
	for {
		var shutdownPosition backend.Position
		reply, err := submit(ctx, t, ControlledShutdown, func(ctx context.Context) (*api.HeartbeatReply, error) {
			reply, err := t.active.Heartbeat(ctx, req)
			shutdownPosition = t.active.ShutdownPosition(req.Broker)
			return reply, err
		})
		if err != nil {
			return nil, err
		}
		if reply.Result.Err() != nil || reply.ShouldShutdown {
			return reply, nil
		}

		if err := t.awaitCaughtUp(ctx, shutdownPosition); err != nil {
			return nil, err
		}
	}
}

// awaitCaughtUp waits until every active broker has applied a position.
func (t *term) awaitCaughtUp(ctx context.Context, at backend.Position) error {
	for {
		// A change of the metadata matters as much as a report, since it may fence the broker that is behind.
		changed := t.c.state.Changed()
		reported := t.active.reported.next()
		if t.active.CaughtUp(at) {
			return nil
		}
		if err := t.awaitEither(ctx, changed, reported); err != nil {
			return err
		}
	}
}

// awaitEither waits for one of two channels, of which either may be nil. It fails if the term or ctx ends first.
func (t *term) awaitEither(ctx context.Context, first, second <-chan struct{}) error {
	select {
	case <-first:
		return nil
	case <-second:
		return nil
	case <-t.ctx.Done():
		return ErrNotController
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AlterPartitions implements the RPC.
func (c *Controller) AlterPartitions(
	ctx context.Context, req *api.AlterPartitionsRequest,
) (*api.AlterPartitionsReply, error) {
	return handle(ctx, c, IsrChange, (*Active).AlterPartitions, req)
}

// Fetch implements the RPC. It never enters the event queue.
func (c *Controller) Fetch(req *api.FetchRequest, stream api.Controller_FetchServer) error {
	if err := c.checkClusterID(req.ClusterId); err != nil {
		return err
	}
	ctx := stream.Context()
	t, err := c.termForFetch(ctx, req)
	if err != nil {
		return toStatus(err)
	}

	from := req.Position.Value()
	t.active.Report(req.Host, from)
	for {
		changed := c.state.Changed()
		if u := t.active.Update(from); len(u.Chunks) > 0 {
			return rpc.SendUpdate(stream.Send, rpc.Envelope{ClusterID: c.clusterID}, u)
		}
		if err := t.awaitEither(ctx, changed, nil); err != nil {
			return toStatus(err)
		}
	}
}

// termForFetch returns the term that is to answer a fetch. A broker waits for one, and any other reader does not.
func (c *Controller) termForFetch(ctx context.Context, req *api.FetchRequest) (*term, error) {
	if req.Host == nil {
		return c.currentTerm()
	}
	// The broker would refuse an update from a lower epoch than it has seen.
	return c.awaitTerm(ctx, req.ControllerEpoch)
}
