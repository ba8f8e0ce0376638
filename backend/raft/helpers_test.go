package raft

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/admission"
)

// start opens every controller of a new cluster, and spares it the wait for a first election.
func start(tb testing.TB, cfg testcluster.Config) *testcluster.Cluster {
	tb.Helper()
	c := testcluster.Start(tb, Driver(), cfg)
	testcluster.Open(tb, c.Controllers...)
	testcluster.AwaitVoting(tb, c.Controllers...)
	startElection(tb, c.Controllers[0])
	return c
}

func startElection(tb testing.TB, n *testcluster.Node) {
	tb.Helper()
	must(tb, voterOf(n).transport.startElection())
}

// noTimeout is a failure timeout that outlasts every wait of a test, so that no timer starts an election.
const noTimeout = 4 * testcluster.Timeout

// longTimeout is a failure timeout that no stall of a busy machine reaches.
const longTimeout = 10 * time.Second

// voterOf returns nil for a broker.
func voterOf(n *testcluster.Node) *voter {
	if v := n.Coordinator.(*quorum.Coordinator).Voter; v != nil {
		return v.Log.(*voter)
	}
	return nil
}

func protocolOf(tb testing.TB, c backend.Config) *protocol {
	p, err := newProtocol(c)
	must(tb, err)
	return p
}

// newFakeLeader returns a transport with no raft behind it, through which a test sends requests as voter 1.
// It has a final log id of its own. leads says whether a request that fails is repeated.
func newFakeLeader(
	t *testing.T, c *testcluster.Cluster, dial func(context.Context, string) (net.Conn, error), leads func(uint64) bool,
) *transport {
	network := quorum.NewNetwork(protocolOf(t, c.Config).settings, backend.Node{ID: 1, Dial: dial})
	t.Cleanup(network.Close)
	// These are 16 bytes of id, 8 bytes that say epoch 1, and one byte that says that the id is final.
	identity, err := quorum.NewLogIdentity([]byte{0: 1, 23: 1, 24: 1}, nil, nil)
	must(t, err)
	tr := newTransport(transportOptions{
		network:   network,
		identity:  identity,
		admission: func() admission.State { return admission.State{Record: admission.Record{Admitted: true}} },
		leads:     leads,
		stalled:   func() bool { return false },
		log:       hclog.NewNullLogger(),
	})
	t.Cleanup(func() { _ = tr.Close() })
	return tr
}

func fakeLeaderHeader() hraft.RPCHeader {
	return hraft.RPCHeader{ProtocolVersion: hraft.ProtocolVersionMax, ID: []byte("1"), Addr: []byte("1")}
}

func others(c *testcluster.Cluster, not *testcluster.Node) []*testcluster.Node {
	var rest []*testcluster.Node
	for _, n := range c.Controllers {
		if n != not {
			rest = append(rest, n)
		}
	}
	return rest
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// commit commits a group, and adds it to want.
func commit(tb testing.TB, term backend.Term, want testcluster.Data, group testcluster.Group) backend.Position {
	tb.Helper()
	at, err := term.Commit(testcluster.Context(tb), testcluster.NewBatch(group))
	must(tb, err)
	want.Apply(group)
	return at
}

// commitPastTheLog commits small entries until the leader has trimmed the start of its log.
func commitPastTheLog(tb testing.TB, l testcluster.Leader, want testcluster.Data) {
	tb.Helper()
	v := voterOf(l.Node)
	before := v.raft.LastIndex()
	for i := range 100 * recentEntries {
		commit(tb, l, want, testcluster.Fill(fmt.Sprint("key", i), 1, 100))
		first, err := v.db.FirstIndex()
		must(tb, err)
		if first > before+1 {
			return
		}
	}
	tb.Fatal("the log was never trimmed")
}

func awaitData(tb testing.TB, want testcluster.Data, nodes ...*testcluster.Node) {
	tb.Helper()
	for _, n := range nodes {
		testcluster.Eventually(tb, func() error { return n.State.Data().Diff(want) })
	}
}

func receive[T any](tb testing.TB, ch <-chan T, what string) T {
	tb.Helper()
	select {
	case v := <-ch:
		return v
	case <-time.After(testcluster.Timeout):
		tb.Fatal("waited in vain for " + what)
		panic("unreachable")
	}
}

// wantError checks that err wraps kind, unless that is nil, and that its text has each of the words.
func wantError(tb testing.TB, err, kind error, words ...string) {
	tb.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) {
		tb.Fatalf("got the error %v, want %v", err, kind)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			tb.Fatalf("the error %q does not say %q", err, w)
		}
	}
}
