package controller

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/rpc"
)

// awaitReign holds a broker's call until this node is active. Brokers hear of an election before
// its winner has loaded, and to turn them away would add their pause before a retry to every failover.
func (c *Controller) awaitReign(ctx context.Context) (*reign, error) {
	now, err := c.role.Await(ctx, func(now role) bool { return now.reign != nil && now.reign.ctx.Err() == nil })
	return now.reign, err
}

// awaitChange waits for the metadata to change, or for a report if that channel is not nil.
func (r *reign) awaitChange(ctx context.Context, changed, reported <-chan struct{}) error {
	select {
	case <-changed:
	case <-reported:
	case <-r.ctx.Done():
		return ErrNotController
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Register implements the RPC. A broker whose last run is still live is answered once that has
// expired, or refused if it has not after a few failure timeouts.
func (c *Controller) Register(ctx context.Context, req *api.RegisterRequest) (*api.RegisterReply, error) {
	r, err := c.awaitReign(ctx)
	if err != nil {
		return nil, toStatus(err)
	}
	hold, cancel := context.WithTimeout(ctx, 5*c.opts.FailureTimeout)
	defer cancel()
	for {
		changed := c.opts.State.Changed()
		reply, err := submit(ctx, r, BrokerChange, func(ctx context.Context) (*api.RegisterReply, error) {
			return r.leader.Register(ctx, req)
		})
		if reply.GetResult().GetCode() != api.DuplicateBrokerRegistration || r.awaitChange(hold, changed, nil) != nil {
			return reply, toStatus(err)
		}
	}
}

// Heartbeat implements the RPC. A broker that wants to shut down is answered once it may.
func (c *Controller) Heartbeat(ctx context.Context, req *api.HeartbeatRequest) (*api.HeartbeatReply, error) {
	r, err := c.awaitReign(ctx)
	if err != nil {
		return nil, toStatus(err)
	}
	state := BrokerChange
	if req.WantShutdown {
		state = ControlledShutdown
	}
	for {
		var drainedAt backend.Position
		reply, err := submit(ctx, r, state, func(ctx context.Context) (*api.HeartbeatReply, error) {
			reply, err := r.leader.Heartbeat(ctx, req)
			drainedAt = r.leader.DrainedAt(req.Broker)
			return reply, err
		})
		if err != nil || !req.WantShutdown || reply.ShouldShutdown || reply.Result != nil {
			return reply, toStatus(err)
		}
		if err := r.awaitSeen(ctx, drainedAt); err != nil {
			return nil, toStatus(err)
		}
	}
}

func (r *reign) awaitSeen(ctx context.Context, at backend.Position) error {
	for {
		// A change matters too: it may fence the broker that is behind.
		changed, reported := r.c.opts.State.Changed(), r.leader.followers.next()
		if r.leader.Seen(at) {
			return nil
		}
		if err := r.awaitChange(ctx, changed, reported); err != nil {
			return err
		}
	}
}

// AlterPartitions implements the RPC.
func (c *Controller) AlterPartitions(ctx context.Context, req *api.AlterPartitionsRequest) (*api.AlterPartitionsReply, error) {
	return handle(ctx, c, IsrChange, (*Leader).AlterPartitions, req)
}

// Fetch implements the RPC. It never enters the event queue.
func (c *Controller) Fetch(req *api.FetchRequest, stream api.Controller_FetchServer) error {
	if req.ClusterId != c.opts.ClusterID {
		return status.Errorf(codes.InvalidArgument, "this is cluster %q, not %q", c.opts.ClusterID, req.ClusterId)
	}
	ctx, from := stream.Context(), req.Position.Value()
	r, err := c.reignFor(ctx, req)
	if err != nil {
		return toStatus(err)
	}
	r.leader.Report(req.Host, from)
	for {
		changed := c.opts.State.Changed()
		if u := r.leader.Update(from); len(u.Chunks) > 0 {
			return rpc.SendUpdate(stream.Send, rpc.Envelope{ClusterID: c.opts.ClusterID}, u)
		}
		if err := r.awaitChange(ctx, changed, nil); err != nil {
			return toStatus(err)
		}
	}
}

func (c *Controller) reignFor(ctx context.Context, req *api.FetchRequest) (*reign, error) {
	if req.Host == nil {
		return c.activeReign()
	}
	for {
		r, err := c.awaitReign(ctx)
		if err != nil || r.leader.Epoch() >= req.ControllerEpoch {
			return r, err
		}
		r.end(errHigherEpoch)
	}
}
