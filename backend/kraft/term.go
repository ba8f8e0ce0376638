package kraft

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/kraft"
)

// A term is one epoch that this voter leads as the controller. It implements backend.Term.
type term struct {
	*quorum.Term
	voter *voter
}

// Load waits until the record that opened the epoch is applied, and with it every record before it.
func (t *term) Load(ctx context.Context) error {
	// The log id is usually drawn for the reply to a fetch, but a lone voter gets no fetch.
	epoch := uint64(t.Epoch())
	if _, err := t.voter.LogIdentity.Lead(epoch); err != nil {
		return err
	}
	if _, err := t.write(ctx); err != nil {
		return err
	}
	t.voter.LogIdentity.Committed(epoch)
	return nil
}

func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	chunks := b.Chunks()
	if err := quorum.CheckCommit(ctx, chunks); err != nil {
		return backend.Position{}, err
	}
	batches := make([]kraft.Batch, len(chunks))
	for i, chunk := range chunks {
		batches[i] = newRecord(kindChunk, chunk)
	}
	return t.write(ctx, batches...)
}

// Confirm commits a record. A fetch that arrives during the call would prove nothing,
// since it may have been sent long before.
func (t *term) Confirm(ctx context.Context) error {
	_, err := t.write(ctx, newRecord(kindBarrier, nil))
	return err
}

// write appends the batches, if there are any, and waits until the log is applied up to its end in this epoch.
// It returns the position of the last chunk.
func (t *term) write(ctx context.Context, batches ...kraft.Batch) (backend.Position, error) {
	end, err := t.propose(ctx, batches)
	if err != nil {
		return backend.Position{}, err
	}
	applied, err := t.awaitOutcome(ctx, end)
	if err != nil {
		return backend.Position{}, unknownOutcome(err)
	}
	if applied.end.Epoch == end.Epoch {
		return applied.lastChunk, nil
	}

	// The log has gone on in a later epoch. If this epoch ended before the write began, nothing of it has landed.
	start := end.Offset - int64(len(batches))
	epochEnd := applied.previousEpochEnd
	if epochEnd.Epoch == end.Epoch && epochEnd.Offset <= start {
		return backend.Position{}, t.endFenced(errors.New("the next leader's log lacks the write"))
	}
	return backend.Position{}, unknownOutcome(errors.New("another leader has taken over"))
}

// propose appends the batches to the leader's own log, and returns the log's end.
func (t *term) propose(ctx context.Context, batches []kraft.Batch) (kraft.Point, error) {
	var end kraft.Point
	// A voter that has stopped refuses the write without asking its node.
	refusal := context.Cause(t.voter.Lifetime)
	err := t.voter.replica.Do(ctx, func(n *kraft.Node) {
		end, refusal = n.Propose(int32(t.Epoch()), batches...)
	})
	if refusal != nil {
		return kraft.Point{}, t.endFenced(refusal)
	}
	if err != nil {
		return kraft.Point{}, unknownOutcome(err)
	}
	return end, nil
}

// awaitOutcome waits until the log is applied up to end, or has gone on in a later epoch.
//
// A leader that wakes from a pause appends first, and only then learns that it is deposed. So the wait lasts
// a little beyond the term, for the successor's log to show what became of the records.
func (t *term) awaitOutcome(ctx context.Context, end kraft.Point) (progress, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	giveUp := func() { cancel(fmt.Errorf("epoch %d ended meanwhile", t.Epoch())) }
	stopWatching := context.AfterFunc(t.Context(), func() {
		time.AfterFunc(t.voter.Settings.FailureTimeout/2, giveUp)
	})
	defer stopWatching()
	return t.voter.applier.await(ctx, end)
}

// endFenced ends the term, and returns ErrFenced with the reason.
func (t *term) endFenced(why error) error {
	t.End()
	return fmt.Errorf("%w: epoch %d is over: %w", backend.ErrFenced, t.Epoch(), why)
}

func unknownOutcome(why error) error { return fmt.Errorf("%w: %w", backend.ErrUnknownOutcome, why) }
