package testcluster

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kctl/kctl/backend"
)

// Data maps keys to values.
type Data map[string][]byte

// Apply changes d as a commit of the groups would.
func (d Data) Apply(groups ...Group) {
	for _, group := range groups {
		for _, e := range group {
			if e.Value == nil {
				delete(d, e.Key)
			} else {
				d[e.Key] = e.Value
			}
		}
	}
}

// Diff returns nil if d equals want, or else an error that names the first few differences.
func (d Data) Diff(want Data) error {
	var diffs []string
	for key, value := range want {
		got, ok := d[key]
		switch {
		case !ok:
			diffs = append(diffs, key+" is missing")
		case !bytes.Equal(got, value):
			diffs = append(diffs, fmt.Sprintf("%s is %.16q, want %.16q", key, got, value))
		}
	}
	for key := range d {
		if _, ok := want[key]; !ok {
			diffs = append(diffs, key+" should not exist")
		}
	}
	if len(diffs) == 0 {
		return nil
	}
	slices.Sort(diffs)
	shown := diffs[:min(5, len(diffs))]
	return fmt.Errorf("keys that differ (%d): %s", len(diffs), strings.Join(shown, "; "))
}

// A State is a strict [backend.State] that holds keys and values.
type State struct {
	mu     sync.Mutex
	at     backend.Position
	data   Data
	broken error
}

// NewState returns an empty State at position 0:0.
func NewState() *State { return &State{data: Data{}} }

// Data returns a copy of the map. The values are shared, and must not be changed.
func (s *State) Data() Data {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.data)
}

// Err returns why Apply refused a chunk, if it ever did.
func (s *State) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken
}

// Position implements [backend.State].
func (s *State) Position() backend.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at
}

// Apply implements [backend.State]. It refuses any position but the next.
func (s *State) Apply(at backend.Position, b []byte) error {
	c, err := unpack(batchChunk, b)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.broken != nil:
		// After one refusal, nothing more is applied.
	case err != nil:
		s.broken = fmt.Errorf("apply %v: %w", at, err)
	case at.Seq != s.at.Seq+1 || at.Epoch < s.at.Epoch:
		s.broken = unusable("position %v does not follow %v", at, s.at)
	default:
		s.at = at
		s.data.Apply(c.entries)
	}
	return s.broken
}

// Snapshot implements [backend.State].
func (s *State) Snapshot() (backend.Position, [][]byte) {
	s.mu.Lock()
	at := s.at
	entries := make(Group, 0, len(s.data))
	for key, value := range s.data {
		entries = append(entries, backend.Entry{Key: key, Value: value})
	}
	s.mu.Unlock()
	slices.SortFunc(entries, func(a, b backend.Entry) int { return strings.Compare(a.Key, b.Key) })
	return at, pack(snapshotChunk, entries)
}

// Restore implements [backend.State].
func (s *State) Restore(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
	data := Data{}
	seen := uint32(0)
	count := uint32(1) // The first chunk says how many there are.
	for b, err := range chunks {
		if err != nil {
			return err
		}
		c, err := unpack(snapshotChunk, bytes.Clone(b))
		if err != nil {
			return err
		}
		if c.index != seen || (seen > 0 && c.count != count) {
			return unusable("chunk %d of %d is where chunk %d of a snapshot belongs", c.index, c.count, seen)
		}
		data.Apply(c.entries)
		seen++
		count = c.count
	}
	if seen != count {
		return unusable("a snapshot ends after %d of %d chunks", seen, count)
	}
	s.replace(at, data)
	return nil
}

// Rebuild implements [backend.State].
func (s *State) Rebuild(at backend.Position, entries iter.Seq2[backend.Entry, error]) error {
	data := Data{}
	for e, err := range entries {
		if err != nil {
			return err
		}
		if _, twice := data[e.Key]; twice {
			return unusable("key %q is stored twice", e.Key)
		}
		data[e.Key] = append([]byte{}, e.Value...)
	}
	s.replace(at, data)
	return nil
}

func (s *State) replace(at backend.Position, data Data) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at = at
	s.data = data
}
