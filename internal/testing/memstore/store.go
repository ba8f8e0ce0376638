// Package memstore is a backend in memory that fails on demand, for tests and simulations.
//
// It can be used in two ways. Through [Driver] it is an ordinary backend. Through [New] it does
// only what it is told: no method starts a goroutine, reads a clock or depends on the order of a
// map, except Campaign, Observe and Members, in whose place a simulation calls [Node.Grant],
// [Store.Controller] and [Term.Watch].
package memstore

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// Mode is how a store keeps metadata.
type Mode string

// The modes.
const (
	Log  Mode = "log"  // keeps chunks, which standbys follow
	Keys Mode = "keys" // keeps entries, which a new controller reads
)

// A Store is one cluster's data, its current term and its live members.
type Store struct {
	mode Mode

	// mu guards the store and all its nodes, terms and sessions. It is held while a State changes.
	mu      sync.Mutex
	changed wait.Signal
	epoch   int64
	term    *Term
	live    map[backend.Member]*session
	fault   *Fault

	// keys is the data in the mode Keys.
	keys map[string][]byte

	// In the mode Log, the data is a snapshot and the log that follows it.
	snapshotAt backend.Position
	snapshot   [][]byte
	log        []record
}

type record struct {
	at    backend.Position
	chunk []byte
}

// New returns an empty store.
func New(mode Mode) *Store {
	return &Store{mode: mode, live: map[backend.Member]*session{}, keys: map[string][]byte{}}
}

// Clone returns a store with the same data and epoch, but with no term, member or fault.
// It lets one commit be tried with each of its [Store.Cuts].
func (s *Store) Clone() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := New(s.mode)
	c.epoch = s.epoch
	c.keys = maps.Clone(s.keys)
	c.snapshotAt = s.snapshotAt
	c.snapshot = s.snapshot
	c.log = slices.Clone(s.log)
	return c
}

// Controller returns the holder of the current term, if there is one.
func (s *Store) Controller() (backend.Controller, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.controller()
}

func (s *Store) controller() (backend.Controller, bool) {
	if s.term == nil {
		return backend.Controller{}, false
	}
	return backend.Controller{ID: s.term.node.spec.ID, Epoch: s.epoch, Addr: s.term.node.spec.Addr}, true
}

// Depose ends the current term, if there is one. Its Done closes, and its commits are fenced.
func (s *Store) Depose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.depose()
}

func (s *Store) depose() {
	if s.term != nil {
		close(s.term.done)
		s.term = nil
		s.changed.Raise()
	}
}

// Read fills an empty State with everything that has landed.
func (s *Store) Read(into backend.State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load(into)
}

func (s *Store) load(state backend.State) error {
	if s.mode == Log {
		// One step may go to the snapshot, and one to each chunk.
		_, err := s.catchUp(state, len(s.log)+1)
		return err
	}
	return state.Rebuild(backend.Position{Epoch: s.epoch}, func(yield func(backend.Entry, error) bool) {
		for _, key := range slices.Sorted(maps.Keys(s.keys)) {
			if !yield(backend.Entry{Key: key, Value: s.keys[key]}, nil) {
				return
			}
		}
	})
}

// tail returns the Seq of the log's last chunk.
func (s *Store) tail() int64 { return s.snapshotAt.Seq + int64(len(s.log)) }

// catchUp takes at most limit steps along the log, and returns how many it took.
func (s *Store) catchUp(state backend.State, limit int) (int, error) {
	for steps := range limit {
		if state.Position().Seq == s.tail() {
			return steps, nil
		}
		if err := s.step(state); err != nil {
			return steps, err
		}
	}
	return limit, nil
}

// step gives a State the next chunk, or the snapshot if that chunk has been trimmed.
func (s *Store) step(state backend.State) error {
	at := state.Position()
	switch {
	case at.Seq > s.tail():
		return fmt.Errorf("%w: a State at %v is ahead of the log, which ends at %d", backend.ErrUnusable, at, s.tail())
	case at.Seq < s.snapshotAt.Seq:
		return state.Restore(s.snapshotAt, withoutErrors(s.snapshot))
	default:
		next := s.log[at.Seq-s.snapshotAt.Seq]
		return state.Apply(next.at, next.chunk)
	}
}

func withoutErrors(chunks [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, chunk := range chunks {
			if !yield(chunk, nil) {
				return
			}
		}
	}
}
