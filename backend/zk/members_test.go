package zk

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
)

// The functions of this file are checks of TestSessions.

func lostJoinReply(t *testing.T, s *store) {
	ctx := testcluster.Context(t)
	var loser replyLoser
	c, _ := openControllerVia(t, s, 1, loser.dial)
	member := backend.Member{ID: 7, Incarnation: 1}
	hasZnode := func() bool { return get(t, c.client.Control, s.layout.member(member)).Found }

	loser.armed.Store(true)
	session, err := c.Join(ctx, member)
	must(t, err)
	if loser.armed.Load() {
		t.Fatal("no reply was lost")
	}
	if !hasZnode() {
		t.Fatal("the member has no znode")
	}

	must(t, session.Leave(ctx))
	if hasZnode() {
		t.Fatal("the znode is still there after Leave")
	}
}

func leftoverZnode(t *testing.T, s *store) {
	ctx := testcluster.Context(t)
	member := backend.Member{ID: 7, Incarnation: 2}
	path := s.layout.member(member)

	// An old session has the member's znode, and the controller sees the member alive.
	old, _ := openController(t, s, 1)
	apply(t, old.client.Control, client.Multi{s.layout.createEphemeral(path, nil)})
	c, _ := openController(t, s, 2)
	events := zktest.Lead(t, c).Members([]backend.Member{member})
	if e := <-events; e != (backend.MemberEvent{Member: member, Alive: true}) {
		t.Fatalf("the first event is %+v", e)
	}

	// The member joins on a new session, and the old one ends.
	_, err := c.Join(ctx, member)
	must(t, err)
	must(t, old.Close())

	// The next event must be about a member that joins after all that.
	later := backend.Member{ID: 8, Incarnation: 2}
	_, err = c.Join(ctx, later)
	must(t, err)
	if e := <-events; e.Member != later {
		t.Fatalf("the change of session showed as %+v", e)
	}
	if n := get(t, c.client.Control, path); !n.OwnedByReader() {
		t.Fatalf("the new session does not own the znode: %+v", n.Stat)
	}
}

func manyMembers(t *testing.T, s *store) {
	const members = 300
	c, _ := openController(t, s, 1)
	var joining errgroup.Group
	for id := range int32(members) {
		joining.Go(func() error {
			_, err := c.Join(t.Context(), backend.Member{ID: id, Incarnation: 3})
			return err
		})
	}
	must(t, joining.Wait())

	names := read(t, c.client.Control, s.layout.members, client.GetChildren).Children
	if len(names) != members {
		t.Fatalf("%d members are live, want %d", len(names), members)
	}
	for _, name := range names {
		if !get(t, c.client.Control, s.layout.members+"/"+name).OwnedByReader() {
			t.Fatalf("member %s has a session of its own", name)
		}
	}
}
