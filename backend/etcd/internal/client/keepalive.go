package client

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend/internal/modes"
)

// The keep-alive loop counts ticks and not time, so that a pause of this process is not blamed on etcd.
const (
	ticksPerTTL   = 6
	ticksPerRound = 2 // This makes three keep-alives to a TTL, as in clientv3.
)

// leasesPerStream lets a round end within a third of a TTL, even where a round trip takes a twentieth of a TTL.
const leasesPerStream = 4

// KeepAliveInterval returns how often a lease is kept alive.
func KeepAliveInterval(ttl time.Duration) time.Duration { return ttl * ticksPerRound / ticksPerTTL }

// A round sends a keep-alive for every lease through one member.
type round struct {
	member int
	route  *route // the Client's, when the round began
	cancel context.CancelCauseFunc

	heard       atomic.Bool // whether the member has answered since the last tick
	silentTicks int

	// These are set when the round has finished.
	memberFailed bool
	err          error
}

// A keepAliveLoop starts rounds, and judges the route by them.
//
// A member that is slow to answer keeps the Client's requests, and the leases are kept alive through another
// meanwhile. Only a member that fails, or says nothing for a whole TTL, loses the route.
type keepAliveLoop struct {
	client   *Client
	rounds   []*round // by member; nil where none is under way
	finished chan *round

	spare             int // the member that last stood in for a slow one
	ticksSinceRound   int
	failuresSinceTick int
}

// keepLeasesAlive runs until the Client stops.
func (c *Client) keepLeasesAlive() {
	loop := keepAliveLoop{
		client:   c,
		rounds:   make([]*round, len(c.conns)),
		finished: make(chan *round, len(c.conns)),
	}
	ticker := time.NewTicker(c.config.TTL / ticksPerTTL)
	defer ticker.Stop()

	loop.start(c.Member())
	for {
		select {
		case <-c.life.Done():
			return
		case r := <-loop.finished:
			loop.finish(r)
		case <-ticker.C:
			loop.tick()
		}
	}
}

// start begins a round through a member, unless one is under way there.
func (k *keepAliveLoop) start(member int) {
	if k.rounds[member] != nil {
		return
	}
	k.rounds[member] = k.client.startRound(member, k.finished)
	k.ticksSinceRound = 0
}

func (k *keepAliveLoop) finish(r *round) {
	k.rounds[r.member] = nil
	if r.err == nil {
		return
	}
	if r.memberFailed && r.route.member == r.member {
		k.client.abandon(r.route, errorForOtherCalls(r.err))
	}

	// Try again at once, but between two ticks no more often than there are members, so as not to spin.
	k.failuresSinceTick++
	if k.failuresSinceTick <= len(k.rounds) {
		k.start(k.client.Member())
	}
	// In any case a round is due at the next tick.
	k.ticksSinceRound = ticksPerRound
}

func (k *keepAliveLoop) tick() {
	k.ticksSinceRound++
	k.failuresSinceTick = 0
	for _, r := range k.rounds {
		if r != nil {
			k.giveUpIfSilent(r)
		}
	}

	current := k.client.Member()
	underWay := k.rounds[current]
	switch {
	case underWay == nil && k.ticksSinceRound >= ticksPerRound:
		k.start(current)
	case underWay != nil && underWay.silentTicks > 0:
		k.start(k.nextSpare(current))
	}
}

// nextSpare returns each member but current in turn.
func (k *keepAliveLoop) nextSpare(current int) int {
	k.spare = (k.spare + 1) % len(k.rounds)
	if k.spare == current {
		k.spare = (k.spare + 1) % len(k.rounds)
	}
	return k.spare
}

// giveUpIfSilent counts a tick for r. After a TTL of silence it cancels r, and abandons any route to r's member.
func (k *keepAliveLoop) giveUpIfSilent(r *round) {
	heard := r.heard.Swap(false)
	if heard {
		r.silentTicks = 0
		return
	}
	r.silentTicks++
	if r.silentTicks < ticksPerTTL {
		return
	}

	config := k.client.config
	cause := fmt.Errorf("%w: etcd at %s has not answered for %v", modes.ErrTransient, config.Addrs[r.member], config.TTL)
	if route := k.client.currentRoute(); route.member == r.member {
		k.client.abandon(route, cause)
	}
	r.cancel(cause)
}

// startRound runs a round in the background, and then sends it on finished.
func (c *Client) startRound(member int, finished chan<- *round) *round {
	ctx, cancel := context.WithCancelCause(c.life)
	r := &round{member: member, route: c.currentRoute(), cancel: cancel}
	keepAlive := func(ctx context.Context, conn *grpc.ClientConn) error { return c.keepAlive(ctx, conn, r) }
	c.tasks.Go(func() {
		defer cancel(nil)
		r.memberFailed, r.err = c.callMember(ctx, member, controlConn, keepAlive)
		finished <- r
	})
	return r
}

// keepAlive spreads the leases over several streams, because a follower forwards the keep-alives
// of one stream to the leader one at a time.
func (c *Client) keepAlive(ctx context.Context, conn *grpc.ClientConn, r *round) error {
	leases := c.Leases()
	if len(leases) == 0 {
		// No lease has the id 0, but etcd's answer about it still proves a path to the leader.
		leases = []*Lease{{ID: 0}}
	}

	streams, ctx := errgroup.WithContext(ctx)
	for some := range slices.Chunk(leases, leasesPerStream) {
		streams.Go(func() error { return c.keepAliveOnOneStream(ctx, conn, r, some) })
	}
	return streams.Wait()
}

func (c *Client) keepAliveOnOneStream(ctx context.Context, conn *grpc.ClientConn, r *round, leases []*Lease) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewLeaseClient(conn).LeaseKeepAlive(ctx)
	if err != nil {
		return err
	}
	for _, l := range leases {
		_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: l.ID}) // If Send fails, Recv has the reason.
	}

	// etcd's gRPC proxy answers in any order, and not at all once the stream is half closed.
	for range leases {
		reply, err := stream.Recv()
		if err != nil {
			return err
		}
		r.heard.Store(true)
		c.noteKeepAlive(r.member, reply.GetHeader().GetRaftTerm())
		for _, l := range leases {
			if l.ID != 0 && l.ID == reply.ID {
				l.noteKeepAlive(reply)
			}
		}
	}

	// Reading to the end of the stream spares the server a warning about a reset.
	_ = stream.CloseSend()
	_, _ = stream.Recv()
	return nil
}
