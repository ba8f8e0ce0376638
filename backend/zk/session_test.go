package zk

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/proxy"
)

// TestSessions runs checks in which no session is meant to expire. Each has a place of its own,
// since the znodes of a closed node may outlast it.
func TestSessions(t *testing.T) {
	need.ZooKeeper(t)
	config := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm}).Config
	run := func(name string, check func(*testing.T, *store)) {
		config.ClusterID, config.Scratch = name, true
		t.Run(name, func(t *testing.T) { check(t, configure(t, config)) })
	}
	run("ElectionWhoseReplyIsLostIsRecognised", lostElectionReply)
	run("CommitWhoseReplyIsLostLandsOnce", lostCommitReply)
	run("JoinWhoseReplyIsLostSucceeds", lostJoinReply)
	run("LeftoverZnodeOfAnOldSessionIsReplacedUnseen", leftoverZnode) // KAFKA-7165
	run("DeletingTheControllerZnodeEndsTheTerm", deletedControllerZnode)
	run("SessionOutlastsManyRefusedConnections", refusedConnections)
	run("ServerThatAcceptsAndSaysNothingIsPassedOver", muteServer)
	run("ReconnectNamesTheNewestZxidSeen", reconnectNamesZxid)
	run("HundredsOfMembersShareOneConnection", manyMembers)
	run("NodesStopWhenTheirZnodesAreRemoved", removedZnodes)
	run("LoadReadsManyZnodesARequest", multiReads)
	run("LoadStartsAgainWhenItsSessionBreaks", brokenMultiRead)
	run("LoadReadsSinglyFromAServerWithoutMultiRead", noMultiRead)
}

func lostElectionReply(t *testing.T, s *store) {
	var loser replyLoser
	c, _ := open(t, s, 1, loser.dial)
	first := lead(t, c)
	must(t, first.Resign(testcluster.Context(t)))

	loser.armed.Store(true)
	second, err := c.Campaign(testcluster.Context(t))
	must(t, err)
	if loser.armed.Load() || second.Epoch() != first.Epoch()+1 {
		t.Fatalf("epoch %d followed %d; reply lost: %t", second.Epoch(), first.Epoch(), !loser.armed.Load())
	}
	must(t, second.Confirm(testcluster.Context(t)))
}

func lostCommitReply(t *testing.T, s *store) {
	var loser replyLoser
	c, state := open(t, s, 1, loser.dial)
	term := lead(t, c)
	commit(t, term, testcluster.Put("changed", "1"), testcluster.Put("removed", "1"))

	// The second try finds that what it would create exists, and what it would delete does not.
	loser.armed.Store(true)
	commit(t, term, testcluster.Put("created", "2"), testcluster.Put("changed", "2"), testcluster.Delete("removed"))
	if loser.armed.Load() {
		t.Fatal("no reply was lost")
	}
	must(t, stored(t, s).Diff(state.Data()))
}

func lostJoinReply(t *testing.T, s *store) {
	var loser replyLoser
	c, _ := open(t, s, 1, loser.dial)
	m := backend.Member{ID: 7, Incarnation: 1}
	loser.armed.Store(true)
	session, err := c.Join(testcluster.Context(t), m)
	must(t, err)
	if loser.armed.Load() || !get(t, &c.live, s.layout.member(m), data).found {
		t.Fatal("the member has no znode, or no reply was lost")
	}
	must(t, session.Leave(testcluster.Context(t)))
	if get(t, &c.live, s.layout.member(m), data).found {
		t.Fatal("the znode is still there after Leave")
	}
}

func leftoverZnode(t *testing.T, s *store) {
	ctx := testcluster.Context(t)
	m, later := backend.Member{ID: 7, Incarnation: 2}, backend.Member{ID: 8, Incarnation: 2}
	old, _ := open(t, s, 1, host.Dial)
	must(t, multi{old.create(old.member(m), nil, zk.FlagEphemeral)}.apply(ctx, &old.live))
	c, _ := open(t, s, 2, host.Dial)
	events := lead(t, c).Members([]backend.Member{m})
	if e := <-events; e != (backend.MemberEvent{Member: m, Alive: true}) {
		t.Fatalf("the first event is %+v", e)
	}

	_, err := c.Join(ctx, m)
	must(t, err)
	must(t, old.Close())
	_, err = c.Join(ctx, later)
	must(t, err)
	if e := <-events; e.Member != later {
		t.Fatalf("the change of session showed as %+v", e)
	}
	if n := get(t, &c.live, c.member(m), data); !n.found || n.stat.EphemeralOwner != n.conn.id {
		t.Fatalf("the new session does not own the znode: %+v", n.stat)
	}
}

func deletedControllerZnode(t *testing.T, s *store) {
	c, _ := open(t, s, 1, host.Dial)
	term := lead(t, c)
	must(t, multi{&zk.DeleteRequest{Path: c.controller, Version: anyVersion}}.apply(testcluster.Context(t), visitor(t, s.ensemble)))
	await(t, term.Done(), "the term to end")
	if _, err := term.Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Group{testcluster.Put("late", "")})); !errors.Is(err, backend.ErrFenced) {
		t.Fatalf("a commit with no successor yet returned %v, want ErrFenced", err)
	}
}

// With the library's second of sleep after each refusal, the session would expire three times over.
func refusedConnections(t *testing.T, s *store) {
	cable := proxy.New()
	t.Cleanup(cable.Close)
	var refusals atomic.Int32
	c, _ := open(t, s, 1, func(ctx context.Context, addr string) (net.Conn, error) {
		if refusals.Add(-1) >= 0 {
			return nil, errors.New("refused")
		}
		return cable.Dial(ctx, addr)
	})
	term := lead(t, c)
	refusals.Store(60)
	cable.Drop()
	must(t, term.Confirm(testcluster.Context(t)))
	if n := get(t, visitor(t, s.ensemble), c.controller, data); !n.found || refusals.Load() > 0 {
		t.Fatalf("controller znode found: %t, with %d refusals to go", n.found, refusals.Load())
	}
}

// The library would wait for longer than the test does.
func muteServer(t *testing.T, s *store) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()
	var tried atomic.Bool
	c, _ := open(t, s, 1, func(ctx context.Context, addr string) (net.Conn, error) {
		if !tried.Swap(true) {
			addr = mute.Addr().String()
		}
		return host.Dial(ctx, addr)
	})
	must(t, lead(t, c).Confirm(testcluster.Context(t)))
}

type greetingConn struct {
	net.Conn
	once sync.Once
	zxid *atomic.Int64
}

func (c *greetingConn) Write(p []byte) (int, error) {
	if len(p) >= 16 { // or else it asks why the session is slow to come
		c.once.Do(func() { c.zxid.Store(int64(binary.BigEndian.Uint64(p[8:]))) })
	}
	return c.Conn.Write(p)
}

// That is what makes a server that is behind turn the session away.
func reconnectNamesZxid(t *testing.T, s *store) {
	var named atomic.Int64
	c, _ := open(t, s, 1, func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := host.Dial(ctx, addr)
		return &greetingConn{Conn: conn, zxid: &named}, err
	})
	lead(t, c)
	seen := get(t, &c.bulk, c.epoch, data)
	must(t, seen.conn.link.Close())
	await(t, seen.conn.lost, "the connection to be lost")
	get(t, &c.bulk, c.epoch, data)
	if named.Load() < seen.stat.Mzxid {
		t.Fatalf("the session named zxid %d after seeing %d", named.Load(), seen.stat.Mzxid)
	}
}

func manyMembers(t *testing.T, s *store) {
	const members = 300
	c, _ := open(t, s, 1, host.Dial)
	var group errgroup.Group
	for id := range int32(members) {
		group.Go(func() error {
			_, err := c.Join(t.Context(), backend.Member{ID: id, Incarnation: 3})
			return err
		})
	}
	must(t, group.Wait())
	names := get(t, &c.live, c.members, children).children
	if len(names) != members {
		t.Fatalf("%d members are live, want %d", len(names), members)
	}
	for _, name := range names {
		if n := get(t, &c.live, c.members+"/"+name, data); n.stat.EphemeralOwner != n.conn.id {
			t.Fatalf("member %s has a session of its own", name)
		}
	}
}
