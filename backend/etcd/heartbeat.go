package etcd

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

// The heartbeat counts ticks and not time, so that a pause of this process is not blamed on etcd.
const (
	ticksPerTTL     = 6
	ticksPerRenewal = 2 // three renewals to a TTL, as in etcd's own client
)

// leasesPerStream lets a round end within a third of a TTL, where a round trip is a twentieth of one.
const leasesPerStream = 4

// A round renews every lease through one member.
type round struct {
	member int
	route  *route // as it was when the round began
	cancel context.CancelCauseFunc
	heard  atomic.Bool // since the last tick
	silent int         // ticks
	failed bool
	err    error
}

// heartbeat renews leases and judges the route, until the client closes.
//
// A member that is slow to answer keeps its requests, and the leases are renewed through another
// meanwhile. Only one that fails, or says nothing for a whole TTL, loses the route.
func (c *client) heartbeat() {
	ticker := time.NewTicker(c.ttl / ticksPerTTL)
	defer ticker.Stop()
	rounds, finished := make([]*round, len(c.conns)), make(chan *round, len(c.conns))
	var spare, sinceStart, failures int
	start := func(member int) {
		if rounds[member] == nil {
			rounds[member], sinceStart = c.startRound(member, finished), 0
		}
	}
	start(c.currentRoute().member)
	for {
		select {
		case <-c.open.Done():
			return
		case r := <-finished:
			rounds[r.member] = nil
			if r.err == nil {
				continue
			}
			if r.failed && r.route.member == r.member {
				c.abandon(r.route, forOthers(r.err))
			}
			if failures++; failures <= len(rounds) {
				start(c.currentRoute().member)
			}
			sinceStart = ticksPerRenewal
		case <-ticker.C:
			sinceStart, failures = sinceStart+1, 0
			for _, r := range rounds {
				if r != nil {
					c.age(r)
				}
			}
			switch current := c.currentRoute().member; {
			case rounds[current] == nil && sinceStart >= ticksPerRenewal:
				start(current)
			case rounds[current] != nil && rounds[current].silent > 0:
				if spare = (spare + 1) % len(rounds); spare == current {
					spare = (spare + 1) % len(rounds)
				}
				start(spare)
			}
		}
	}
}

func (c *client) age(r *round) {
	if r.silent++; r.heard.Swap(false) {
		r.silent = 0
	}
	if r.silent < ticksPerTTL {
		return
	}
	cause := fmt.Errorf("%w: etcd at %s has not answered for %v", modes.ErrTransient, c.addrs[r.member], c.ttl)
	if route := c.currentRoute(); route.member == r.member {
		c.abandon(route, cause)
	}
	r.cancel(cause)
}

func (c *client) startRound(member int, finished chan<- *round) *round {
	ctx, cancel := context.WithCancelCause(c.open)
	r := &round{member: member, route: c.currentRoute(), cancel: cancel}
	c.tasks.Go(func() {
		defer cancel(nil)
		r.failed, r.err = c.callMember(ctx, member, control, func(ctx context.Context, conn *grpc.ClientConn) error {
			return c.renew(ctx, conn, r)
		})
		finished <- r
	})
	return r
}

// renew spreads the leases over streams, since a follower takes a stream's renewals to the leader one at a time.
func (c *client) renew(ctx context.Context, conn *grpc.ClientConn, r *round) error {
	leases := c.liveLeases()
	if len(leases) == 0 {
		leases = []*lease{{}} // no lease has the id 0, but the answer still proves a path to the leader
	}
	streams, ctx := errgroup.WithContext(ctx)
	for some := range slices.Chunk(leases, leasesPerStream) {
		streams.Go(func() error { return c.renewOnOneStream(ctx, conn, r, some) })
	}
	return streams.Wait()
}

func (c *client) renewOnOneStream(ctx context.Context, conn *grpc.ClientConn, r *round, leases []*lease) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewLeaseClient(conn).LeaseKeepAlive(ctx)
	if err != nil {
		return err
	}
	for _, l := range leases {
		_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: l.id}) // if it fails, Recv has the reason
	}
	// etcd's gRPC proxy answers in any order, and not at all once the stream is half closed.
	for range leases {
		reply, err := stream.Recv()
		if err != nil {
			return err
		}
		r.heard.Store(true)
		c.noteAnswer(r.member, reply.GetHeader().GetRaftTerm())
		switch i := slices.IndexFunc(leases, func(l *lease) bool { return l.id == reply.ID }); {
		case i < 0 || reply.ID == 0:
		case reply.TTL <= 0:
			leases[i].end(errExpired)
		case leases[i].ctx.Err() == nil:
			leases[i].timer.Reset(leases[i].patience)
		}
	}
	_ = stream.CloseSend()
	_, _ = stream.Recv() // the end of the stream, which spares the server a warning about a reset
	return nil
}
