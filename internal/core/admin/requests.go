package admin

import (
	"context"
	"iter"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
)

// CreateTopics creates topics. It gives an id to each that has none, so that a retry is known as one.
func (c *Client) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	for _, t := range req.Topics {
		if t.Id == nil {
			id := metadata.NewTopicID()
			t.Id = id[:]
		}
	}
	return changeOnce(ctx, c, &req.Ticket, req, api.ControllerClient.CreateTopics)
}

// GrowTopics adds partitions.
func (c *Client) GrowTopics(ctx context.Context, req *api.GrowTopicsRequest) (*api.Results, error) {
	return changeOnce(ctx, c, &req.Ticket, req, api.ControllerClient.GrowTopics)
}

// DeleteTopics deletes topics by id, so that a retry spares a new topic of the same name.
func (c *Client) DeleteTopics(ctx context.Context, ids ...metadata.TopicID) (*api.Results, error) {
	raw := make([][]byte, len(ids))
	for i := range ids {
		raw[i] = ids[i][:]
	}
	return change(ctx, c, func(ctx context.Context, to api.ControllerClient, retry bool) (*api.Results, error) {
		return to.DeleteTopics(ctx, &api.DeleteTopicsRequest{Ids: raw, Retry: retry})
	})
}

// ConfigureTopics changes topics' configs.
func (c *Client) ConfigureTopics(ctx context.Context, req *api.ConfigureTopicsRequest) (*api.Results, error) {
	return changeOnce(ctx, c, &req.Ticket, req, api.ControllerClient.ConfigureTopics)
}

// Reassign starts or cancels moves.
func (c *Client) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	return changeOnce(ctx, c, &req.Ticket, req, api.ControllerClient.Reassign)
}

// Unregister makes the cluster forget a broker. One that is running registers again.
func (c *Client) Unregister(ctx context.Context, broker int32) (*api.Results, error) {
	req := &api.UnregisterRequest{Broker: broker}
	return changeOnce(ctx, c, &req.Ticket, req, api.ControllerClient.Unregister)
}

// Elect holds elections.
func (c *Client) Elect(ctx context.Context, req *api.ElectRequest) (*api.ElectReply, error) {
	return changeOnce(ctx, c, &req.Ticket, req, api.ControllerClient.Elect)
}

// Read returns the brokers and some or all topics, with every change acknowledged before the call.
func (c *Client) Read(ctx context.Context, req *api.ReadRequest) (*metadata.Image, backend.Position, error) {
	u, err := c.receive(ctx, func(ctx context.Context, to api.ControllerClient) (api.Controller_ReadClient, error) {
		return to.Read(ctx, req)
	})
	if err != nil {
		return nil, backend.Position{}, err
	}
	img, err := metadata.ReadSnapshot(u.Bytes())
	if err != nil {
		return nil, backend.Position{}, err
	}
	return img, u.Chunks[0].At, nil
}

// Follow yields each update after a position as it commits, across failovers, until ctx ends or
// it has yielded an error. An update is a snapshot when the controller cannot continue from there.
func (c *Client) Follow(ctx context.Context, from backend.Position) iter.Seq2[metadata.Update, error] {
	return func(yield func(metadata.Update, error) bool) {
		for {
			req := &api.FetchRequest{ClusterId: c.clusterID, Position: api.NewPosition(from)}
			u, err := c.receive(ctx, func(ctx context.Context, to api.ControllerClient) (api.Controller_FetchClient, error) {
				return to.Fetch(ctx, req)
			})
			if ctx.Err() != nil {
				return
			}
			more := yield(u, err)
			if !more || err != nil {
				return
			}
			if n := len(u.Chunks); n > 0 {
				from = u.Chunks[n-1].At
			}
		}
	}
}

// A streamOpener starts a call whose reply is the frames of one update.
type streamOpener func(context.Context, api.ControllerClient) (grpc.ServerStreamingClient[api.Frame], error)

func (c *Client) receive(ctx context.Context, open streamOpener) (metadata.Update, error) {
	return read(ctx, c, func(ctx context.Context, to api.ControllerClient, _ bool) (metadata.Update, error) {
		stream, err := open(ctx, to)
		if err != nil {
			return metadata.Update{}, err
		}
		return rpc.ReceiveUpdate(stream.Recv, rpc.Envelope{ClusterID: c.clusterID})
	})
}
