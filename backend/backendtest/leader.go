package backendtest

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// This file has the steps that checks take with a controller. Each step also checks what the contract promises of it.

// A leader is a term that an attempt has won.
type leader struct {
	testcluster.Leader
	resigned bool
}

// win has the nodes campaign, and checks that the winner's epoch is the highest yet.
func (a *attempt) win(nodes ...*testcluster.Node) *leader {
	a.t.Helper()
	l := &leader{Leader: testcluster.Elect(a.t, nodes...)}
	a.leaders = append(a.leaders, l)
	if l.Epoch() <= a.model.epoch {
		a.t.Fatalf("node %d won epoch %d, but there has been an epoch %d", l.Node.ID, l.Epoch(), a.model.epoch)
	}
	a.model.epoch = l.Epoch()
	return l
}

// elect is win, and also checks that the winner has loaded just what was acknowledged.
func (a *attempt) elect(nodes ...*testcluster.Node) *leader {
	a.t.Helper()
	l := a.win(nodes...)
	a.checkLoaded(l)

	want := a.model.position
	if !a.mode.Pull {
		want = backend.Position{Epoch: l.Epoch()}
	}
	if at := l.Node.State.Position(); at.Seq != want.Seq || at.Epoch > l.Epoch() {
		a.t.Fatalf("node %d is at %v after loading in epoch %d, want %v", l.Node.ID, at, l.Epoch(), want)
	}
	return l
}

// electAny is elect among all controllers that are open.
func (a *attempt) electAny() *leader {
	a.t.Helper()
	return a.elect(a.controllers()...)
}

func (a *attempt) checkLoaded(l *leader) {
	a.t.Helper()
	if err := l.Node.State.Data().Diff(a.model.data); err != nil {
		a.t.Fatalf("what node %d loaded in epoch %d is not what was acknowledged: %v", l.Node.ID, l.Epoch(), err)
	}
}

// resign only logs an error, which a term that is over may return. Done must close either way.
func (a *attempt) resign(l *leader) {
	a.t.Helper()
	if l.resigned {
		return
	}
	l.resigned = true
	if err := l.Resign(a.ctx()); err != nil {
		a.t.Logf("node %d resigned epoch %d: %v", l.Node.ID, l.Epoch(), err)
	}
	a.await(l.Done(), "Done to close after Resign")
}

// failover resigns, and elects another node.
func (a *attempt) failover(l *leader) *leader {
	a.t.Helper()
	a.resign(l)
	return a.elect(a.controllersExcept(l.Node)...)
}

// commit is for a leader that nothing has disturbed. If the commit fails all the same, the attempt is abandoned.
func (a *attempt) commit(l *leader, groups ...testcluster.Group) {
	a.t.Helper()
	if err := a.tryCommit(l, groups...); err != nil {
		a.abandon("a commit in epoch %d failed: %w", l.Epoch(), err)
	}
}

// tryCommit returns the error of a commit, or else checks what the commit has done to the leader's State.
func (a *attempt) tryCommit(l *leader, groups ...testcluster.Group) error {
	a.t.Helper()
	state := l.Node.State
	before := state.Position()
	var readAfterApply atomic.Bool
	batch := watchedBatch{Batch: testcluster.NewBatch(groups...)}
	batch.onRead = func(int) {
		if state.Position() != before {
			readAfterApply.Store(true)
		}
	}

	at, err := l.Commit(a.ctx(), batch)
	if errors.Is(err, backend.ErrUnusable) {
		a.t.Fatalf("a commit in epoch %d failed: %v", l.Epoch(), err)
	}
	if err != nil {
		return err
	}

	if readAfterApply.Load() {
		a.t.Fatal("Commit read the batch's groups after it had applied a chunk")
	}
	want := backend.Position{Epoch: l.Epoch(), Seq: before.Seq + int64(len(batch.Chunks()))}
	if at != want || state.Position() != want {
		a.t.Fatalf("Commit returned %v with State at %v, want both %v", at, state.Position(), want)
	}
	a.model.position = at
	a.model.data.Apply(groups...)
	if err := state.Data().Diff(a.model.data); err != nil {
		a.t.Fatalf("the leader's State after a commit: %v", err)
	}
	return nil
}

// committing returns a call that commits the groups, for mustFail.
func committing(l *leader, groups ...testcluster.Group) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := l.Commit(ctx, testcluster.NewBatch(groups...))
		return err
	}
}

// checkStore checks that Store.Read finds just what was acknowledged.
func (a *attempt) checkStore() {
	a.t.Helper()
	state := testcluster.NewState()
	err := a.cluster.Store.Read(a.ctx(), state)
	switch {
	case a.embedded() && errors.Is(err, errors.ErrUnsupported):
		return
	case errors.Is(err, backend.ErrUnusable), errors.Is(err, errors.ErrUnsupported):
		a.t.Fatalf("Store.Read: %v", err)
	case err != nil:
		a.abandon("Store.Read failed: %w", err)
	}
	if err := state.Data().Diff(a.model.data); err != nil {
		a.t.Fatalf("what Store.Read found is not what was acknowledged: %v", err)
	}
}

// A watchedBatch calls onRead with a group's index each time that the backend reads one of the group's entries.
type watchedBatch struct {
	*testcluster.Batch
	onRead func(group int)
}

func (b watchedBatch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		index := 0
		for group := range b.Batch.Groups() {
			if !yield(b.watch(index, group)) {
				return
			}
			index++
		}
	}
}

func (b watchedBatch) watch(index int, group iter.Seq[backend.Entry]) iter.Seq[backend.Entry] {
	return func(yield func(backend.Entry) bool) {
		for e := range group {
			b.onRead(index)
			if !yield(e) {
				return
			}
		}
	}
}
