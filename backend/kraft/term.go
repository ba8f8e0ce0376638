package kraft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/internal/kraft"
)

// A term is one epoch that this voter leads as the controller.
type term struct {
	*seat.Term
	voter *voter
}

// Load waits for the record that opened the epoch, and so for all before it.
func (t *term) Load(ctx context.Context) error {
	// A lone voter answers no fetch, which would have drawn the history's id.
	_, err := t.voter.History.Lead(uint64(t.Epoch()))
	if err == nil {
		_, err = t.write(ctx)
	}
	if err == nil {
		t.voter.History.Committed(uint64(t.Epoch()))
	}
	return err
}

func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	chunks := b.Chunks()
	if err := errors.Join(ctx.Err(), seat.CheckChunks(chunks)); err != nil {
		return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
	}
	batches := make([]kraft.Batch, len(chunks))
	for i, chunk := range chunks {
		batches[i] = newRecord(kindChunk, chunk)
	}
	return t.write(ctx, batches...)
}

// Confirm commits a record. A fetch that arrives during the call proves nothing, since it may have been sent long before.
func (t *term) Confirm(ctx context.Context) error {
	_, err := t.write(ctx, newRecord(kindBarrier, nil))
	return err
}

// write returns once the log, with these batches at its end, is applied in this epoch.
func (t *term) write(ctx context.Context, batches ...kraft.Batch) (backend.Position, error) {
	var end kraft.Point
	refusal := context.Cause(t.voter.Life)
	err := t.voter.replica.Do(ctx, func(n *kraft.Node) { end, refusal = n.Propose(int32(t.Epoch()), batches...) })
	if refusal != nil {
		return backend.Position{}, t.fenced(refusal)
	}
	if err != nil {
		return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrUnknownOutcome, err)
	}
	// A leader that wakes from a pause appends first, and only then learns that it is deposed.
	// It waits a little longer, for its successor's log to tell what became of the records.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.Context(), func() {
		time.AfterFunc(t.voter.Settings.FailureTimeout/2, func() { cancel(fmt.Errorf("epoch %d ended meanwhile", t.Epoch())) })
	})()
	at, err := t.voter.applier.await(ctx, end)
	switch first := end.Offset - int64(len(batches)); {
	case err == nil && at.Epoch == end.Epoch:
		return at.chunk, nil
	case err == nil && at.ended.Epoch == end.Epoch && at.ended.Offset <= first:
		return backend.Position{}, t.fenced(errors.New("the next leader's log lacks the write"))
	}
	return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrUnknownOutcome, cmp.Or(err, errors.New("another leader has taken over")))
}

func (t *term) fenced(why error) error {
	t.End()
	return fmt.Errorf("%w: epoch %d is over: %w", backend.ErrFenced, t.Epoch(), why)
}
