package raft

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/losstest"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestLostData(t *testing.T) { losstest.Run(t, Driver()) }

// founded returns a cluster whose voters all hold some data, and a broker that has seen its controller.
func founded(t *testing.T, voters int) (*testcluster.Cluster, testcluster.Leader, *testcluster.Node, testcluster.Data) {
	c, want := start(t, testcluster.Config{Quorum: voters, FailureTimeout: calm}), testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	commit(t, l, want, testcluster.Fill("key", 3, 10))
	awaitData(t, want, c.Controllers...)
	broker := c.Broker(t, 10)
	for _, err := range broker.Observe(testcluster.Context(t)) {
		must(t, err)
		break
	}
	return c, l, broker, want
}

func wantStopped(t *testing.T, n *testcluster.Node, words ...string) {
	t.Helper()
	wantError(t, testcluster.ObserveToTheEnd(testcluster.Context(t), n), backend.ErrUnusable, words...)
	_, err := n.Join(t.Context(), backend.Member{ID: n.ID})
	wantError(t, err, backend.ErrUnusable, words...)
	if v := voterOf(n); v != nil {
		receive(t, v.Life.Done(), "the voter to stop")
		_, err = n.Campaign(t.Context())
		wantError(t, err, backend.ErrUnusable, words...)
	}
}

// beginAgain has emptied voters make a history whose terms are past those of the old one.
func beginAgain(t *testing.T, past int64, nodes ...*testcluster.Node) (testcluster.Leader, testcluster.Data) {
	testcluster.Open(t, nodes...)
	testcluster.AwaitVoting(t, nodes...)
	must(t, voterOf(nodes[0]).transport.standNow())
	l, fresh := testcluster.Elect(t, nodes[0]), testcluster.Data{}
	for l.Epoch() <= past+2 {
		must(t, l.Resign(testcluster.Context(t)))
		l = testcluster.Elect(t, nodes[0])
	}
	commit(t, l, fresh, testcluster.Fill("fresh", 1, 10))
	return l, fresh
}

func TestBrokerStopsAtEmptiedVoters(t *testing.T) {
	c, _, broker, _ := founded(t, 3)
	testcluster.Empty(t, c.Controllers...)
	testcluster.Open(t, c.Controllers[:2]...)
	wantStopped(t, broker, "voters [1 2]", "restore the voters' directories")
}

func TestBrokerStopsAtEmptiedVotersOfWhichItHasNeverReachedOne(t *testing.T) {
	c, l, _, _ := founded(t, 3)
	unseen := c.Controllers[l.Node.ID%3]
	testcluster.Close(t, unseen)
	broker := c.Broker(t, 11)
	for _, err := range broker.Observe(testcluster.Context(t)) {
		must(t, err)
		break
	}
	testcluster.Empty(t, c.Controllers...)
	testcluster.Open(t, unseen, l.Node)
	wantStopped(t, broker, "has lost its data")
}

func TestBrokerStopsAtAHistoryThatBeganWhileItWasAway(t *testing.T) {
	for _, voters := range []int{1, 3} {
		c, old, broker, _ := founded(t, voters)
		broker.Link.Cut()
		testcluster.Empty(t, c.Controllers...)
		beginAgain(t, old.Epoch(), c.Controllers...)
		broker.Link.Heal()
		wantStopped(t, broker, "restore the voters' directories")
	}
}

// With one stranger in sight the survivor does not stop, so only its transport protects it.
func TestLeaderOfAnotherHistoryCannotOverwriteAVoter(t *testing.T) {
	c, _, _, _ := founded(t, 3)
	survivor := c.Controllers[2]
	testcluster.Close(t, c.Controllers[:2]...)
	before := voterOf(survivor).raft.LastIndex()
	n := seat.NewNetwork(settingsOf(t, c.Config).Settings, backend.Node{ID: 1, Dial: c.Controllers[0].Link.Dial})
	defer n.Close()
	other := settledHistory(t)
	tr := newTransport(n, other, admitted, hclog.NewNullLogger(), func(uint64) bool { return false })
	defer tr.Close()
	header := hraft.RPCHeader{ProtocolVersion: hraft.ProtocolVersionMax, ID: []byte("1"), Addr: []byte("1")}
	for _, entries := range [][]*hraft.Log{nil, {{Index: 2, Term: 99}}} {
		req := &hraft.AppendEntriesRequest{RPCHeader: header, Term: 99, Entries: entries}
		wantError(t, tr.AppendEntries("3", "3", req, &hraft.AppendEntriesResponse{}), nil, seat.ErrOtherHistory.Error())
	}
	req := &hraft.InstallSnapshotRequest{RPCHeader: header, Term: 99}
	err := tr.InstallSnapshot("3", "3", req, &hraft.InstallSnapshotResponse{}, strings.NewReader(""))
	wantError(t, err, nil, seat.ErrOtherHistory.Error())
	if r := voterOf(survivor).raft; r.LastIndex() < before || r.CurrentTerm() >= 99 {
		t.Fatalf("the voter is at entry %d of %d, in term %d", r.LastIndex(), before, r.CurrentTerm())
	}
}

func TestVotersCanBeEmptiedOneAfterAnother(t *testing.T) {
	c, l, broker, want := founded(t, 3)
	for _, n := range others(c, l.Node) {
		testcluster.Empty(t, n)
		testcluster.Open(t, n)
		awaitData(t, want, n)
		testcluster.AwaitVoting(t, n)
		for _, watcher := range []*testcluster.Node{broker, l.Node} {
			testcluster.Eventually(t, func() error { return watcher.Coordinator.(*seat.Coordinator).Stranger(n.ID) })
		}
	}
	commit(t, l, want, testcluster.Fill("more", 1, 10))
	awaitData(t, want, c.Controllers...)
	_, err := broker.Join(t.Context(), backend.Member{ID: 10})
	must(t, err)
}

func TestVoterAmongThoseOfAnotherClusterStops(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: calm})
	testcluster.Empty(t, c.Controllers[2])
	other := c.Config
	other.ClusterID = "other"
	store, err := Driver().Configure(other)
	must(t, err)
	must(t, c.Controllers[2].OpenOn(t.Context(), store))
	wantStopped(t, c.Controllers[2], "another cluster", "correct the controllers' addresses")
	must(t, voterOf(c.Controllers[0]).transport.standNow())
	testcluster.Elect(t, c.Controllers[:2]...)
}
