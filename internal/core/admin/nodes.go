package admin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/wait"
)

// How long a paused node can hold up one look for the controller: at most, and once one is found.
const (
	surveyTimeout = time.Second
	rivalTimeout  = 50 * time.Millisecond
)

// Controller says which node is active, in which epoch.
type Controller struct {
	ID    int32 `json:"id"`
	Epoch int64 `json:"epoch"`
}

// Controller waits until a controller is active. Its error says why none is.
func (c *Client) Controller(ctx context.Context) (active Controller, err error) {
	pause, longest := retryPause, watchInterval
	if c.Timed {
		longest = retryPause
	}
	if announced, _ := c.announced.Get(); announced > 0 { // then the next will be too, and polling would only load the controllers
		pause = watchInterval
	}
	err = wait.Poll(ctx, pause, longest, func() (err error) {
		active, err = c.survey(ctx, 0)
		return err
	})
	if err == nil {
		c.last.Store(&active)
	}
	return active, err
}

// survey asks all controllers at once, and returns the latest that is active in at least an epoch.
func (c *Client) survey(ctx context.Context, epoch int64) (Controller, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	type answer struct {
		reply *api.StatusReply
		err   error
	}
	answers := make(chan answer, len(c.controllers))
	for _, id := range c.controllers {
		wg.Go(func() {
			reply, err := c.Status(ctx, id, &api.StatusRequest{})
			answers <- answer{reply, err}
		})
	}

	var standing []*api.StatusReply
	var failure error
	var latest *Controller
	for range c.controllers {
		switch a := <-answers; {
		case a.err != nil:
			failure = a.err
		case a.reply.Controller.GetActive() && a.reply.Controller.Epoch >= epoch:
			latest, epoch = &Controller{ID: a.reply.Node, Epoch: a.reply.Controller.Epoch}, a.reply.Controller.Epoch
			// One that is cut off from its store does not know that it is deposed, so the others get a moment.
			defer time.AfterFunc(rivalTimeout, cancel).Stop()
		default:
			standing = append(standing, a.reply)
		}
	}
	if latest != nil {
		return *latest, nil
	}
	return Controller{}, fmt.Errorf("no active controller: %w", whyNoController(len(c.controllers), standing, failure))
}

func whyNoController(total int, standing []*api.StatusReply, failure error) error {
	for _, s := range standing {
		if s.Controller.GetTakingOver() {
			return fmt.Errorf("node %d is still taking over", s.Node)
		}
	}
	if len(standing) == 0 {
		return fmt.Errorf("none of the %d controllers answers, so there is no quorum (%w)", total, failure)
	}
	why := fmt.Sprintf("%d of %d controllers answer, but none has been elected; the store needs a quorum, a majority of its members", len(standing), total)
	for _, s := range standing {
		if last := s.Controller.GetLastError(); last != "" {
			return fmt.Errorf("%s (node %d: %s)", why, s.Node, last)
		}
	}
	return errors.New(why)
}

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

// Snapshot returns one node's own image, as its broker or its controller has it.
func (c *Client) Snapshot(ctx context.Context, id int32, broker bool) (metadata.Update, error) {
	node, err := c.node(id)
	if err != nil {
		return metadata.Update{}, err
	}
	stream, err := node.Image(ctx, &api.ImageRequest{Broker: broker})
	if err != nil {
		return metadata.Update{}, err
	}
	return rpc.ReceiveUpdate(stream.Recv, rpc.Envelope{ClusterID: c.clusterID})
}

// Freeze makes a bench's controller pause itself between its next decision and its commit.
func (c *Client) Freeze(ctx context.Context, id int32) error {
	node, err := c.node(id)
	if err == nil {
		_, err = node.Freeze(ctx, &api.FreezeRequest{})
	}
	return err
}

// Hurry tells a bench's controller whether it is only being set up.
func (c *Client) Hurry(ctx context.Context, id int32, on bool) error {
	node, err := c.node(id)
	if err == nil {
		_, err = node.Hurry(ctx, &api.HurryRequest{On: on})
	}
	return err
}
