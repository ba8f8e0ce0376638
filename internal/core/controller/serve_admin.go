package controller

import (
	"context"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/rpc"
)

// NewTicket implements the RPC.
// It skips the queue and the store, since an outdated image only makes the ticket expire sooner.
func (c *Controller) NewTicket(ctx context.Context, _ *api.NewTicketRequest) (*api.Ticket, error) {
	t, err := c.termAfterTakeOver(ctx)
	if err != nil {
		return nil, toStatus(err)
	}
	return t.active.NewTicket(), nil
}

// CreateTopics implements the RPC.
func (c *Controller) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicChange, (*Active).CreateTopics, req)
}

// GrowTopics implements the RPC.
func (c *Controller) GrowTopics(ctx context.Context, req *api.GrowTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicChange, (*Active).GrowTopics, req)
}

// DeleteTopics implements the RPC.
func (c *Controller) DeleteTopics(ctx context.Context, req *api.DeleteTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicDeletion, (*Active).DeleteTopics, req)
}

// ConfigureTopics implements the RPC.
func (c *Controller) ConfigureTopics(ctx context.Context, req *api.ConfigureTopicsRequest) (*api.Results, error) {
	return handle(ctx, c, TopicChange, (*Active).ConfigureTopics, req)
}

// Reassign implements the RPC.
func (c *Controller) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	return handle(ctx, c, AlterPartitionReassignment, (*Active).Reassign, req)
}

// Unregister implements the RPC.
func (c *Controller) Unregister(ctx context.Context, req *api.UnregisterRequest) (*api.Results, error) {
	return handle(ctx, c, BrokerChange, (*Active).Unregister, req)
}

// Elect implements the RPC.
func (c *Controller) Elect(ctx context.Context, req *api.ElectRequest) (*api.ElectReply, error) {
	return handle(ctx, c, ManualLeaderBalance, (*Active).Elect, req)
}

// Read implements the RPC.
func (c *Controller) Read(req *api.ReadRequest, stream api.Controller_ReadServer) error {
	u, err := handle(stream.Context(), c, MetadataRead, (*Active).Read, req)
	if err != nil {
		return err
	}
	return rpc.SendUpdate(stream.Send, rpc.Envelope{ClusterID: c.clusterID}, u)
}
