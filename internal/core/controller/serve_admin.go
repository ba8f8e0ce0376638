package controller

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/rpc"
)

// toStatus tells a client whether to look elsewhere, to give up, or that its request may have landed.
func toStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrNotController):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, backend.ErrNotApplied):
		return status.Error(codes.Aborted, err.Error())
	case errors.Is(err, rules.ErrAttempted), errors.Is(err, rules.ErrTicketExpired):
		return status.Error(codes.OutOfRange, err.Error())
	}
	return status.Error(codes.Unavailable, err.Error())
}

func (c *Controller) activeReign() (*reign, error) {
	if now, _ := c.role.Get(); now.reign != nil {
		return now.reign, nil
	}
	return nil, ErrNotController
}

// reignAfterTakeover holds a call while this node takes over, so that its client is served as soon as any can be.
func (c *Controller) reignAfterTakeover(ctx context.Context) (*reign, error) {
	_, _ = c.role.Await(ctx, func(now role) bool { return !now.takingOver })
	return c.activeReign()
}

// handle runs one of the leader's methods as an event.
func handle[Request, Reply any](
	ctx context.Context, c *Controller, state State, method func(*Leader, context.Context, Request) (Reply, error), req Request,
) (reply Reply, err error) {
	r, err := c.reignAfterTakeover(ctx)
	if err == nil {
		reply, err = submit(ctx, r, state, func(ctx context.Context) (Reply, error) { return method(r.leader, ctx, req) })
	}
	return reply, toStatus(err)
}

// NewTicket implements the RPC.
// It skips the queue and the store: an outdated image only makes the ticket expire sooner.
func (c *Controller) NewTicket(ctx context.Context, _ *api.NewTicketRequest) (*api.Ticket, error) {
	r, err := c.reignAfterTakeover(ctx)
	if err != nil {
		return nil, toStatus(err)
	}
	return r.leader.NewTicket(), nil
}

// CreateTopics implements the RPC.
func (c *Controller) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicChange, (*Leader).CreateTopics, req)
}

// GrowTopics implements the RPC.
func (c *Controller) GrowTopics(ctx context.Context, req *api.GrowTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicChange, (*Leader).GrowTopics, req)
}

// DeleteTopics implements the RPC.
func (c *Controller) DeleteTopics(ctx context.Context, req *api.DeleteTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicDeletion, (*Leader).DeleteTopics, req)
}

// ConfigureTopics implements the RPC.
func (c *Controller) ConfigureTopics(ctx context.Context, req *api.ConfigureTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicChange, (*Leader).ConfigureTopics, req)
}

// Reassign implements the RPC.
func (c *Controller) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	return handle(ctx, c, AlterPartitionReassignment, (*Leader).Reassign, req)
}

// Unregister implements the RPC.
func (c *Controller) Unregister(ctx context.Context, req *api.UnregisterRequest) (*api.Results, error) {
	return handle(ctx, c, BrokerChange, (*Leader).Unregister, req)
}

// Elect implements the RPC.
func (c *Controller) Elect(ctx context.Context, req *api.ElectRequest) (*api.ElectReply, error) {
	return handle(ctx, c, ManualLeaderBalance, (*Leader).Elect, req)
}

// Read implements the RPC.
func (c *Controller) Read(req *api.ReadRequest, stream api.Controller_ReadServer) error {
	u, err := handle(stream.Context(), c, MetadataRead, (*Leader).Read, req)
	if err != nil {
		return err
	}
	return rpc.SendUpdate(stream.Send, rpc.Envelope{ClusterID: c.opts.ClusterID}, u)
}
