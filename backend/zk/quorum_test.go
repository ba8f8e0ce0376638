package zk

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/local"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/proxy"
)

func TestQuorum(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3, FailureTimeout: 2 * zktest.LongTimeout})
	run := func(name string, check func(*testing.T, *testcluster.Cluster)) {
		t.Run(name, func(t *testing.T) { check(t, c) })
	}
	run("ProbeCountsServersThatItWasNotToldOf", probeOfOneServer)
	run("TermAndMembersSurviveTheStoresLeader", leaderDies)
	run("LoadAfterWinningIsNotServedByALaggingFollower", laggingFollower) // KAFKA-16667
}

func addrOf(c *testcluster.Cluster, member int) string {
	return c.Config.Members[member].Addr(local.ClientPort)
}

// checkIsFollower returns nil if a member says that it serves as a follower.
func checkIsFollower(t *testing.T, c *testcluster.Cluster, member int) error {
	mode := admin(t, c.Store).Status(testcluster.Context(t), addrOf(c, member)).Mode()
	if mode != "follower" {
		return fmt.Errorf("the mode of member %d is %q", member, mode)
	}
	return nil
}

func probeOfOneServer(t *testing.T, c *testcluster.Cluster) {
	s := external(t, addrOf(c, 0))
	awaitProbed(t, s)
	if r := s.Report(); r.Members != 3 {
		t.Errorf("the report is %+v", r)
	}
}

func leaderDies(t *testing.T, c *testcluster.Cluster) {
	ctx := testcluster.Context(t)
	node, _ := openController(t, c.Store, 1)
	term := zktest.Lead(t, node)
	member := backend.Member{ID: 7, Incarnation: 1}
	session, err := node.Join(ctx, member)
	must(t, err)
	events := term.Members(nil)
	<-events

	leader, err := c.Store.Leader(ctx)
	must(t, err)
	c.KillMember(t, leader)

	zktest.Commit(t, term, testcluster.Fill("electing", 3000, 64)...)
	hasZnode := get(t, node.client.Control, node.layout.member(member)).Found
	if !hasZnode || session.(*membership).life.Err() != nil {
		t.Fatal("the member lost its session")
	}
	must(t, session.Leave(ctx))
	if e, ok := <-events; !ok || e.Alive {
		t.Fatalf("after the election a member left, and the event is %+v, %t", e, ok)
	}

	// Leader must wait for a server that has been started, though that has no port open yet.
	c.RestartMembers(t)
	_, err = c.Store.Leader(ctx)
	must(t, err)
	must(t, checkIsFollower(t, c, leader))
}

func laggingFollower(t *testing.T, c *testcluster.Cluster) {
	ctx := testcluster.Context(t)
	leader, err := c.Store.Leader(ctx)
	must(t, err)
	follower := (leader + 1) % 3
	replication := restartBehindProxy(t, c, follower, leader)

	// The successor reads from the follower, whose session it opens first. It campaigns at the leader.
	toLeader := func(ctx context.Context, _ string) (net.Conn, error) { return host.Dial(ctx, addrOf(c, leader)) }
	var opened atomic.Bool
	successor, state := openControllerVia(t, c.Store, 2, func(ctx context.Context, addr string) (net.Conn, error) {
		if opened.Load() {
			return toLeader(ctx, addr)
		}
		return host.Dial(ctx, addrOf(c, follower))
	})
	opened.Store(true)

	// The first controller commits something that does not reach the follower.
	first, want := openControllerVia(t, c.Store, 1, toLeader)
	old := zktest.Lead(t, first)
	replication.Cut()
	zktest.Commit(t, old, testcluster.Put("latest", "value"))
	must(t, old.Resign(ctx))

	term, err := successor.Campaign(ctx)
	must(t, err)
	_, found, err := successor.data.Get(ctx, modes.Data, "latest")
	if found || err != nil {
		t.Fatalf("the follower does not lag: found %t, %v", found, err)
	}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := term.Load(brief); err == nil {
		t.Fatal("Load was served by a follower that lacks the last commit")
	}

	replication.Heal()
	must(t, term.Load(ctx))
	must(t, state.Data().Diff(want.Data()))
}

// restartBehindProxy has a follower come back with a proxy between it and the leader.
func restartBehindProxy(t *testing.T, c *testcluster.Cluster, follower, leader int) *proxy.Proxy {
	between := proxy.New()
	t.Cleanup(between.Close)
	direct := c.Config.Members[leader].Addr(local.QuorumPort)
	proxied, err := between.Expose(direct)
	must(t, err)
	config, err := os.ReadFile(local.ConfigFile(c.Config.Members[follower]))
	must(t, err)

	c.KillMember(t, follower)
	zktest.StartServer(t, strings.Replace(string(config), direct, proxied, 1))
	testcluster.Eventually(t, func() error { return checkIsFollower(t, c, follower) })
	return between
}

func TestPausedLeaderIsRiddenOut(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	ctx := testcluster.Context(t)
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3, FailureTimeout: 3 * time.Second})
	leader, err := c.Store.Leader(ctx)
	must(t, err)
	node, _ := openController(t, c.Store, 1)
	term := zktest.Lead(t, node)
	sessionIDs := map[*coordinator]int64{}
	for id := range int32(9) {
		broker := openBroker(t, c.Store, id)
		member := backend.Member{ID: id}
		_, err := broker.Join(ctx, member)
		must(t, err)
		sessionIDs[broker] = get(t, broker.client.Control, broker.layout.member(member)).Stat.EphemeralOwner
	}

	testcluster.Signal(t, c.Member(leader), syscall.SIGSTOP)
	must(t, host.Await(ctx, c.Member(leader), host.Paused))

	zktest.Commit(t, term, testcluster.Put("after", "the election"))
	must(t, term.Confirm(ctx))
	for broker, sessionID := range sessionIDs {
		members := read(t, broker.client.Control, broker.layout.members, client.GetChildren)
		if members.Conn.SessionID != sessionID || len(members.Children) != len(sessionIDs) {
			t.Errorf("broker %d went from session %x to %x, and sees %d members",
				broker.id, sessionID, members.Conn.SessionID, len(members.Children))
		}
	}
	select {
	case <-term.Done():
		t.Error("the controller stepped down")
	default:
	}
}
