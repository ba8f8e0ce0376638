package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// An inbox hears every reply to one request at a time, where the client's own Request hears only the first.
// It is used again, since a new subscription costs more than a request.
type inbox struct {
	conn    *conn
	replies *nats.Subscription
	prefix  string
	sent    int
	// awaited has a subject for each copy of the request. Replies on any other are late ones to an earlier request.
	awaited []string
}

// takeInbox returns one that the caller must release.
func (c *conn) takeInbox() (*inbox, error) {
	select {
	case in := <-c.idleInboxes:
		return in, nil
	default:
		prefix := c.client.NewInbox()
		replies, err := c.client.SubscribeSync(prefix + ".*")
		return &inbox{conn: c, replies: replies, prefix: prefix}, err
	}
}

func (in *inbox) release() {
	in.awaited = nil
	select {
	case in.conn.idleInboxes <- in:
	default:
		_ = in.replies.Unsubscribe()
	}
}

// ask returns the first reply.
func (in *inbox) ask(ctx context.Context, request *nats.Msg) (*nats.Msg, error) {
	in.sent++
	request.Reply = fmt.Sprint(in.prefix, ".", in.sent)
	in.awaited = append(in.awaited, request.Reply)
	if err := in.conn.client.PublishMsg(request); err != nil {
		return nil, err
	}
	return in.next(ctx)
}

// askAnyReplica sends more copies of a request until one is answered, and then listens to that answer alone.
// Each copy goes to a random replica, and a server takes a minute to learn that one is out of reach.
func (in *inbox) askAnyReplica(ctx context.Context, request *nats.Msg, resendAfter time.Duration) (*nats.Msg, error) {
	for ; ; resendAfter *= 2 {
		waiting, cancel := context.WithTimeout(ctx, resendAfter)
		reply, err := in.ask(waiting, request)
		cancel()
		if err == nil {
			in.awaited = []string{reply.Subject}
		}
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return reply, err
		}
	}
}

func (in *inbox) next(ctx context.Context) (*nats.Msg, error) {
	for {
		reply, err := in.replies.NextMsgWithContext(ctx)
		if err != nil || slices.Contains(in.awaited, reply.Subject) {
			return reply, err
		}
	}
}

// secondOpinion returns another leader's reply to a write, or nil if only one has answered.
// The real one has answered by the time that it has stored a later message.
func (in *inbox) secondOpinion(ctx context.Context) (*nats.Msg, error) {
	if err := in.conn.writeScratch(ctx); err != nil {
		return nil, err
	}
	for {
		reply, _ := in.replies.NextMsg(0) // It fails once none is left.
		if reply == nil || slices.Contains(in.awaited, reply.Subject) {
			return reply, nil
		}
	}
}
