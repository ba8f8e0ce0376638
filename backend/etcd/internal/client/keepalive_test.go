package client

import (
	"context"
	"errors"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func grantLeases(t *testing.T, c *Client, n int) {
	t.Helper()
	for range n {
		_, err := c.Grant(testcluster.Context(t))
		must(t, err)
	}
}

func TestLeasesAreKeptAliveThroughEtcdsProxy(t *testing.T) {
	t.Parallel()
	const leases = leasesPerStream + 1
	root, _ := etcdtest.Start(t, etcdtest.StockQuota)
	proxied := &etcdtest.OlderRelease{Root: root}
	c := connect(t, proxied.Serve(t))
	grantLeases(t, c, leases)

	must(t, c.keepAlive(testcluster.Context(t), c.conns[0][controlConn], &round{}))

	if left := len(c.Leases()); left != leases {
		t.Errorf("%d of %d leases are left", left, leases)
	}
}

// A process may hold the leases of many brokers. If it kept 60 alive one after another, a round trip
// of 100 ms would make that take 6 s, and a lease of 4 s would expire.
func TestManyLeasesAreKeptAliveInAFewRoundTrips(t *testing.T) {
	t.Parallel()
	const (
		leases     = 60
		roundTrips = 4
	)
	member := &distantFollower{batch: leases / roundTrips, renewed: map[int64]bool{}, reply: make(chan struct{})}
	c := connect(t, member.serve(t))
	testcluster.Eventually(t, member.checkFirstRoundBegan)
	grantLeases(t, c, leases)

	finished := make(chan *round, 1)
	c.startRound(0, finished)
	select {
	case r := <-finished:
		must(t, r.err)
	case <-testcluster.Context(t).Done():
		t.Fatalf("fewer than %d keep-alives were under way at once", member.batch)
	}

	member.mu.Lock()
	defer member.mu.Unlock()
	if len(member.renewed) != leases {
		t.Errorf("%d of %d leases were kept alive", len(member.renewed), leases)
	}
}

// A distantFollower takes the keep-alives of a stream one at a time, as etcd's followers do.
// It answers only when a whole batch is waiting, so that each batch stands for one round trip.
type distantFollower struct {
	pb.UnimplementedLeaseServer
	batch int

	mu              sync.Mutex
	firstRoundBegan bool
	granted         int64
	renewed         map[int64]bool
	waiting         int
	reply           chan struct{} // closed when the batch is full
}

// serve answers until the test ends.
func (f *distantFollower) serve(t *testing.T) (addr string) {
	server := grpc.NewServer()
	pb.RegisterLeaseServer(server, f)
	l := etcdtest.Listen(t)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return l.Addr().String()
}

func (f *distantFollower) checkFirstRoundBegan() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.firstRoundBegan {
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
			return nil // The client is done with the stream.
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

// enqueue returns a channel that closes when a keep-alive may be answered.
func (f *distantFollower) enqueue(lease int64) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if lease == 0 {
		// The first round, which has no lease to keep alive, is left waiting.
		f.firstRoundBegan = true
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
