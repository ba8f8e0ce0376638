package etcd

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

// A process may hold the leases of many brokers. If it renewed 60 one after another, a round trip
// of 100 ms would make that take 6 s, and a lease of 4 s would expire.
func TestManyLeasesAreRenewedInAFewRoundTrips(t *testing.T) {
	t.Parallel()
	const leases, roundTrips = 60, 4
	member := &distantFollower{batch: leases / roundTrips, renewed: map[int64]bool{}, reply: make(chan struct{})}
	addr := serve(t, func(s *grpc.Server) { pb.RegisterLeaseServer(s, member) })
	// With so long a TTL the heartbeat starts no round but its first.
	c, err := newClient(target{addrs: []string{addr}, ttl: time.Hour}, host.Dial, 0)
	must(t, err)
	defer c.close()
	testcluster.Eventually(t, member.sawFirstRound)
	for range leases {
		_, err := c.grant(testcluster.Context(t))
		must(t, err)
	}

	finished := make(chan *round, 1)
	c.startRound(0, finished)
	select {
	case r := <-finished:
		must(t, r.err)
	case <-testcluster.Context(t).Done():
		t.Fatalf("fewer than %d renewals were under way at once", member.batch)
	}
	member.mu.Lock()
	defer member.mu.Unlock()
	if len(member.renewed) != leases {
		t.Errorf("%d of %d leases were renewed", len(member.renewed), leases)
	}
}

// A distantFollower takes the renewals of a stream one at a time, as etcd's followers do.
// It answers only when a whole batch is waiting, so that each batch stands for one round trip.
type distantFollower struct {
	pb.UnimplementedLeaseServer
	batch int

	mu      sync.Mutex
	greeted bool
	granted int64
	renewed map[int64]bool
	waiting int
	reply   chan struct{} // closed when the batch is full
}

func (f *distantFollower) sawFirstRound() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.greeted {
		return errors.New("the client has not begun its first round")
	}
	return nil
}

func (f *distantFollower) LeaseGrant(_ context.Context, req *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.granted++
	return &pb.LeaseGrantResponse{ID: f.granted, TTL: req.TTL}, nil
}

func (f *distantFollower) LeaseKeepAlive(stream pb.Lease_LeaseKeepAliveServer) error {
	for {
		req, err := stream.Recv()
		if err != nil {
			return nil // the client is done with the stream
		}
		select {
		case <-f.enqueue(req.ID):
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
		if err := stream.Send(&pb.LeaseKeepAliveResponse{ID: req.ID, TTL: 1}); err != nil {
			return err
		}
	}
}

// enqueue returns a channel that closes when a renewal may be answered.
func (f *distantFollower) enqueue(lease int64) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if lease == 0 { // the first round, which has no lease to renew, is left waiting
		f.greeted = true
		return nil
	}
	f.renewed[lease] = true
	f.waiting++
	reply := f.reply
	if f.waiting == f.batch {
		close(reply)
		f.reply = make(chan struct{})
		f.waiting = 0
	}
	return reply
}
