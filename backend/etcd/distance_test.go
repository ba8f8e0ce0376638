package etcd

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

func TestControllersFollowEtcdsLeader(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3, FailureTimeout: calm})
	testcluster.Open(t, c.Controllers...)
	var leader int
	allThere := func() (err error) {
		leader, err = c.Store.Leader(testcluster.Context(t))
		for _, n := range c.Controllers {
			if member := n.Coordinator.(*coordinator).client.currentRoute().member; err == nil && member != leader {
				return fmt.Errorf("controller %d uses member %d, and %d leads", n.ID, member, leader)
			}
		}
		return err
	}
	testcluster.Eventually(t, allThere)
	c.KillMember(t, leader)
	testcluster.Eventually(t, allThere)
}

func TestMemberAnswersAReadAloneOnlyIfItHasAllThatTheClientHasSeen(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Mode: modes.Classic, FailureTimeout: calm})
	testcluster.Open(t, c.Controllers[0])
	l := testcluster.Elect(t, c.Controllers[0])
	commit(t, l, testcluster.Data{}, testcluster.Group{testcluster.Put("k", "v")})

	s, reads := c.Store.(*store), &readCounter{}
	reads.root = admin(t, c).ActiveConnection()
	through := s.target
	through.addrs = []string{serve(t, func(s *grpc.Server) { pb.RegisterKVServer(s, reads) })}
	client, err := newClient(through, host.Dial, 0)
	must(t, err)
	defer client.close()
	for _, step := range []struct {
		seen         int64
		linearizable int32 // so far
	}{{0, 1}, {0, 1}, {1 << 40, 2}} {
		client.see(&pb.ResponseHeader{Revision: step.seen})
		value, _, err := data{client, s.keys}.Get(testcluster.Context(t), modes.Data, "k")
		must(t, err)
		if string(value) != "v" || reads.linearizable.Load() != step.linearizable {
			t.Errorf("%+v: read %q, after %d linearizable reads", step, value, reads.linearizable.Load())
		}
	}
}

type readCounter struct {
	olderServer
	linearizable atomic.Int32
}

func (s *readCounter) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	if !r.Serializable {
		s.linearizable.Add(1)
	}
	return s.olderServer.Range(ctx, r)
}

// serve answers for one of etcd's services until the test ends.
func serve(t *testing.T, register func(*grpc.Server)) (addr string) {
	server, l := grpc.NewServer(), listen(t)
	register(server)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return l.Addr().String()
}
