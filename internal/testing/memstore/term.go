package memstore

import (
	"context"
	"fmt"

	"github.com/kctl/kctl/backend"
)

// A Term is a [backend.Term].
type Term struct {
	node  *Node
	epoch int64
	done  chan struct{}

	// Once the term is watching, the changes of members wait in events.
	watching bool
	events   []backend.MemberEvent
}

// Epoch implements [backend.Term].
func (t *Term) Epoch() int64 { return t.epoch }

// Done implements [backend.Term].
func (t *Term) Done() <-chan struct{} { return t.done }

// checkCurrent returns ErrFenced if the term is over. The caller holds the store's lock.
func (t *Term) checkCurrent() error {
	if t.node.store.term != t {
		return fmt.Errorf("epoch %d is over: %w", t.epoch, backend.ErrFenced)
	}
	return nil
}

// Load implements [backend.Term].
func (t *Term) Load(context.Context) error {
	s := t.node.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := t.checkCurrent(); err != nil {
		return err
	}
	return s.load(t.node.spec.State)
}

// Confirm implements [backend.Term].
func (t *Term) Confirm(context.Context) error {
	s := t.node.store
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.checkCurrent()
}

// Resign implements [backend.Term].
func (t *Term) Resign(context.Context) error {
	s := t.node.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term == t {
		s.depose()
	}
	return nil
}
