package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/kctl/kctl/backend/internal/modes"
)

// A lane is one of the two connections to each member.
type lane int

const (
	control lane = iota // leases, the election and watches, which must not queue behind megabytes
	bulk                // metadata
	lanes
)

type dialer = func(ctx context.Context, addr string) (net.Conn, error)

// A client speaks etcd's gRPC API to one member at a time, and moves on when that one fails it.
//
// It stands in for clientv3.Client, which goes on sending a share of requests to a member that
// hangs, waits out the server's timeout for a proposal that died with its leader, and renews
// leases on a half-second tick over the connection that carries the data.
type client struct {
	target
	dial   dialer
	conns  [][lanes]*grpc.ClientConn
	token  atomic.Pointer[string] // nil until the user has been authenticated
	quotas []atomic.Int64         // of the members that tell theirs only in /metrics, which is costly to ask

	open  context.Context // ends at close, or with the reason why the node must stop
	shut  context.CancelCauseFunc
	tasks sync.WaitGroup

	mu       sync.Mutex
	route    *route
	answered int    // the member that last renewed leases
	raftTerm uint64 // the highest that a renewal has shown
	revision int64  // the highest that a reply about keys has shown
	leases   map[int64]*lease
}

// A route is a spell of using one member. Calls that are still waiting when it ends are given up.
type route struct {
	member int
	ctx    context.Context
	end    context.CancelCauseFunc
}

var errClosed = errors.New("the connection to etcd is closed")

// newClient waits for nothing. It starts with the member that first picks.
func newClient(t target, dial dialer, first int) (*client, error) {
	if len(t.addrs) == 0 {
		return nil, errors.New("there is no etcd to connect to; set its " + endpointsKey + ", or let kctl start a local cluster")
	}
	c := &client{target: t, dial: dial, leases: map[int64]*lease{}}
	c.conns, c.quotas = make([][lanes]*grpc.ClientConn, len(t.addrs)), make([]atomic.Int64, len(t.addrs))
	c.open, c.shut = context.WithCancelCause(context.Background())
	for i, addr := range t.addrs {
		for l := range lanes {
			conn, err := t.connect(addr, dial)
			if err != nil {
				c.close()
				return nil, err
			}
			c.conns[i][l] = conn
		}
	}
	c.answered = max(first, 0) % len(t.addrs)
	c.route = c.newRoute(c.answered)
	c.tasks.Go(c.heartbeat)
	return c, nil
}

func (t target) connect(addr string, dial dialer) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if t.tls != nil {
		security = credentials.NewTLS(t.tls)
	}
	conn, err := grpc.NewClient("passthrough:///"+addr,
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(security),
		// gRPC's own sizes suit small replies, and a chunk of the log would stall on them.
		grpc.WithReadBufferSize(512<<10), grpc.WithInitialWindowSize(8<<20), grpc.WithInitialConnWindowSize(16<<20),
		grpc.WithIdleTimeout(0), // a standby's first read must not wait for a handshake
		// gRPC's own back-off starts at a second and grows to two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 200 * time.Millisecond},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: max(10*time.Second, t.ttl)}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
	if err != nil {
		return nil, fmt.Errorf("etcd at %s: %w", addr, err)
	}
	return conn, nil
}

func (c *client) close() {
	c.shut(errClosed)
	c.tasks.Wait()
	for _, pair := range c.conns {
		for _, conn := range pair {
			if conn != nil {
				_ = conn.Close() // fails only if it is closed already
			}
		}
	}
}

// warm opens every connection ahead of need.
func (c *client) warm() {
	for _, pair := range c.conns {
		for _, conn := range pair {
			conn.Connect()
		}
	}
}

func (c *client) newRoute(member int) *route {
	r := &route{member: member}
	r.ctx, r.end = context.WithCancelCause(c.open)
	return r
}

func (c *client) currentRoute() *route {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.route
}

// prefer moves a client that has made no call yet to a member.
func (c *client) prefer(member int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered, c.route = member, c.newRoute(member)
}

// abandon moves on from r, if nobody has yet, because of a transient error.
func (c *client) abandon(r *route, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.route != r {
		return
	}
	if c.answered == r.member {
		c.answered = (r.member + 1) % len(c.conns)
	}
	r.end(cause)
	c.route = c.newRoute(c.answered)
}

// noteAnswer records a renewal by a member. A new raft term restarts the route, because etcd
// tells nobody that the old leader took proposals with it.
func (c *client) noteAnswer(member int, raftTerm uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.raftTerm != 0 && raftTerm > c.raftTerm {
		c.route.end(fmt.Errorf("%w: etcd has a new leader", modes.ErrTransient))
		c.route = c.newRoute(c.route.member)
	}
	c.answered, c.raftTerm = member, max(c.raftTerm, raftTerm)
}

// call makes one try at a request on the current route, and translates its error.
func (c *client) call(ctx context.Context, l lane, request func(context.Context, *grpc.ClientConn) error) error {
	r := c.currentRoute()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.ctx, func() { cancel(context.Cause(r.ctx)) })()
	memberFailed, err := c.callMember(ctx, r.member, l, request)
	if memberFailed {
		c.abandon(r, forOthers(err))
	}
	return err
}

func (c *client) callMember(ctx context.Context, member int, l lane, request func(context.Context, *grpc.ClientConn) error) (memberFailed bool, err error) {
	conn := c.conns[member][l]
	// Without this, a member that is cut off from its peers would just stay silent.
	signed, err := c.sign(clientv3.WithRequireLeader(ctx), conn)
	if err == nil {
		err = request(signed, conn)
	}
	switch {
	case err == nil:
		return false, nil
	case c.open.Err() != nil:
		return false, context.Cause(c.open)
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case c.user != "" && staleToken(err):
		c.token.Store(nil)
	}
	return unreachable(err), c.translate(c.addrs[member], err)
}

// sign adds the user's token to ctx, and first fetches one if need be.
func (c *client) sign(ctx context.Context, conn *grpc.ClientConn) (context.Context, error) {
	if c.user == "" {
		return ctx, nil
	}
	token := c.token.Load()
	if token == nil {
		reply, err := pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: c.user, Password: c.password})
		if err != nil && !is(err, rpctypes.ErrAuthNotEnabled) {
			return nil, err
		}
		token = new(reply.GetToken())
		c.token.Store(token)
	}
	if *token == "" {
		return ctx, nil
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token), nil
}
