package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend/internal/modes"
)

// Why a lease has ended.
var (
	ErrExpired  = errors.New("the etcd lease has expired")
	ErrCutOff   = errors.New("the etcd lease could not be renewed in time")
	ErrReleased = errors.New("the etcd lease was given back")
)

// IsLeaseLost says whether err, from a request that depended on a lease, means only that a new lease is needed.
func IsLeaseLost(err error) bool {
	return errors.Is(err, ErrExpired) || errors.Is(err, ErrCutOff) || isAny(err, rpctypes.ErrLeaseNotFound)
}

// GiveUpAfter returns how long a lease is trusted without an answer to a keep-alive. That is more than its TTL,
// because etcd answers none while it elects a leader, and then extends every lease. Safety rests on the fence.
func GiveUpAfter(ttl time.Duration) time.Duration { return 3 * ttl }

// A Lease is kept alive by its Client until it ends.
type Lease struct {
	ID       int64
	Revision int64 // of the store, when the lease was granted

	client *Client
	ctx    context.Context
	cancel context.CancelCauseFunc

	giveUpAfter time.Duration
	giveUp      *time.Timer // starts again at each answer to a keep-alive
}

// Grant returns a new lease, and retries after transient errors.
func (c *Client) Grant(ctx context.Context) (*Lease, error) {
	request := &pb.LeaseGrantRequest{TTL: int64(c.config.TTL.Seconds())}
	var reply *pb.LeaseGrantResponse
	// Retrying is safe: a lease whose reply is lost has no keys, and expires.
	err := c.callUntilAnswered(ctx, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		reply, err = pb.NewLeaseClient(conn).LeaseGrant(ctx, request)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("getting a lease: %w", err)
	}

	l := &Lease{
		ID:          reply.ID,
		Revision:    reply.GetHeader().GetRevision(),
		client:      c,
		giveUpAfter: GiveUpAfter(time.Duration(reply.TTL) * time.Second),
	}
	l.ctx, l.cancel = context.WithCancelCause(c.life)

	c.mu.Lock()
	defer c.mu.Unlock()
	l.giveUp = time.AfterFunc(l.giveUpAfter, func() { l.End(ErrCutOff) })
	c.leases[l.ID] = l
	return l, nil
}

// callUntilAnswered repeats an rpc on the control connection after each transient error.
func (c *Client) callUntilAnswered(ctx context.Context, do rpc) error {
	return modes.Retry(ctx, func() error { return c.call(ctx, controlConn, do) })
}

// Leases returns the leases that the Client is keeping alive.
func (c *Client) Leases() []*Lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.leases))
}

// Context returns a context that ends with the lease, and whose cause says why.
func (l *Lease) Context() context.Context { return l.ctx }

// End stops keeping l alive. It does not tell etcd.
func (l *Lease) End(cause error) {
	l.cancel(cause)
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.giveUp.Stop()
	delete(l.client.leases, l.ID)
}

// Revoke ends l and has etcd delete its keys. It tries for no longer than l would take to expire.
func (l *Lease) Revoke(ctx context.Context) error {
	hadEnded := l.ctx.Err() != nil
	l.End(ErrReleased)
	if errors.Is(context.Cause(l.ctx), ErrExpired) {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, l.client.config.TTL)
	defer cancel()
	err := l.client.callUntilAnswered(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewLeaseClient(conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: l.ID})
		return err
	})
	if err == nil || hadEnded || isAny(err, rpctypes.ErrLeaseNotFound) {
		return nil
	}
	return fmt.Errorf("revoking a lease, which will expire instead: %w", err)
}

// noteKeepAlive takes etcd's answer to a keep-alive.
func (l *Lease) noteKeepAlive(reply *pb.LeaseKeepAliveResponse) {
	if reply.TTL <= 0 {
		l.End(ErrExpired)
		return
	}
	if l.ctx.Err() == nil {
		l.giveUp.Reset(l.giveUpAfter)
	}
}
