package metadata

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// chunkOverhead is charged for each retained chunk, so that many small ones stay bounded too.
const chunkOverhead = 512

// maxTailChunks lets memory level off soon under small changes. Large ones reach the limit on bytes first.
const maxTailChunks = 4096

// A Chunk is committed records, and the position that they lead to.
type Chunk struct {
	At    backend.Position
	Bytes []byte
}

// An Update brings a reader's image forward.
type Update struct {
	// Epoch is that of the controller that sends it.
	Epoch int64
	// Snapshot says that the chunks replace the whole image. Otherwise they follow From.
	Snapshot bool
	From     backend.Position
	Chunks   []Chunk
}

// Size returns the bytes of the update's chunks.
func (u Update) Size() int {
	n := 0
	for _, c := range u.Chunks {
		n += len(c.Bytes)
	}
	return n
}

// Bytes yields the update's chunks as ReadSnapshot and Restore take them.
func (u Update) Bytes() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, c := range u.Chunks {
			if !yield(c.Bytes, nil) {
				return
			}
		}
	}
}

// SnapshotUpdate wraps a snapshot as an update.
func SnapshotUpdate(at backend.Position, chunks [][]byte) Update {
	u := Update{Snapshot: true}
	for _, chunk := range chunks {
		u.Chunks = append(u.Chunks, Chunk{At: at, Bytes: chunk})
	}
	return u
}

// State is an image, its lock, and the latest chunks, which readers that lag are served from.
// It implements backend.State.
type State struct {
	retain int
	broken chan struct{}

	mu      sync.RWMutex
	img     *Image
	at      backend.Position
	err     error
	changed wait.Signal

	tail      []Chunk
	tailFrom  backend.Position // the position before tail[0]
	tailBytes int

	// After a failover every broker wants the same snapshot, so it is encoded once.
	// Readers of mu also take snapshotMu; writers need not.
	snapshotMu sync.Mutex
	snapshot   [][]byte
}

// NewState returns an empty state that retains about so many bytes of the latest chunks.
func NewState(retain int) *State {
	return &State{retain: retain, img: NewImage(), broken: make(chan struct{})}
}

// Read calls f with the image, which does not change until f returns. f must not call s.
func (s *State) Read(f func(*Image, backend.Position)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	f(s.img, s.at)
}

// Position returns that of the image.
func (s *State) Position() backend.Position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.at
}

// Changed returns a channel that closes at the next change. Take it before looking at the state.
func (s *State) Changed() <-chan struct{} { return s.changed.Next() }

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
		s.err = unusable(fmt.Sprintf("records at %s", at), err)
		s.img, s.snapshot = NewImage(), nil // nobody may see half a chunk
		close(s.broken)
		return s.err
	}
	s.tail = append(s.tail, Chunk{At: at, Bytes: chunk})
	s.tailBytes += cap(chunk) + chunkOverhead
	for s.tailBytes > s.retain || len(s.tail) > maxTailChunks {
		s.tailFrom, s.tailBytes = s.tail[0].At, s.tailBytes-cap(s.tail[0].Bytes)-chunkOverhead
		s.tail[0] = Chunk{}
		s.tail = s.tail[1:]
	}
	s.advance(at)
	return nil
}

func (s *State) advance(at backend.Position) {
	s.at, s.snapshot = at, nil
	s.changed.Raise()
}

// Snapshot returns the whole image as chunks; none once the state is broken, which no reader accepts.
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

// Restore replaces the image with a snapshot.
func (s *State) Restore(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
	img, err := ReadSnapshot(chunks)
	if err != nil {
		return err
	}
	return s.replace(at, img)
}

// Advance is Restore for a later snapshot of the same history. It refuses one that cannot be that.
func (s *State) Advance(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
	img, err := ReadSnapshot(chunks)
	if err != nil {
		return err
	}
	s.Read(func(old *Image, _ backend.Position) { err = img.follows(old) })
	if err != nil {
		return WentBack(err.Error())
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
	img.openings = s.img.openings + 1
	s.img, s.tail, s.tailFrom, s.tailBytes = img, nil, at, 0
	s.advance(at)
	return nil
}

// Since returns what a reader at a position lacks: the next chunks, up to about limit bytes, or
// a snapshot if the position is too old or is none that this state has passed through.
func (s *State) Since(from backend.Position, limit int) Update {
	if u, ok := s.fromTail(from, limit); ok {
		return u
	}
	return SnapshotUpdate(s.Snapshot())
}

func (s *State) fromTail(from backend.Position, limit int) (Update, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	next, found := slices.BinarySearchFunc(s.tail, from, func(c Chunk, p backend.Position) int { return c.At.Compare(p) })
	switch {
	case found:
		next++
	case from != s.tailFrom:
		return Update{}, false
	}
	u := Update{From: from}
	for _, c := range s.tail[next:] {
		u.Chunks = append(u.Chunks, c)
		if limit -= len(c.Bytes); limit <= 0 {
			break
		}
	}
	return u, true
}
