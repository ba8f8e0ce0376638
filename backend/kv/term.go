package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

var errResigned = errors.New("the controller has resigned")

// A term lasts as long as its lease. It is a [backend.Term] and a [modes.Term].
//
// Each write of metadata depends on the version of a fence key. A takeover, a resignation and a barrier
// rewrite all of those, and so fail every write that is still on its way.
type term struct {
	node   *coordinator
	lease  *lease
	writer *modes.Writer

	life context.Context
	end  context.CancelCauseFunc

	// freeFences has the index of each fence key that no write is using.
	freeFences chan int
	// fences needs no lock: only Barrier sets it, and it never runs beside Write.
	fences []Version

	mu       sync.Mutex // keeps Members from adding to tasks during a resignation
	tasks    sync.WaitGroup
	resigned bool
}

func fenceChanges() []backend.Entry {
	changes := make([]backend.Entry, MaxInFlight)
	for i := range changes {
		changes[i] = backend.Entry{Key: fenceKey(i), Value: anyValue()}
	}
	return changes
}

func (c *coordinator) beginTerm(held *lease) (backend.Term, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errClosed
	}

	t := &term{node: c, lease: held, freeFences: make(chan int, MaxInFlight)}
	for i := range MaxInFlight {
		t.freeFences <- i
	}
	t.life, t.end = context.WithCancelCause(c.link.life)
	t.writer = c.replica.Lead(t)
	t.tasks.Go(func() { t.stepDown(held.keepRenewing(t.life)) })
	t.tasks.Go(func() { t.stepDown(held.awaitExpiry(t.life)) })
	c.latestTerm = t
	return t, nil
}

// stepDown ends the term, unless it is over.
func (t *term) stepDown(reason error) {
	if t.life.Err() == nil {
		t.node.node.Log.Warn("the term is over", "epoch", t.Epoch(), "reason", reason)
		t.end(reason)
	}
}

// noteFenced ends a term that the store has shown to be over, and returns err.
func (t *term) noteFenced(err error) error {
	if errors.Is(err, backend.ErrFenced) {
		t.stepDown(err)
	}
	return err
}

func (t *term) Epoch() int64 { return t.lease.value.Epoch }

func (t *term) Done() <-chan struct{} { return t.life.Done() }

// Load reads through [data].
func (t *term) Load(ctx context.Context) error { return t.writer.Load(ctx) }

// Commit turns a batch into calls of Write and Barrier, as the mode requires.
func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	return t.writer.Commit(ctx, b)
}

// Write makes one try at a fenced write.
func (t *term) Write(ctx context.Context, txn modes.Txn) error {
	fence := <-t.freeFences
	defer func() { t.freeFences <- fence }()

	w := ifUnchanged(Item{Key: fenceKey(fence), Version: t.fences[fence]})
	prefix := spacePrefix(txn.Space)
	w.changes = make([]backend.Entry, len(txn.Ops), len(txn.Ops)+1)
	for i, op := range txn.Ops {
		w.changes[i] = backend.Entry{Key: prefix + op.Key, Value: op.Value}
	}
	if txn.Tail != nil {
		return t.append(ctx, w, txn.Tail)
	}

	_, err := t.node.link.apply(ctx, t.node.timers.bulk(), w)
	if errors.Is(err, ErrConflict) {
		return t.noteFenced(t.lease.fencedError())
	}
	return err
}

// append makes a write that also moves the log's tail, from where this node last saw it.
func (t *term) append(ctx context.Context, w write, move *modes.TailMove) error {
	tail := t.node.data.tail.Load()
	if !bytes.Equal(tail.Value, move.From) {
		return t.blameMovedTail(ctx)
	}
	w.when = append(w.when, Condition{Key: tailKey(), Version: tail.Version})
	w.changes = append(w.changes, backend.Entry{Key: tailKey(), Value: move.To})

	versions, err := t.node.link.apply(ctx, t.node.timers.bulk(), w)
	if errors.Is(err, ErrConflict) {
		return t.blameMovedTail(ctx)
	}
	if err != nil {
		return err
	}
	t.node.data.tail.Store(&Item{Value: move.To, Version: versions[len(versions)-1]})
	return nil
}

// blameMovedTail says why an append was refused. As a rule that is because the term is over.
func (t *term) blameMovedTail(ctx context.Context) error {
	if err := t.Confirm(ctx); err != nil {
		return t.noteFenced(t.lease.fencedError())
	}
	err := fmt.Errorf("%w: the key %s was changed by someone other than the controller", backend.ErrUnusable, tailKey())
	t.stepDown(err)
	return fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
}

// Barrier rewrites the fence keys, and learns their new versions.
func (t *term) Barrier(ctx context.Context) error {
	versions, err := t.lease.renew(ctx, fenceChanges()...)
	if err != nil {
		return t.noteFenced(err)
	}
	t.fences = versions
	return nil
}

// Confirm writes, since a server may answer a read without its quorum.
func (t *term) Confirm(ctx context.Context) error {
	if cause := context.Cause(t.life); cause != nil {
		return fmt.Errorf("%w (%s)", t.lease.fencedError(), cause.Error())
	}
	ctx, cancel := modes.EndWith(ctx, t.life)
	defer cancel()
	return t.noteFenced(t.lease.renewUntilDone(ctx))
}

// Resign does nothing the second time, since Close resigns too.
func (t *term) Resign(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.resigned {
		return nil
	}
	t.resigned = true

	t.end(errResigned)
	err := t.lease.release(ctx)
	t.writer.Close()
	t.tasks.Wait()
	return err
}
