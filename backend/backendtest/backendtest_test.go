package backendtest_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// flawVariable names the flaw of the backend that a child process runs the suite on.
const flawVariable = "TEST_FLAW"

func TestSuiteCatchesABrokenBackend(t *testing.T) {
	if flaw := os.Getenv(flawVariable); flaw != "" {
		backendtest.Run(t, &flawed{flaw: flaw})
		return
	}
	for _, c := range []struct{ flaw, check, want string }{
		{"no-fencing", "log/ResignedTermCannotCommit", "a commit by a resigned term succeeded"},
		{"no-fencing", "keys/ResignedTermCannotCommit", "a commit by a resigned term succeeded"},
		{"drops-commits", "log/CommitsAndEpochsSurvive", "is not what was acknowledged"},
		{"drops-commits", "keys/CommitsAndEpochsSurvive", "is not what was acknowledged"},
		{"reorders-groups", "keys/InterruptedCommit", "an earlier group has not landed whole"},
		{"repeats-epochs", "log/EpochsRise", "but there has been an epoch"},
		{"always-confirms", "log/ResignedTermCannotCommit", "Confirm by a resigned term succeeded"},
		{"never-commits", "log/StandbysFollow", "in each of 3 attempts"},
	} {
		t.Run(c.flaw+"/"+c.check, func(t *testing.T) {
			// The suite runs in a child process, since it is meant to fail.
			pattern := "^TestSuiteCatchesABrokenBackend$/" + c.check
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+pattern)
			child.Env = append(os.Environ(), flawVariable+"="+c.flaw)
			out, err := child.CombinedOutput()
			if err == nil || !strings.Contains(string(out), c.want) {
				t.Errorf("the suite ended with %v, want a failure that says %q:\n%s", err, c.want, out)
			}
		})
	}
}

// flawed is the in-memory backend with one promise broken.
type flawed struct {
	memstore.Driver
	flaw   string
	latest atomic.Pointer[flawedTerm]
}

func (d *flawed) Configure(c backend.Config) (backend.Store, error) {
	store, err := d.Driver.Configure(c)
	return flawedStore{Store: store, driver: d}, err
}

type flawedStore struct {
	backend.Store
	driver *flawed
}

func (s flawedStore) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	c, err := s.Store.Open(ctx, n)
	return flawedNode{Coordinator: c, driver: s.driver, state: n.State}, err
}

type flawedNode struct {
	backend.Coordinator
	driver *flawed
	state  backend.State
}

func (n flawedNode) Campaign(ctx context.Context) (backend.Term, error) {
	term, err := n.Coordinator.Campaign(ctx)
	if err != nil {
		return nil, err
	}
	t := &flawedTerm{Term: term, node: n}
	n.driver.latest.Store(t)
	return t, nil
}

type flawedTerm struct {
	backend.Term
	node flawedNode
}

func (t *flawedTerm) Epoch() int64 {
	if t.node.driver.flaw == "repeats-epochs" {
		return min(t.Term.Epoch(), 2)
	}
	return t.Term.Epoch()
}

func (t *flawedTerm) Confirm(ctx context.Context) error {
	if t.node.driver.flaw == "always-confirms" {
		return nil
	}
	return t.Term.Confirm(ctx)
}

func (t *flawedTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	switch t.node.driver.flaw {
	case "no-fencing":
		// The latest term commits for any earlier one.
		return t.node.driver.latest.Load().Term.Commit(ctx, b)
	case "drops-commits":
		// The State gets the chunk, and the store does not.
		at := backend.Position{Epoch: t.Epoch(), Seq: t.node.state.Position().Seq + 1}
		return at, t.node.state.Apply(at, b.Chunks()[0])
	case "reorders-groups":
		return t.Term.Commit(ctx, reversed{b})
	case "never-commits":
		return backend.Position{}, errors.New("out of order")
	}
	return t.Term.Commit(ctx, b)
}

// reversed is a batch whose groups come in the wrong order.
type reversed struct{ backend.Batch }

func (b reversed) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	groups := slices.Collect(b.Batch.Groups())
	slices.Reverse(groups)
	return slices.Values(groups)
}
