package admin

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
)

func (c *Client) node(id int32) (api.NodeClient, error) {
	conn := c.conns[id]
	if conn == nil {
		return nil, fmt.Errorf("node %d has no known address", id)
	}
	return api.NewNodeClient(conn), nil
}

// Status asks one node about itself.
func (c *Client) Status(ctx context.Context, id int32, req *api.StatusRequest) (*api.StatusReply, error) {
	node, err := c.node(id)
	if err != nil {
		return nil, err
	}
	reply, err := node.Status(ctx, req)
	switch {
	case err != nil:
		return nil, fmt.Errorf("node %d: %s", id, status.Convert(err).Message())
	case reply.ClusterId != c.clusterID || reply.Node != id:
		return nil, fmt.Errorf("node %d: its address is taken by node %d of cluster %q", id, reply.Node, reply.ClusterId)
	}
	return reply, nil
}

// Statuses asks several nodes at once. Those that do not answer before ctx ends are left out.
func (c *Client) Statuses(ctx context.Context, ids []int32, req *api.StatusRequest) map[int32]*api.StatusReply {
	replies := map[int32]*api.StatusReply{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, id := range ids {
		wg.Go(func() {
			if reply, err := c.Status(ctx, id, req); err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies[id] = reply
			}
		})
	}
	wg.Wait()
	return replies
}

// ControllerSnapshot returns one controller's own image.
func (c *Client) ControllerSnapshot(ctx context.Context, id int32) (metadata.Update, error) {
	node, err := c.node(id)
	if err != nil {
		return metadata.Update{}, err
	}
	stream, err := node.Image(ctx, &api.ImageRequest{})
	if err != nil {
		return metadata.Update{}, err
	}
	return rpc.ReceiveUpdate(stream.Recv, rpc.Envelope{ClusterID: c.clusterID})
}

// Freeze makes a controller that kctl has started pause itself between its next decision and its commit.
func (c *Client) Freeze(ctx context.Context, id int32) error {
	node, err := c.node(id)
	if err != nil {
		return err
	}
	_, err = node.Freeze(ctx, &api.FreezeRequest{})
	return err
}

// ForgetHandovers has a bench's controller campaign as if it had never handed over.
func (c *Client) ForgetHandovers(ctx context.Context, id int32) error {
	node, err := c.node(id)
	if err != nil {
		return err
	}
	_, err = node.ForgetHandovers(ctx, &api.ForgetHandoversRequest{})
	return err
}

// Hurry tells a bench's controller that it is only being set up, so that it may batch its writes.
func (c *Client) Hurry(ctx context.Context, id int32) error {
	return c.sendHurry(ctx, id, &api.HurryRequest{On: true})
}

// StopHurrying tells a bench's controller to write as its mode says again.
func (c *Client) StopHurrying(ctx context.Context, id int32) error {
	return c.sendHurry(ctx, id, &api.HurryRequest{On: false})
}

func (c *Client) sendHurry(ctx context.Context, id int32, request *api.HurryRequest) error {
	node, err := c.node(id)
	if err != nil {
		return err
	}
	_, err = node.Hurry(ctx, request)
	return err
}
