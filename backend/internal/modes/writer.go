package modes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/kctl/kctl/backend"
)

// A Writer is the Load and Commit of one [backend.Term].
type Writer struct {
	replica *Replica
	reader  reader
	term    Term
	fence   fence

	life  context.Context // ends when the term does, or at Close
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	// Load and Commit hold mu throughout, so that the Replica never starts to follow the log beside them.
	mu               sync.Mutex
	stoppedFollowing bool // Load has stopped the Replica's following, which Close must start again
	loaded           bool
	tail             tail

	// These two are how commits speak to the goroutine that takes snapshots.
	logBytes atomic.Int64 // a copy of tail.Bytes
	appended chan struct{}
}

// Lead returns the Writer for a term that has just begun. It does no I/O. The Writer must be closed.
func (r *Replica) Lead(term Term) *Writer {
	w := &Writer{
		replica:  r,
		reader:   r.reader,
		term:     term,
		fence:    fence{store: r.reader.store, term: term},
		appended: make(chan struct{}, 1),
	}
	w.life, w.end = context.WithCancelCause(r.life)

	w.tasks.Go(func() {
		select {
		case <-term.Done():
			w.end(fmt.Errorf("the term is over: %w", backend.ErrFenced))
		case <-w.life.Done():
		}
	})
	if w.reader.settings.Mode == LogMode {
		w.tasks.Go(w.takeSnapshots)
	}
	return w
}

// Close abandons any snapshot under way, and has the Replica follow the log again.
// It may be called more than once.
func (w *Writer) Close() {
	w.end(fmt.Errorf("the term has resigned: %w", backend.ErrFenced))
	w.tasks.Wait()

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stoppedFollowing {
		w.stoppedFollowing = false
		w.replica.startFollowing()
	}
}

// Load is [backend.Term.Load].
func (w *Writer) Load(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.replica.Err(); err != nil {
		return err
	}

	// The write comes first so that no read can be served from before the last term ended.
	if err := w.fence.barrier(ctx); err != nil {
		return err
	}
	if err := context.Cause(w.life); err != nil {
		return err
	}

	ctx, cancel := EndWith(ctx, w.life)
	defer cancel()
	load := w.loadKeys
	if w.reader.settings.Mode == LogMode {
		load = w.loadLog
	}
	err := load(ctx)
	w.loaded = err == nil
	w.replica.noteFailure(err)
	return err
}

// Commit is [backend.Term.Commit].
func (w *Writer) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.replica.Err(); err != nil {
		return backend.Position{}, notApplied(err)
	}
	if err := context.Cause(ctx); err != nil {
		return backend.Position{}, notApplied(err)
	}
	if !w.loaded {
		return backend.Position{}, notApplied(errors.New("the term has not loaded"))
	}

	commit := w.commitKeys
	if w.reader.settings.Mode == LogMode {
		commit = w.commitLog
	}
	at, err := commit(ctx, b)
	if err != nil {
		w.replica.noteFailure(err)
		return backend.Position{}, err
	}
	return at, nil
}
