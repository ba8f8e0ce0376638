package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/internal/core/api"
)

// ErrUnknownOutcome marks a failed change that may have landed. Any other failed change did not.
var ErrUnknownOutcome = errors.New("the change may or may not have been made")

const retryPause = 20 * time.Millisecond

// An attempt is one try at a call. Retry says that an earlier try may have landed.
type attempt[Reply any] func(ctx context.Context, controller api.ControllerClient, retry bool) (Reply, error)

// read makes a call that writes nothing, until a controller answers it or ctx ends.
func read[Reply any](ctx context.Context, c *Client, try attempt[Reply]) (Reply, error) {
	return repeat(ctx, &call{client: c}, try)
}

// change makes a call that writes, until a controller answers it or ctx ends.
func change[Reply any](ctx context.Context, c *Client, try attempt[Reply]) (Reply, error) {
	this := &call{client: c, once: c.Once}
	reply, err := repeat(ctx, this, try)
	if err != nil && this.mayHaveLanded {
		return reply, fmt.Errorf("%w; %w", err, ErrUnknownOutcome)
	}
	return reply, err
}

// A call is what the client remembers between the attempts at one request.
type call struct {
	client *Client
	// once forbids another attempt after one that may have landed.
	once bool

	mayHaveLanded bool
	// lastLoss is why the last attempt that may have landed has failed.
	lastLoss error
	// secondTryEpoch is the epoch of the announced controller that has been given a second try.
	secondTryEpoch int64
}

// repeat makes attempts, each with the controller that then seems active, until one succeeds or may not be repeated.
func repeat[Reply any](ctx context.Context, call *call, try attempt[Reply]) (Reply, error) {
	c := call.client
	var none Reply
	for {
		active, err := c.choose(ctx)
		if err != nil {
			return none, call.explain(err)
		}

		attemptCtx, stop := c.untilSuperseded(ctx, active.Epoch)
		reply, err := try(attemptCtx, api.NewControllerClient(c.conns[active.ID]), call.mayHaveLanded)
		stop()
		if err == nil {
			return reply, nil
		}
		if final := call.failed(active, status.Convert(err)); final != nil {
			return none, final
		}

		pause, cancel := context.WithTimeout(ctx, retryPause)
		c.awaitAnnouncement(pause, active.Epoch)
		cancel()
		if ctx.Err() != nil {
			return none, fmt.Errorf("%w: controller %d did not answer, so it may be busy or have lost its quorum",
				context.Cause(ctx), active.ID)
		}
	}
}

// explain adds to the lack of a controller what the last one has said, which may be the cause.
func (call *call) explain(noController error) error {
	if call.lastLoss == nil {
		return noController
	}
	return fmt.Errorf("%w; before that, %w", noController, call.lastLoss)
}

// failed notes that an attempt has failed. It returns the call's error, or nil if another attempt should follow.
func (call *call) failed(tried Controller, failure *status.Status) error {
	err := fmt.Errorf("controller %d: %s", tried.ID, failure.Message())
	switch failure.Code() {
	case codes.FailedPrecondition:
		call.notActive(tried)
	case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded:
		call.mayHaveLanded = true
		call.lastLoss = err
		call.client.forget(tried)
	case codes.DataLoss:
		// The store needs mending, as when it is full. Another attempt would only stop the next controller.
		call.mayHaveLanded = true
		call.client.forget(tried)
		return err
	case codes.OutOfRange:
		return ticketRefusal{err}
	default:
		return err
	}

	if call.once && call.mayHaveLanded {
		return err
	}
	return nil
}

// notActive deals with a node that has answered that it is not the active controller.
func (call *call) notActive(tried Controller) {
	// A broker may hear of an election before its winner does, so an announced controller gets a second try.
	announced, _ := call.client.announcedEpoch.Get()
	if tried.Epoch == announced && call.secondTryEpoch != announced {
		call.secondTryEpoch = announced
		return
	}
	call.client.forget(tried)
}
