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
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/proxy"
)

func TestQuorum(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3, FailureTimeout: 2 * calm})
	t.Run("ProbeCountsServersThatItWasNotToldOf", func(t *testing.T) {
		s := external(t, c.Store.(*store).ensemble.servers[0])
		awaitProbed(t, s)
		if s.Report().Members != 3 {
			t.Errorf("the report is %+v", s.Report())
		}
	})
	t.Run("TermAndMembersSurviveTheStoresLeader", func(t *testing.T) { leaderDies(t, c) })
	t.Run("LoadAfterWinningIsNotServedByALaggingFollower", func(t *testing.T) { laggingFollower(t, c) }) // KAFKA-16667
}

func TestPausedLeaderIsRiddenOut(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	ctx := testcluster.Context(t)
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3, FailureTimeout: 3 * time.Second})
	leader, err := c.Store.Leader(ctx)
	must(t, err)
	node, _ := open(t, c.Store, 1, host.Dial)
	term := lead(t, node)
	owners := map[*coordinator]int64{}
	for id := range int32(9) {
		broker := openNode(t, c.Store, newNode(t, id, nil))
		_, err := broker.Join(ctx, backend.Member{ID: id})
		must(t, err)
		owners[broker] = get(t, &broker.live, broker.member(backend.Member{ID: id}), data).stat.EphemeralOwner
	}

	testcluster.Signal(t, c.Member(leader), syscall.SIGSTOP)
	must(t, host.Await(ctx, c.Member(leader), host.Paused))
	commit(t, term, testcluster.Put("after", "the election"))
	must(t, term.Confirm(ctx))
	for broker, owner := range owners {
		if n := get(t, &broker.live, broker.members, children); n.conn.id != owner || len(n.children) != len(owners) {
			t.Errorf("broker %d went from session %x to %x, and sees %d members", broker.node.ID, owner, n.conn.id, len(n.children))
		}
	}
	select {
	case <-term.Done():
		t.Error("the controller stepped down")
	default:
	}
}

func TestSessionHasTimeForEveryServerHoweverLongTheOutage(t *testing.T) {
	const timeout = 3 * time.Second
	for servers, want := range map[int]time.Duration{1: timeout / 3, 3: timeout / 3, 5: timeout / 5} {
		d := newDialer(&session{client: &client{ensemble: ensemble{timeout: timeout}}}, timeout)
		defer d.stop()
		must(t, d.Init(make([]string, servers)))
		if held, fresh := d.patience(time.Hour, true), d.patience(time.Hour, false); held != want || fresh <= timeout {
			t.Errorf("of %d servers a session waits %v for each, want %v; one with nothing to lose waits %v", servers, held, want, fresh)
		}
	}
}

func leaderDies(t *testing.T, c *testcluster.Cluster) {
	ctx := testcluster.Context(t)
	node, _ := open(t, c.Store, 1, host.Dial)
	term, m := lead(t, node), backend.Member{ID: 7, Incarnation: 1}
	session, err := node.Join(ctx, m)
	must(t, err)
	events := term.Members(nil)
	<-events

	dead, err := c.Store.Leader(ctx)
	must(t, err)
	c.KillMember(t, dead)
	commit(t, term, testcluster.Fill("electing", 3000, 64)...)
	if !get(t, &node.live, node.member(m), data).found || session.(*membership).life.Err() != nil {
		t.Fatal("the member lost its session")
	}
	must(t, session.Leave(ctx))
	if e, ok := <-events; !ok || e.Alive {
		t.Fatalf("after the election a member left, and the event is %+v, %t", e, ok)
	}

	// Leader must wait for a member that has been started, though it has no port open yet.
	c.RestartMembers(t)
	_, err = c.Store.Leader(ctx)
	must(t, err)
	if role := role(t, node.servers[dead]); role != "follower" {
		t.Fatalf("Leader returned while the restarted member's role is %q", role)
	}
}

func laggingFollower(t *testing.T, c *testcluster.Cluster) {
	ctx := testcluster.Context(t)
	leader, err := c.Store.Leader(ctx)
	must(t, err)
	follower := (leader + 1) % 3
	members, servers := c.Config.Members, c.Store.(*store).ensemble.servers

	// The follower comes back with a proxy between it and the leader.
	cable := proxy.New()
	t.Cleanup(cable.Close)
	direct := members[leader].Addr(quorumPort)
	proxied, err := cable.Expose(direct)
	must(t, err)
	config, err := os.ReadFile(configFile(members[follower]))
	must(t, err)
	c.KillMember(t, follower)
	startServer(t, strings.Replace(string(config), direct, proxied, 1))
	testcluster.Eventually(t, func() error {
		if role := role(t, servers[follower]); role != "follower" {
			return fmt.Errorf("the member's role is %q", role)
		}
		return nil
	})

	// The successor reads from the follower, and campaigns at the leader.
	var opened atomic.Bool
	successor, state := open(t, c.Store, 2, func(ctx context.Context, _ string) (net.Conn, error) {
		if opened.Load() {
			return host.Dial(ctx, servers[leader])
		}
		return host.Dial(ctx, servers[follower])
	})
	opened.Store(true)
	first, want := open(t, c.Store, 1, func(ctx context.Context, _ string) (net.Conn, error) { return host.Dial(ctx, servers[leader]) })
	old := lead(t, first)
	cable.Cut()
	commit(t, old, testcluster.Put("latest", "value"))
	must(t, old.Resign(ctx))

	term, err := successor.Campaign(ctx)
	must(t, err)
	if _, found, err := successor.keys.Get(ctx, modes.Data, "latest"); found || err != nil {
		t.Fatalf("the follower does not lag: found %t, %v", found, err)
	}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := term.Load(brief); err == nil {
		t.Fatal("Load was served by a follower that lacks the last commit")
	}
	cable.Heal()
	must(t, term.Load(ctx))
	must(t, state.Data().Diff(want.Data()))
}
