package memstore

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/kctl/kctl/backend"
)

var errClosed = errors.New("the Coordinator is closed")

// A Node is a [backend.Coordinator].
type Node struct {
	store  *Store
	spec   backend.Node
	wg     sync.WaitGroup
	closed bool
}

// Open connects a node. It uses only the ID, Addr and State of spec. The node follows the log only when
// told to, with [Node.CatchUp].
func (s *Store) Open(spec backend.Node) *Node { return &Node{store: s, spec: spec} }

// Grant makes n the controller now, and deposes any other.
func (n *Node) Grant() *Term {
	n.store.mu.Lock()
	defer n.store.mu.Unlock()
	return n.grant()
}

func (n *Node) grant() *Term {
	s := n.store
	s.depose()
	s.epoch++
	s.term = &Term{node: n, epoch: s.epoch, done: make(chan struct{})}
	s.changed.Raise()
	return s.term
}

// CatchUp applies at most limit more chunks of the log to n's State, and returns how many it did.
// Restoring a snapshot, when the next chunk has been trimmed, counts as one. In Keys it does nothing.
func (n *Node) CatchUp(limit int) (int, error) {
	n.store.mu.Lock()
	defer n.store.mu.Unlock()
	if n.store.mode != Log {
		return 0, nil
	}
	return n.store.catchUp(n.spec.State, limit)
}

// Trim replaces the log, as far as n has applied it, with a snapshot of n's State.
// In Keys it does nothing.
func (n *Node) Trim() {
	n.store.mu.Lock()
	defer n.store.mu.Unlock()
	n.trim()
}

func (n *Node) trim() {
	s := n.store
	if s.mode != Log {
		return
	}
	at, chunks := n.spec.State.Snapshot()
	if at.Seq <= s.snapshotAt.Seq {
		return
	}
	s.log = slices.Clone(s.log[at.Seq-s.snapshotAt.Seq:])
	s.snapshotAt = at
	s.snapshot = chunks
}

// await calls done with the store locked, now and after each change, until it returns true.
// It fails if ctx ends or the node closes first.
func (n *Node) await(ctx context.Context, done func() bool) error {
	s := n.store
	for ctx.Err() == nil {
		s.mu.Lock()
		closed := n.closed
		changed := s.changed.Next()
		finished := !closed && done()
		s.mu.Unlock()

		if closed {
			return errClosed
		}
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Campaign waits until there is no controller.
func (n *Node) Campaign(ctx context.Context) (backend.Term, error) {
	var term backend.Term
	err := n.await(ctx, func() bool {
		if n.store.term == nil {
			term = n.grant()
		}
		return term != nil
	})
	return term, err
}

// Observe implements [backend.Coordinator].
func (n *Node) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		var last backend.Controller
		for {
			err := n.await(ctx, func() bool {
				c, _ := n.store.controller()
				if c.Epoch <= last.Epoch {
					return false
				}
				last = c
				return true
			})
			if errors.Is(err, errClosed) {
				yield(backend.Controller{}, err)
			}
			if err != nil || !yield(last, nil) {
				return
			}
		}
	}
}

// Close implements [backend.Coordinator].
func (n *Node) Close() error {
	s := n.store
	s.mu.Lock()
	n.closed = true
	if s.term != nil && s.term.node == n {
		s.depose()
	}
	for _, m := range s.members() {
		if s.live[m].node == n {
			s.expire(m)
		}
	}
	s.changed.Raise()
	s.mu.Unlock()

	n.wg.Wait()
	return nil
}
