package zk

import (
	"errors"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/proxy"
)

// TestSessions runs checks in which no session is meant to expire, on one server.
// Each has a root of its own, since the znodes of a closed node may outlast it.
func TestSessions(t *testing.T) {
	need.ZooKeeper(t)
	config := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: zktest.LongTimeout}).Config
	config.Scratch = true
	run := func(name string, check func(*testing.T, *store)) {
		config.ClusterID = name
		t.Run(name, func(t *testing.T) { check(t, configure(t, config)) })
	}

	run("ElectionWhoseReplyIsLostIsRecognised", lostElectionReply)
	run("CommitWhoseReplyIsLostLandsOnce", lostCommitReply)
	run("DeletingTheControllerZnodeEndsTheTerm", deletedControllerZnode)
	run("TermOutlastsManyRefusedConnections", refusedConnections)

	run("JoinWhoseReplyIsLostSucceeds", lostJoinReply)
	run("LeftoverZnodeOfAnOldSessionIsReplacedUnseen", leftoverZnode) // KAFKA-7165
	run("HundredsOfMembersShareOneConnection", manyMembers)

	run("NodesStopWhenTheirZnodesAreRemoved", removedZnodes)

	run("LoadReadsManyZnodesARequest", multiReads)
	run("LoadStartsAgainWhenItsSessionBreaks", brokenMultiRead)
	run("LoadReadsSinglyFromAServerWithoutMultiRead", noMultiRead)
}

func lostElectionReply(t *testing.T, s *store) {
	ctx := testcluster.Context(t)
	var loser replyLoser
	c, _ := openControllerVia(t, s, 1, loser.dial)
	first := zktest.Lead(t, c)
	must(t, first.Resign(ctx))

	loser.armed.Store(true)
	second, err := c.Campaign(ctx)
	must(t, err)

	if loser.armed.Load() {
		t.Fatal("no reply was lost")
	}
	if second.Epoch() != first.Epoch()+1 {
		t.Fatalf("epoch %d followed %d", second.Epoch(), first.Epoch())
	}
	must(t, second.Confirm(ctx))
}

func lostCommitReply(t *testing.T, s *store) {
	var loser replyLoser
	c, state := openControllerVia(t, s, 1, loser.dial)
	term := zktest.Lead(t, c)
	zktest.Commit(t, term, testcluster.Put("changed", "1"), testcluster.Put("removed", "1"))

	// The second try finds that what it would create exists, and what it would delete does not.
	loser.armed.Store(true)
	zktest.Commit(t, term, testcluster.Put("created", "2"), testcluster.Put("changed", "2"), testcluster.Delete("removed"))

	if loser.armed.Load() {
		t.Fatal("no reply was lost")
	}
	must(t, zktest.Stored(t, s).Diff(state.Data()))
}

func deletedControllerZnode(t *testing.T, s *store) {
	c, _ := openController(t, s, 1)
	term := zktest.Lead(t, c)

	apply(t, admin(t, s).Data, client.Multi{client.Delete(s.layout.controller)})

	zktest.Await(t, term.Done(), "the term to end")
	_, err := term.Commit(testcluster.Context(t), batchOf(testcluster.Put("late", "")))
	if !errors.Is(err, backend.ErrFenced) {
		t.Fatalf("a commit with no successor yet returned %v, want ErrFenced", err)
	}
}

func refusedConnections(t *testing.T, s *store) {
	network := proxy.New()
	t.Cleanup(network.Close)
	refuser := zktest.Refuser{Next: network.Dial}
	c, _ := openControllerVia(t, s, 1, refuser.Dial)
	term := zktest.Lead(t, c)

	refuser.Left.Store(60)
	network.Drop()

	must(t, term.Confirm(testcluster.Context(t)))
	if !get(t, admin(t, s).Data, s.layout.controller).Found {
		t.Fatal("the controller znode is gone")
	}
	if left := refuser.Left.Load(); left > 0 {
		t.Fatalf("there are %d refusals to go", left)
	}
}
