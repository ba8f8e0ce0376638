package wire

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/wait"
)

// Nobody is the node id that stands for no node.
const Nobody = kraft.Nobody

// RetryPause is Kafka's own controller.quorum.retry.backoff.ms. News of a leader cuts it short.
const RetryPause = 20 * time.Millisecond

// requestTimeout is Kafka's own controller.quorum.request.timeout.ms.
const requestTimeout = 2 * time.Second

// A Leader is a voter and the epoch in which it leads.
type Leader struct{ ID, Epoch int32 }

// A Quorum is what one process knows of the voters. It is safe for concurrent use.
type Quorum struct {
	voters  map[int32]string
	silence time.Duration
	// Oracle, if set, is asked who leads instead of the voters. Set it before any use.
	Oracle func(context.Context) Leader
	// Dial may be replaced before any use.
	Dial host.Dialer

	mu      sync.Mutex
	leader  Leader
	term    context.Context // ends when a later leader is known
	endTerm context.CancelFunc
}

// NewQuorum takes each voter's address by its id, and how long a leader may be silent before another is looked for.
func NewQuorum(voters map[int32]string, silence time.Duration) *Quorum {
	q := &Quorum{voters: voters, silence: silence, Dial: host.Dial, leader: Leader{ID: Nobody}}
	q.term, q.endTerm = context.WithCancel(context.Background())
	return q
}

// Leader returns the latest leader that is known, which may be dead or Nobody.
func (q *Quorum) Leader() Leader {
	leader, _ := q.current()
	return leader
}

func (q *Quorum) current() (Leader, context.Context) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.leader, q.term
}

// Learn takes note of a leader. If it is news, every request and pause under way is abandoned.
func (q *Quorum) Learn(l Leader) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.ID != Nobody && l.Epoch > q.leader.Epoch {
		q.endTerm()
		q.leader = l
		q.term, q.endTerm = context.WithCancel(context.Background())
	}
}

// during returns a context that ends with the leader's term, or already has.
func (q *Quorum) during(ctx context.Context, l Leader) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	latest, term := q.current()
	if latest != l {
		cancel()
	}
	stop := context.AfterFunc(term, cancel)
	return ctx, func() { stop(); cancel() }
}

// A Client is one goroutine's connections to the voters.
type Client struct {
	*Quorum
	conns map[int32]*Conn
}

// Client returns a client that connects when it first needs to.
func (q *Quorum) Client() *Client { return &Client{Quorum: q, conns: map[int32]*Conn{}} }

// Close closes the connections.
func (c *Client) Close() {
	for id := range c.conns {
		c.drop(id)
	}
}

func (c *Client) drop(id int32) {
	c.conns[id].Close()
	delete(c.conns, id)
}

// Send sends req to one voter. R is the type of its reply.
func Send[R kmsg.Response](ctx context.Context, c *Client, voter int32, req kmsg.Request) (R, error) {
	var reply kmsg.Response
	err := c.use(ctx, voter, func(conn *Conn) (err error) {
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
func (c *Client) Exchange(ctx context.Context, req kraft.Request) (reply kraft.Reply, err error) {
	err = c.use(ctx, req.To, func(conn *Conn) error {
		reply, _, err = conn.Exchange(ctx, req, Envelope{MaxBytes: MaxFetch})
		return err
	})
	if err != nil {
		return reply, fmt.Errorf("send %s to controller %d: %w", req.Kind, req.To, err)
	}
	if reply.Epoch > 0 {
		c.Learn(Leader{reply.Leader, reply.Epoch})
	}
	return reply, kerr.ErrorForCode(int16(reply.Code))
}

// use connects to a voter if need be, and drops a connection that has failed.
func (c *Client) use(ctx context.Context, voter int32, call func(*Conn) error) error {
	addr, ok := c.voters[voter]
	if !ok {
		return kerr.LeaderNotAvailable
	}
	if c.conns[voter] == nil {
		socket, err := c.Dial(ctx, addr)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnreachable, err)
		}
		conn, err := Greet(ctx, socket)
		if err != nil {
			return err
		}
		c.conns[voter] = conn
	}
	err := call(c.conns[voter])
	if err != nil || ctx.Err() != nil {
		c.drop(voter)
	}
	return err
}

// Insist calls try with the leader until it succeeds or fails for good. After a transient failure
// it asks the voters who leads, and pauses unless there is news.
func (c *Client) Insist(ctx context.Context, try func(context.Context, Leader) error) error {
	for {
		leader := c.Leader()
		term, release := c.during(ctx, leader)
		stop := c.scout(term, leader)
		err := try(term, leader)
		if stop(); Transient(err) {
			c.Canvass(term, Nobody)
			wait.For(term, RetryPause)
		}
		release()
		if !Transient(err) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w (last: %w)", context.Cause(ctx), err)
		}
	}
}

// scout asks the other voters who leads, for as long as the leader is overdue with an answer.
func (q *Quorum) scout(ctx context.Context, leader Leader) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		c := q.Client()
		defer c.Close()
		for pause := q.silence; wait.For(ctx, pause); pause = RetryPause {
			c.Canvass(ctx, leader.ID)
		}
	})
	return func() { cancel(); wg.Wait() }
}

// Canvass asks each voter but one who leads. Those that do not answer are passed over.
func (c *Client) Canvass(ctx context.Context, except int32) {
	if c.Oracle != nil {
		c.Learn(c.Oracle(ctx))
		return
	}
	before := c.Leader()
	for id := range c.voters {
		if id != except && c.Leader() == before {
			// A fetch from epoch 0 is refused at once, with the leader's name.
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			_, _ = c.Exchange(ctx, kraft.Request{Kind: kraft.Fetch, From: Nobody, To: id})
			cancel()
		}
	}
}

// Ask sends a request to the leader until it is answered, or refused for good. code finds the error in a reply.
func Ask[R kmsg.Response](ctx context.Context, c *Client, req kmsg.Request, code func(R) int16) error {
	return c.Insist(ctx, func(ctx context.Context, leader Leader) error {
		reply, err := Send[R](ctx, c, leader.ID, req)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(code(reply))
	})
}

// AllocateProducerIDs asks for a block in a broker's name, and returns the id after it.
func AllocateProducerIDs(ctx context.Context, c *Client, broker int32, epoch int64) (next int64, err error) {
	req := &kmsg.AllocateProducerIDsRequest{BrokerID: broker, BrokerEpoch: epoch}
	err = Ask(ctx, c, req, func(reply *kmsg.AllocateProducerIDsResponse) int16 {
		next = reply.ProducerIDStart + int64(reply.ProducerIDLen)
		return reply.ErrorCode
	})
	return next, err
}
