package raft

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/admission"
)

// start opens every controller of a new cluster, and spares it the wait for a first election.
func start(tb testing.TB, cfg testcluster.Config) *testcluster.Cluster {
	tb.Helper()
	c := testcluster.Start(tb, Driver(), cfg)
	testcluster.Open(tb, c.Controllers...)
	testcluster.AwaitVoting(tb, c.Controllers...)
	must(tb, voterOf(c.Controllers[0]).transport.standNow())
	return c
}

// calm is a failure timeout that no stall of a busy machine reaches.
const calm = 10 * time.Second

func voterOf(n *testcluster.Node) *voter {
	if v := n.Coordinator.(*seat.Coordinator).Voter; v != nil {
		return v.Log.(*voter)
	}
	return nil
}

func settingsOf(tb testing.TB, c backend.Config) *settings {
	s, err := newSettings(c)
	must(tb, err)
	return s
}

// settledHistory has an id of its own, from term 1.
func settledHistory(tb testing.TB) *seat.History {
	h, err := seat.NewHistory([]byte{0: 1, 23: 1, 24: 1}, nil, nil)
	must(tb, err)
	return h
}

func others(c *testcluster.Cluster, not *testcluster.Node) (rest []*testcluster.Node) {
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

// wantError checks that err is kind, and that its text has each of the words.
func wantError(tb testing.TB, err, kind error, words ...string) {
	tb.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		tb.Fatalf("got the error %v, want %v", err, kind)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			tb.Fatalf("the error %q does not say %q", err, w)
		}
	}
}

// admitted is the gate of an ordinary voter.
func admitted() admission.State { return admission.State{Record: admission.Record{Admitted: true}} }
