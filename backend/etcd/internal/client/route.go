package client

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/kctl/kctl/backend/internal/modes"
)

// A route is a period during which all calls go to one member.
// Calls that are still waiting when it ends fail with [modes.ErrTransient].
type route struct {
	member int
	ctx    context.Context
	end    context.CancelCauseFunc
}

func (c *Client) newRoute(member int) *route {
	r := &route{member: member}
	r.ctx, r.end = context.WithCancelCause(c.life)
	return r
}

func (c *Client) currentRoute() *route {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.route
}

// Member returns the index in Config.Addrs of the member that calls now go to.
func (c *Client) Member() int { return c.currentRoute().member }

// startAt moves a Client that has made no call yet to a member.
func (c *Client) startAt(member int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.preferred = member
	c.route = c.newRoute(member)
}

// abandon moves on from r, whose member has failed, unless another call has already done so.
func (c *Client) abandon(r *route, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.route != r {
		return
	}
	if c.preferred == r.member {
		c.preferred = (r.member + 1) % len(c.conns)
	}
	r.end(cause)
	c.route = c.newRoute(c.preferred)
}

// noteKeepAlive records that a member has answered a keep-alive. A new raft term restarts the route:
// proposals that the old leader had not replicated are lost, and etcd tells their callers only at its timeout.
func (c *Client) noteKeepAlive(member int, raftTerm uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.raftTerm != 0 && raftTerm > c.raftTerm {
		c.route.end(fmt.Errorf("%w: etcd has a new leader", modes.ErrTransient))
		c.route = c.newRoute(c.route.member)
	}
	c.preferred = member
	c.raftTerm = max(c.raftTerm, raftTerm)
}

// An rpc is one or more gRPC calls on one connection.
type rpc func(context.Context, *grpc.ClientConn) error

// call makes one try at an rpc on the current route, and abandons the route if its member has failed.
func (c *Client) call(ctx context.Context, kind connKind, do rpc) error {
	r := c.currentRoute()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := context.AfterFunc(r.ctx, func() { cancel(context.Cause(r.ctx)) })
	defer stop()

	memberFailed, err := c.callMember(ctx, r.member, kind, do)
	if memberFailed {
		c.abandon(r, errorForOtherCalls(err))
	}
	return err
}

// callMember makes one try at an rpc on one member, whatever the route is, and translates its error.
func (c *Client) callMember(ctx context.Context, member int, kind connKind, do rpc) (memberFailed bool, err error) {
	// Without WithRequireLeader, a member that is cut off from its peers would just stay silent.
	err = c.callAsUser(clientv3.WithRequireLeader(ctx), c.conns[member][kind], do)
	switch {
	case err == nil:
		return false, nil
	case c.life.Err() != nil:
		return false, context.Cause(c.life)
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	}

	if c.config.User != "" && isStaleToken(err) {
		c.token.Store(nil) // The next try authenticates again.
	}
	return isUnreachable(err), c.config.translate(c.config.Addrs[member], err)
}

// callAsUser runs an rpc with the user's auth token, if there is a user and etcd has auth enabled.
func (c *Client) callAsUser(ctx context.Context, conn *grpc.ClientConn, do rpc) error {
	if c.config.User == "" {
		return do(ctx, conn)
	}
	token, err := c.authToken(ctx, conn)
	if err != nil {
		return err
	}
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
	}
	return do(ctx, conn)
}

// authToken authenticates unless it has a token. The token is empty if etcd has auth disabled.
func (c *Client) authToken(ctx context.Context, conn *grpc.ClientConn) (string, error) {
	if token := c.token.Load(); token != nil {
		return *token, nil
	}

	login := &pb.AuthenticateRequest{Name: c.config.User, Password: c.config.Password}
	reply, err := pb.NewAuthClient(conn).Authenticate(ctx, login)
	if err != nil && !isAny(err, rpctypes.ErrAuthNotEnabled) {
		return "", err
	}
	token := reply.GetToken()
	c.token.Store(&token)
	return token, nil
}
