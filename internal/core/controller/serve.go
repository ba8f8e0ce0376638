package controller

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/controller/rules"
)

// handle answers a request by calling one of the active controller's methods as an event.
func handle[Request, Reply any](
	ctx context.Context,
	c *Controller,
	state State,
	method func(*Active, context.Context, Request) (Reply, error),
	req Request,
) (Reply, error) {
	t, err := c.termAfterTakeOver(ctx)
	if err != nil {
		var none Reply
		return none, toStatus(err)
	}
	reply, err := submit(ctx, t, state, func(ctx context.Context) (Reply, error) {
		return method(t.active, ctx, req)
	})
	return reply, toStatus(err)
}

// toStatus tells a client whether to look elsewhere, to give up, or that its request may have landed.
func toStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrNotController):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, backend.ErrNotApplied):
		return status.Error(codes.Aborted, err.Error())
	case errors.Is(err, backend.ErrUnusable):
		return status.Error(codes.DataLoss, err.Error())
	case errors.Is(err, rules.ErrAttempted), errors.Is(err, rules.ErrTicketExpired):
		return status.Error(codes.OutOfRange, err.Error())
	default:
		return status.Error(codes.Unavailable, err.Error())
	}
}

// currentTerm returns the term, or ErrNotController if this node is not active.
func (c *Controller) currentTerm() (*term, error) {
	now, _ := c.role.Get()
	if now.term == nil {
		return nil, ErrNotController
	}
	return now.term, nil
}

// termAfterTakeOver is currentTerm, but holds a call while this node takes over,
// so that the client is served as soon as any can be.
func (c *Controller) termAfterTakeOver(ctx context.Context) (*term, error) {
	_, _ = c.role.Await(ctx, func(now role) bool { return !now.takingOver })
	return c.currentTerm()
}

const anyEpoch = 0

// awaitTerm holds a broker's call until this node is active, in an epoch or a later one. Brokers hear of an election
// before its winner has loaded, and to turn them away would add their pause before a retry to every failover.
func (c *Controller) awaitTerm(ctx context.Context, epoch int64) (*term, error) {
	now, err := c.role.Await(ctx, func(now role) bool {
		return now.term != nil && now.term.ctx.Err() == nil && now.epoch >= epoch
	})
	return now.term, err
}
