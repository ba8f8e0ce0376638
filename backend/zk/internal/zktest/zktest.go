// Package zktest has the helpers that the tests of backend/zk and of the packages below it share.
package zktest

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

// LongTimeout is a failure timeout that a busy machine does not reach by accident.
const LongTimeout = 10 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await waits until done is closed. what names the event for the failure's message.
func Await(t *testing.T, done <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(testcluster.Timeout):
		t.Fatalf("waited %v for %s", testcluster.Timeout, what)
	}
}

// WantText expects an error of one line that has text.
func WantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %q, want one line with %q", err, text)
	}
}

// WantUnusable is WantText for an error that must stop a node.
func WantUnusable(t *testing.T, err error, text string) {
	t.Helper()
	WantText(t, err, text)
	if !errors.Is(err, backend.ErrUnusable) {
		t.Fatalf("%q would be retried", err)
	}
}

// NewBroker describes a node that has no State.
func NewBroker(t *testing.T, id int32) backend.Node {
	return backend.Node{ID: id, Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler), Dial: host.Dial}
}

// NewController describes a node that has an empty State, and returns that too.
func NewController(t *testing.T, id int32) (backend.Node, *testcluster.State) {
	state := testcluster.NewState()
	n := NewBroker(t, id)
	n.State = state
	return n, state
}

// Open opens a node until the test ends.
func Open(t *testing.T, s backend.Store, n backend.Node) backend.Coordinator {
	t.Helper()
	c, err := s.Open(testcluster.Context(t), n)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// Lead returns a new term of c, loaded.
func Lead(t *testing.T, c backend.Coordinator) backend.Term {
	t.Helper()
	term, err := c.Campaign(testcluster.Context(t))
	must(t, err)
	must(t, term.Load(testcluster.Context(t)))
	return term
}

// Commit commits entries as one group.
func Commit(t *testing.T, term backend.Term, entries ...backend.Entry) {
	t.Helper()
	_, err := term.Commit(testcluster.Context(t), testcluster.NewBatch(entries))
	must(t, err)
}

// Stored returns everything committed.
func Stored(t *testing.T, s backend.Store) testcluster.Data {
	t.Helper()
	state := testcluster.NewState()
	must(t, s.Read(testcluster.Context(t), state))
	return state.Data()
}
