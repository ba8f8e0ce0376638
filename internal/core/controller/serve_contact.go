package controller

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/wait"
)

// Ping implements the RPC. A broker pings again as soon as it is answered, so holding the answer paces the pings.
func (c *Controller) Ping(ctx context.Context, req *api.PingRequest) (*api.PingReply, error) {
	if err := c.checkClusterID(req.ClusterId); err != nil {
		return nil, err
	}
	pinged := c.contacts.note(req.Incarnation)

	if t, err := c.currentTerm(); err == nil && req.ControllerEpoch > t.store.Epoch() {
		return t.answerHigherEpoch(ctx)
	}

	if !wait.For(ctx, c.opts.FailureTimeout/checksPerTimeout) {
		c.contacts.hungUp(req.Incarnation, pinged)
		return nil, toStatus(ctx.Err())
	}
	now, _ := c.role.Get()
	if !now.leads() {
		return &api.PingReply{}, nil
	}
	return &api.PingReply{Epoch: now.epoch}, nil
}

// answerHigherEpoch asks the store about a broker that has seen a higher epoch. Usually this term is over, and the
// question ends it. But if the store confirms the term, it has lost epochs, and no resignation would mend that.
func (t *term) answerHigherEpoch(ctx context.Context) (*api.PingReply, error) {
	_, err := submit(ctx, t, ControllerChange, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, t.active.Confirm(ctx)
	})
	if err != nil {
		return nil, toStatus(err)
	}
	return &api.PingReply{Epoch: t.store.Epoch(), StoreWentBack: true}, nil
}

// Reach implements the RPC.
func (c *Controller) Reach(_ context.Context, req *api.ReachRequest) (*api.ReachReply, error) {
	if err := c.checkClusterID(req.ClusterId); err != nil {
		return nil, err
	}
	now, _ := c.role.Get()
	return &api.ReachReply{
		Incarnations: slices.Collect(maps.Keys(c.contacts.reach())),
		Campaigning:  now.campaigning,
		Leads:        now.leads(),
	}, nil
}

func (c *Controller) checkClusterID(theirs string) error {
	if theirs != c.clusterID {
		return status.Errorf(codes.InvalidArgument, "this is cluster %q, not %q", c.clusterID, theirs)
	}
	return nil
}
