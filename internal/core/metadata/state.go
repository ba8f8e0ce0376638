package metadata

import (
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// State is an image with its position and its lock, and the latest chunks for readers that lag.
// It implements backend.State.
type State struct {
	broken  chan struct{}
	changed wait.Signal

	mu   sync.RWMutex
	img  *Image
	at   backend.Position
	tail tail
	err  error

	// After a failover every broker wants the same snapshot, so it is encoded once and kept until the next change.
	// Whoever holds mu only for reading must also hold snapshotMu.
	snapshotMu sync.Mutex
	snapshot   [][]byte
}

// NewState returns an empty state that retains about so many bytes of the latest chunks.
func NewState(retain int) *State {
	return &State{img: NewImage(), tail: tail{maxBytes: retain}, broken: make(chan struct{})}
}

// Read calls f with the image, which does not change until f returns. f must not call any method of s.
func (s *State) Read(f func(*Image, backend.Position)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	f(s.img, s.at)
}

// Position returns the position of the image.
func (s *State) Position() backend.Position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.at
}

// Changed returns a channel that closes at the next change. Take it before looking at the state.
func (s *State) Changed() <-chan struct{} { return s.changed.Next() }

// Await waits until a condition holds for the image, or ctx ends.
func (s *State) Await(ctx context.Context, condition func(*Image, backend.Position) bool) error {
	for {
		changed := s.Changed()
		var holds bool
		s.Read(func(img *Image, at backend.Position) { holds = condition(img, at) })
		if holds {
			return nil
		}

		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Broken closes when a chunk could not be applied. The node must then stop: to skip the chunk
// would let it lead later with metadata that nobody else has.
func (s *State) Broken() <-chan struct{} { return s.broken }

// Err returns why the state is broken, or nil.
func (s *State) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.err
}

// Apply applies the next chunk.
func (s *State) Apply(at backend.Position, chunk []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}

	if err := s.img.Apply(chunk); err != nil {
		s.markBroken(unusable(fmt.Sprintf("records at %s", at), err))
		return s.err
	}
	s.tail.add(Chunk{At: at, Bytes: chunk})
	s.movedTo(at)
	return nil
}

// markBroken also empties the image, since nobody may see half of a chunk. The caller holds s.mu.
func (s *State) markBroken(err error) {
	s.err = err
	s.img = NewImage()
	s.snapshot = nil
	close(s.broken)
}

// movedTo notes that the image has changed, and wakes its readers. The caller holds s.mu.
func (s *State) movedTo(at backend.Position) {
	s.at = at
	s.snapshot = nil
	s.changed.Raise()
}

// Snapshot returns the whole image as chunks. A broken state returns no chunks, which no reader accepts.
func (s *State) Snapshot() (backend.Position, [][]byte) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()

	if s.snapshot == nil && s.err == nil {
		s.snapshot = s.img.Snapshot()
	}
	return s.at, s.snapshot
}

// Since returns what a reader at a position lacks: the next chunks, up to about limit bytes.
// It returns a snapshot if the position is too old, or is none that this state has passed through.
func (s *State) Since(from backend.Position, limit int) Update {
	s.mu.RLock()
	chunks, ok := s.tail.since(from, limit)
	s.mu.RUnlock()

	if !ok {
		return SnapshotUpdate(s.Snapshot())
	}
	return Update{From: from, Chunks: chunks}
}

// Restore replaces the image with a snapshot.
func (s *State) Restore(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
	img, err := ReadSnapshot(chunks)
	if err != nil {
		return err
	}
	return s.replace(at, img)
}

// Advance is Restore for a later snapshot of the same cluster. It refuses one that has lost part of the image.
func (s *State) Advance(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
	img, err := ReadSnapshot(chunks)
	if err != nil {
		return err
	}

	var lost error
	s.Read(func(old *Image, _ backend.Position) {
		lost = img.checkFollows(old)
	})
	if lost != nil {
		return WentBack(lost.Error())
	}
	return s.replace(at, img)
}

// WentBack returns the error of a broker that has seen more than the store holds.
func WentBack(evidence string) error {
	return fmt.Errorf("%w: the store has lost metadata that this broker has seen: %s; restore the store's data, "+
		"or restart this broker to go on without it", backend.ErrUnusable, evidence)
}

// Rebuild replaces the image with what the entries hold.
func (s *State) Rebuild(at backend.Position, entries iter.Seq2[backend.Entry, error]) error {
	img, err := readEntries(entries)
	if err != nil {
		return err
	}
	return s.replace(at, img)
}

func (s *State) replace(at backend.Position, img *Image) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}

	// Anything may have changed, so leaders must look at their ISRs again.
	img.expansionVersion = s.img.expansionVersion + 1
	s.img = img
	s.tail.restartAt(at)
	s.movedTo(at)
	return nil
}
