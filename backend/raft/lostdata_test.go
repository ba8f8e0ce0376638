package raft

import (
	"strings"
	"testing"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/losstest"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestLostData(t *testing.T) { losstest.Run(t, Driver()) }

// startWithData returns a cluster whose voters all hold some data, its leader, and that data.
func startWithData(t *testing.T, voters int) (*testcluster.Cluster, testcluster.Leader, testcluster.Data) {
	c := start(t, testcluster.Config{Quorum: voters, FailureTimeout: longTimeout})
	l := testcluster.Elect(t, c.Controllers...)
	want := testcluster.Data{}
	commit(t, l, want, testcluster.Fill("key", 3, 10))
	awaitData(t, want, c.Controllers...)
	return c, l, want
}

// startBroker returns a broker that has seen the controller, and so knows the id of the log.
func startBroker(t *testing.T, c *testcluster.Cluster) *testcluster.Node {
	broker := c.Broker(t, 10)
	testcluster.AwaitController(t, broker)
	return broker
}

// wantStopped checks that a node refuses every call with ErrUnusable and the given words.
func wantStopped(t *testing.T, n *testcluster.Node, words ...string) {
	t.Helper()
	wantError(t, testcluster.ObserveToTheEnd(testcluster.Context(t), n), backend.ErrUnusable, words...)
	_, err := n.Join(t.Context(), backend.Member{ID: n.ID})
	wantError(t, err, backend.ErrUnusable, words...)
	if v := voterOf(n); v != nil {
		receive(t, v.Lifetime.Done(), "the voter to stop")
		_, err = n.Campaign(t.Context())
		wantError(t, err, backend.ErrUnusable, words...)
	}
}

// beginNewLog has emptied voters begin a new log, and raise its epoch well past the old log's.
func beginNewLog(t *testing.T, oldEpoch int64, nodes ...*testcluster.Node) {
	testcluster.Open(t, nodes...)
	testcluster.AwaitVoting(t, nodes...)
	startElection(t, nodes[0])
	l := testcluster.Elect(t, nodes[0])
	for l.Epoch() <= oldEpoch+2 {
		must(t, l.Resign(testcluster.Context(t)))
		l = testcluster.Elect(t, nodes[0])
	}
	commit(t, l, testcluster.Data{}, testcluster.Fill("fresh", 1, 10))
}

func TestBrokerStopsAtEmptiedVoters(t *testing.T) {
	c, _, _ := startWithData(t, 3)
	broker := startBroker(t, c)
	testcluster.Empty(t, c.Controllers...)
	testcluster.Open(t, c.Controllers[:2]...)
	wantStopped(t, broker, "voters [1 2]", "restore the voters' directories")
}

func TestBrokerStopsAtEmptiedVotersOfWhichItHasNeverReachedOne(t *testing.T) {
	c, l, _ := startWithData(t, 3)
	unseen := others(c, l.Node)[0]
	testcluster.Close(t, unseen)
	broker := startBroker(t, c)

	testcluster.Empty(t, c.Controllers...)
	testcluster.Open(t, unseen, l.Node)
	wantStopped(t, broker, "has lost its data")
}

func TestBrokerStopsAtALogThatBeganWhileItWasAway(t *testing.T) {
	for _, voters := range []int{1, 3} {
		c, old, _ := startWithData(t, voters)
		broker := startBroker(t, c)

		broker.Link.Cut()
		testcluster.Empty(t, c.Controllers...)
		beginNewLog(t, old.Epoch(), c.Controllers...)
		broker.Link.Heal()
		wantStopped(t, broker, "restore the voters' directories")
	}
}

// A voter that sees just one foreign voter does not stop, so only its transport protects its log.
func TestLeaderOfAnotherLogCannotOverwriteAVoter(t *testing.T) {
	c, _, _ := startWithData(t, 3)
	survivor := voterOf(c.Controllers[2]).raft
	testcluster.Close(t, c.Controllers[:2]...)
	before := survivor.LastIndex()
	foreign := newFakeLeader(t, c, c.Controllers[0].Link.Dial, func(uint64) bool { return false })
	const term = 99

	// A heartbeat, an entry and a snapshot are all refused.
	heartbeat := &hraft.AppendEntriesRequest{RPCHeader: fakeLeaderHeader(), Term: term}
	entry := &hraft.AppendEntriesRequest{RPCHeader: fakeLeaderHeader(), Term: term}
	entry.Entries = []*hraft.Log{{Index: 2, Term: term}}
	for _, req := range []*hraft.AppendEntriesRequest{heartbeat, entry} {
		err := foreign.AppendEntries("3", "3", req, &hraft.AppendEntriesResponse{})
		wantError(t, err, nil, quorum.ErrOtherLog.Error())
	}
	install := &hraft.InstallSnapshotRequest{RPCHeader: fakeLeaderHeader(), Term: term}
	err := foreign.InstallSnapshot("3", "3", install, &hraft.InstallSnapshotResponse{}, strings.NewReader(""))
	wantError(t, err, nil, quorum.ErrOtherLog.Error())

	if survivor.LastIndex() < before || survivor.CurrentTerm() >= term {
		t.Fatalf("the voter is at entry %d of %d, in term %d", survivor.LastIndex(), before, survivor.CurrentTerm())
	}
}

func TestVotersCanBeEmptiedOneAfterAnother(t *testing.T) {
	c, l, want := startWithData(t, 3)
	broker := startBroker(t, c)
	for _, n := range others(c, l.Node) {
		testcluster.Empty(t, n)
		testcluster.Open(t, n)
		awaitData(t, want, n)
		testcluster.AwaitVoting(t, n)

		// Nobody holds the loss against the voter once it is refilled.
		for _, watcher := range []*testcluster.Node{broker, l.Node} {
			coordinator := watcher.Coordinator.(*quorum.Coordinator)
			testcluster.Eventually(t, func() error { return coordinator.WhyForeign(n.ID) })
		}
	}
	commit(t, l, want, testcluster.Fill("more", 1, 10))
	awaitData(t, want, c.Controllers...)
	_, err := broker.Join(t.Context(), backend.Member{ID: 10})
	must(t, err)
}

func TestVoterAmongThoseOfAnotherClusterStops(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: longTimeout})
	testcluster.Empty(t, c.Controllers[2])
	other := c.Config
	other.ClusterID = "other"
	store, err := Driver().Configure(other)
	must(t, err)
	must(t, c.Controllers[2].OpenOn(t.Context(), store))
	wantStopped(t, c.Controllers[2], "another cluster", "correct the controllers' addresses")

	// The other two voters go on.
	startElection(t, c.Controllers[0])
	testcluster.Elect(t, c.Controllers[:2]...)
}
