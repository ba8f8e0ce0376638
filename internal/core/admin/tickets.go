package admin

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/internal/core/api"
)

// A ticketRefusal says that a controller did nothing, because the ticket did not rule out a second effect.
type ticketRefusal struct{ error }

// A method is one of the controller's calls.
type method[Request, Reply any] func(api.ControllerClient, context.Context, Request, ...grpc.CallOption) (Reply, error)

// changeOnce makes a change that takes effect at most once, however often it is sent.
// It puts a ticket into ticketField, which must be a field of req.
func changeOnce[Request, Reply any](
	ctx context.Context, c *Client, ticketField **api.Ticket, req Request, send method[Request, Reply],
) (Reply, error) {
	for {
		ticket, err := c.newTicket(ctx)
		if err != nil {
			var none Reply
			return none, err
		}
		*ticketField = ticket

		reply, err := change(ctx, c, func(ctx context.Context, to api.ControllerClient, retry bool) (Reply, error) {
			ticket.Retry = retry
			return send(to, ctx, req)
		})
		// A ticket can expire in a long queue. If no attempt can have landed, it is safe to take another.
		_, refused := errors.AsType[ticketRefusal](err)
		if !refused || errors.Is(err, ErrUnknownOutcome) {
			return reply, err
		}
	}
}

func (c *Client) newTicket(ctx context.Context) (*api.Ticket, error) {
	if c.Timed {
		return &api.Ticket{}, nil
	}
	return read(ctx, c, func(ctx context.Context, to api.ControllerClient, _ bool) (*api.Ticket, error) {
		return to.NewTicket(ctx, &api.NewTicketRequest{})
	})
}
