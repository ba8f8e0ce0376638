package memstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A write is a batch that has been read into memory. Its groups are read only in the mode Keys.
type write struct {
	chunks [][]byte
	groups [][]backend.Entry
}

// Commit stores b, unless [Store.FailNext] says otherwise. In Keys, the end of ctx cuts it short
// at a group. A batch that breaks the contract is refused with ErrUnusable, so that no test can
// take it for a fault.
func (t *Term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	s := t.node.store
	w, cutShort := s.readBatch(ctx, b)
	if err := w.check(); err != nil {
		return backend.Position{}, fmt.Errorf("%w: a batch has %w", backend.ErrUnusable, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := t.checkCurrent(); err != nil {
		return backend.Position{}, err
	}
	if cutShort {
		return backend.Position{}, s.landPart(Fault{Outcome: Partial, Whole: len(w.groups)}, w)
	}
	if fault := s.fault; fault != nil {
		s.fault = nil
		return backend.Position{}, s.landPart(*fault, w)
	}

	s.land(w)
	return t.applyToState(w)
}

// readBatch reads a batch, or only its first groups if ctx ends meanwhile.
func (s *Store) readBatch(ctx context.Context, b backend.Batch) (w write, cutShort bool) {
	if s.mode == Keys {
		for group := range b.Groups() {
			if ctx.Err() != nil {
				cutShort = true
				break
			}
			w.groups = append(w.groups, slices.Collect(group))
		}
	}
	w.chunks = b.Chunks()
	return w, cutShort
}

// land stores the form of the write that the mode needs.
func (s *Store) land(w write) {
	defer s.changed.Raise()

	if s.mode == Log {
		for _, chunk := range w.chunks {
			at := backend.Position{Epoch: s.epoch, Seq: s.tail() + 1}
			s.log = append(s.log, record{at, chunk})
		}
		return
	}

	for _, e := range slices.Concat(w.groups...) {
		if e.Value == nil {
			delete(s.keys, e.Key)
		} else {
			s.keys[e.Key] = e.Value
		}
	}
}

// applyToState gives the committing node's State a write that has landed, and returns the position after it.
func (t *Term) applyToState(w write) (backend.Position, error) {
	s := t.node.store
	state := t.node.spec.State
	if s.mode == Log {
		return backend.Position{Epoch: t.epoch, Seq: s.tail()}, s.load(state)
	}

	var at backend.Position
	for _, chunk := range w.chunks {
		at = backend.Position{Epoch: t.epoch, Seq: state.Position().Seq + 1}
		if err := state.Apply(at, chunk); err != nil {
			return at, err
		}
	}
	return at, nil
}

// check says how the write breaks the contract of [backend.Batch], or returns nil.
func (w write) check() error {
	if len(w.chunks) == 0 {
		return errors.New("no chunk")
	}
	for _, chunk := range w.chunks {
		if len(chunk) > backend.MaxChunkBytes {
			return fmt.Errorf("a chunk of %d bytes", len(chunk))
		}
	}
	for _, group := range w.groups {
		if err := checkGroup(group); err != nil {
			return err
		}
	}
	return nil
}

func checkGroup(group []backend.Entry) error {
	const keyLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	seen := make(map[string]bool, len(group))
	for _, e := range group {
		switch {
		case e.Key == "" || len(e.Key) > 64 || strings.Trim(e.Key, keyLetters) != "":
			return fmt.Errorf("the malformed key %q", e.Key)
		case len(e.Value) > backend.MaxChunkBytes:
			return fmt.Errorf("a value of %d bytes for %q", len(e.Value), e.Key)
		case seen[e.Key]:
			return fmt.Errorf("the key %q twice in one group", e.Key)
		}
		seen[e.Key] = true
	}
	return nil
}
