package nats

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
)

// An inbox hears every reply to one request at a time, where the client's own Request hears only the first.
// It is used again, since a new subscription costs more than a request.
type inbox struct {
	replies  *nats.Subscription
	prefix   string
	requests int
}

// send returns an inbox that the caller must release.
func (c *conn) send(request *nats.Msg) (*inbox, error) {
	in, err := c.takeInbox()
	if err != nil {
		return nil, err
	}
	in.requests++
	request.Reply = in.subject()
	return in, c.client.PublishMsg(request)
}

func (c *conn) takeInbox() (*inbox, error) {
	select {
	case in := <-c.idleInboxes:
		return in, nil
	default:
		prefix := c.client.NewInbox()
		replies, err := c.client.SubscribeSync(prefix + ".*")
		return &inbox{replies: replies, prefix: prefix}, err
	}
}

func (c *conn) release(in *inbox) {
	select {
	case c.idleInboxes <- in:
	default:
		_ = in.replies.Unsubscribe()
	}
}

func (in *inbox) subject() string { return fmt.Sprint(in.prefix, ".", in.requests) }

// next passes over late replies to earlier requests.
func (in *inbox) next(ctx context.Context) (*nats.Msg, error) {
	for {
		reply, err := in.replies.NextMsgWithContext(ctx)
		if err != nil || reply.Subject == in.subject() {
			return reply, err
		}
	}
}

// arrived returns a reply that is there already, or nil.
func (in *inbox) arrived() *nats.Msg {
	for {
		reply, err := in.replies.NextMsg(0)
		if err != nil || reply.Subject == in.subject() {
			return reply
		}
	}
}
