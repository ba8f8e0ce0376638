package wire

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/wait"
)

// RetryPause is Kafka's own controller.quorum.retry.backoff.ms. News of a leader cuts the pause short.
const RetryPause = 20 * time.Millisecond

// requestTimeout is Kafka's own controller.quorum.request.timeout.ms.
const requestTimeout = 2 * time.Second

// A Client is one goroutine's connections to the voters of a Quorum.
type Client struct {
	*Quorum
	conns map[int32]*Conn
}

// Client returns a client that connects when it first needs to.
func (q *Quorum) Client() *Client { return &Client{Quorum: q, conns: map[int32]*Conn{}} }

// Close closes the connections.
func (c *Client) Close() {
	for id := range c.conns {
		c.disconnect(id)
	}
}

func (c *Client) connect(ctx context.Context, voter int32) (*Conn, error) {
	if conn := c.conns[voter]; conn != nil {
		return conn, nil
	}
	addr, ok := c.voters[voter]
	if !ok {
		return nil, kerr.LeaderNotAvailable
	}
	socket, err := c.Dial(ctx, addr)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	conn, err := NewConn(ctx, socket)
	if err != nil {
		return nil, err
	}
	c.conns[voter] = conn
	return conn, nil
}

func (c *Client) disconnect(voter int32) {
	c.conns[voter].Close()
	delete(c.conns, voter)
}

// withConn calls f with a connection to a voter. It drops the connection if f fails, or if ctx may have closed it.
func (c *Client) withConn(ctx context.Context, voter int32, f func(*Conn) error) error {
	conn, err := c.connect(ctx, voter)
	if err != nil {
		return err
	}
	err = f(conn)
	if err != nil || ctx.Err() != nil {
		c.disconnect(voter)
	}
	return err
}

// Send sends req to one voter. R is the type of its reply.
func Send[R kmsg.Response](ctx context.Context, c *Client, voter int32, req kmsg.Request) (R, error) {
	var reply kmsg.Response
	err := c.withConn(ctx, voter, func(conn *Conn) (err error) {
		reply, err = conn.Request(ctx, req)
		return err
	})
	if err != nil {
		var none R
		return none, fmt.Errorf("send %s to controller %d: %w", kmsg.NameForKey(req.Key()), voter, err)
	}
	return reply.(R), nil
}

// Exchange sends one of the protocol's own requests, and learns of any leader that the reply names.
// If the reply has an error code, it returns both the reply and that error.
func (c *Client) Exchange(ctx context.Context, req kraft.Request) (kraft.Reply, error) {
	var reply kraft.Reply
	err := c.withConn(ctx, req.To, func(conn *Conn) (err error) {
		reply, _, err = conn.Exchange(ctx, req, Envelope{MaxBytes: MaxFetch})
		return err
	})
	if err != nil {
		return kraft.Reply{}, fmt.Errorf("send %s to controller %d: %w", req.Kind, req.To, err)
	}
	if reply.Epoch > 0 {
		c.Learn(Leader{ID: reply.Leader, Epoch: reply.Epoch})
	}
	return reply, kerr.ErrorForCode(int16(reply.Code))
}

// RetryOnLeader calls try with the leader until it succeeds, or fails with an error that is not [Transient].
func (c *Client) RetryOnLeader(ctx context.Context, try func(context.Context, Leader) error) error {
	for {
		err := c.tryLeader(ctx, try)
		if !Transient(err) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w (last: %w)", context.Cause(ctx), err)
		}
	}
}

// tryLeader calls try once. After a transient failure it asks the voters who leads, and pauses unless there is news.
func (c *Client) tryLeader(ctx context.Context, try func(context.Context, Leader) error) error {
	leader := c.Leader()
	ctx, cancel := c.whileLeading(ctx, leader)
	defer cancel()

	stopLooking := c.lookForSuccessor(ctx, leader)
	err := try(ctx, leader)
	stopLooking()

	if Transient(err) {
		c.FindLeader(ctx, Nobody)
		wait.For(ctx, RetryPause)
	}
	return err
}

// lookForSuccessor waits for the leader timeout in the background, and then keeps asking the other voters who leads.
func (q *Quorum) lookForSuccessor(ctx context.Context, leader Leader) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		c := q.Client()
		defer c.Close()
		pause := q.leaderTimeout
		for wait.For(ctx, pause) {
			c.FindLeader(ctx, leader.ID)
			pause = RetryPause
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// FindLeader asks the voters, other than except, who leads. It stops at the first news, and ignores voters that fail.
func (c *Client) FindLeader(ctx context.Context, except int32) {
	if c.LeaderSource != nil {
		c.Learn(c.LeaderSource(ctx))
		return
	}
	before := c.Leader()
	for id := range c.voters {
		if c.Leader() != before {
			return
		}
		if id != except {
			c.askWhoLeads(ctx, id)
		}
	}
}

// askWhoLeads sends a fetch of epoch 0, which a voter refuses at once with a reply that names the leader.
func (c *Client) askWhoLeads(ctx context.Context, voter int32) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, _ = c.Exchange(ctx, kraft.Request{Kind: kraft.Fetch, From: Nobody, To: voter})
}

// Ask sends a request to the leader until it is answered, or refused for good. code finds the error code in a reply.
func Ask[R kmsg.Response](ctx context.Context, c *Client, req kmsg.Request, code func(R) int16) error {
	return c.RetryOnLeader(ctx, func(ctx context.Context, leader Leader) error {
		reply, err := Send[R](ctx, c, leader.ID, req)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(code(reply))
	})
}

// AllocateProducerIDs asks for a block of producer ids in a broker's name, and returns the first id after the block.
func AllocateProducerIDs(ctx context.Context, c *Client, broker int32, epoch int64) (int64, error) {
	var next int64
	req := &kmsg.AllocateProducerIDsRequest{BrokerID: broker, BrokerEpoch: epoch}
	err := Ask(ctx, c, req, func(reply *kmsg.AllocateProducerIDsResponse) int16 {
		next = reply.ProducerIDStart + int64(reply.ProducerIDLen)
		return reply.ErrorCode
	})
	return next, err
}
