// Package admin is the client of a cluster's controllers. It finds the active one, and rides out failovers.
package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// ErrUnknownOutcome marks a failed change that may have landed. Any other failed change did not.
var ErrUnknownOutcome = errors.New("the change may or may not have been made")

const (
	retryPause = 20 * time.Millisecond
	// watchInterval is how often a call that is still waiting looks for a newer controller.
	watchInterval = 250 * time.Millisecond
)

// A Client talks to the nodes of one cluster. It is safe for concurrent use.
type Client struct {
	// Once stops a change from being sent again after an unknown outcome. Set it before use.
	Once bool
	// Timed leaves out what would add to a measured time: the search for a controller keeps its first pace, and
	// changes take no ticket. It is for a client whose changes nobody else's can collide with. Set it before use.
	Timed bool

	clusterID   string
	controllers []int32
	conns       map[int32]*grpc.ClientConn
	last        atomic.Pointer[Controller]
	announced   wait.Value[int64] // an epoch
}

// New returns a client, which connects when it is first used.
func New(d *spec.Cluster) (*Client, error) {
	tlsConfig, err := d.TLS.Config()
	if err != nil {
		return nil, err
	}
	c := &Client{clusterID: d.ID, conns: map[int32]*grpc.ClientConn{}}
	var options []grpc.DialOption
	if d.Dial != nil {
		options = append(options, grpc.WithContextDialer(d.Dial))
	}
	for _, n := range d.Nodes {
		if n.Addr() == "" {
			continue
		}
		conn, err := rpc.Dial(n.Addr(), tlsConfig, options...)
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("node %d: %w", n.ID, err)
		}
		if c.conns[n.ID] = conn; n.Has(spec.RoleController) {
			c.controllers = append(c.controllers, n.ID)
		}
	}
	if len(c.controllers) == 0 {
		c.Close()
		return nil, errors.New("no controller has an address")
	}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() {
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}

// An attempt is one try at a call. Retry says that an earlier one may have landed.
type attempt[Reply any] func(ctx context.Context, controller api.ControllerClient, retry bool) (Reply, error)

// change makes a call that writes, until a controller answers it or ctx ends.
func change[Reply any](ctx context.Context, c *Client, try attempt[Reply]) (Reply, error) {
	reply, unknown, err := call(ctx, c, !c.Once, try)
	if err != nil && unknown {
		err = fmt.Errorf("%w; %w", err, ErrUnknownOutcome)
	}
	return reply, err
}

// Announce tells the client of a new controller. Calls turn to it at once, where they would have had to find it.
func (c *Client) Announce(active Controller) {
	if c.conns[active.ID] != nil {
		c.last.Store(&active)
		c.announced.Set(active.Epoch)
	}
}

func call[Reply any](ctx context.Context, c *Client, repeat bool, try attempt[Reply]) (reply Reply, unknown bool, err error) {
	for early := int64(0); ; {
		active, err := c.choose(ctx)
		if err != nil {
			return reply, unknown, err
		}
		attemptCtx, stop := c.untilSuperseded(ctx, active.Epoch)
		reply, err = try(attemptCtx, api.NewControllerClient(c.conns[active.ID]), unknown)
		stop()
		if err == nil {
			return reply, unknown, nil
		}

		failure := status.Convert(err)
		err = fmt.Errorf("controller %d: %s", active.ID, failure.Message())
		switch failure.Code() {
		case codes.FailedPrecondition:
		case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded:
			unknown = true
		case codes.OutOfRange:
			return reply, unknown, ticketRefusal{err}
		default:
			return reply, unknown, err
		}
		// A broker may hear of an election before its winner does, who therefore gets a second try.
		if announced, _ := c.announced.Get(); failure.Code() == codes.FailedPrecondition && announced == active.Epoch && early != announced {
			early = announced
		} else if last := c.last.Load(); last != nil && last.Epoch <= active.Epoch {
			c.last.CompareAndSwap(last, nil)
		}
		if unknown && !repeat {
			return reply, unknown, err
		}
		if c.awaitNews(ctx, active.Epoch, retryPause); ctx.Err() != nil {
			return reply, unknown, fmt.Errorf("%w: controller %d did not answer, so it may be busy or have lost its quorum", context.Cause(ctx), active.ID)
		}
	}
}

// choose returns the controller that was last known, or else looks for one until one is announced.
func (c *Client) choose(ctx context.Context) (Controller, error) {
	for {
		known, _ := c.announced.Get()
		if last := c.last.Load(); last != nil {
			return *last, nil
		}
		looking, stop := during(ctx, func(ctx context.Context) { c.awaitNews(ctx, known, math.MaxInt64) })
		found, err := c.Controller(looking)
		if stop(); err == nil || ctx.Err() != nil {
			return found, err
		}
	}
}

// awaitNews waits for the announcement of a later epoch, but only so long.
func (c *Client) awaitNews(ctx context.Context, epoch int64, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, _ = c.announced.Await(ctx, func(announced int64) bool { return announced > epoch })
}

// untilSuperseded returns a context that ends when a higher epoch is seen. A deadline would not
// do: a paused controller never answers, and a sound one may take minutes over a large request.
func (c *Client) untilSuperseded(ctx context.Context, epoch int64) (context.Context, func()) {
	return during(ctx, func(ctx context.Context) { c.awaitNews(ctx, epoch, math.MaxInt64) }, func(ctx context.Context) {
		for wait.For(ctx, watchInterval) {
			if active, err := c.survey(ctx, epoch+1); err == nil && active.Epoch > epoch {
				return
			}
		}
	})
}

// during returns a context that ends when one of the watchers returns, and a function that ends it and waits for them.
func during(ctx context.Context, watchers ...func(context.Context)) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	for _, watch := range watchers {
		wg.Go(func() { watch(ctx); cancel() })
	}
	return ctx, func() { cancel(); wg.Wait() }
}
