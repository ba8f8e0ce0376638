package backend

import (
	"cmp"
	"fmt"
	"iter"
)

// MaxChunkBytes bounds one chunk of a batch or a snapshot, and one value.
const MaxChunkBytes = 512 << 10

// A Position names a chunk of committed records.
//
// Epoch is that of the term that committed the chunk. Seq rises by one with each chunk.
// In a log, Seq runs on across terms. In a mode that stores keys, Load sets the position to the new epoch and Seq 0.
// Either way Seq 0 is before any chunk, and the first chunk has Seq 1.
type Position struct {
	Epoch int64 `json:"epoch"`
	Seq   int64 `json:"seq"`
}

// Compare returns -1, 0 or 1 as p is before, at or after q.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, q.Epoch), cmp.Compare(p.Seq, q.Seq))
}

// String returns "epoch:seq".
func (p Position) String() string { return fmt.Sprintf("%d:%d", p.Epoch, p.Seq) }

// An Entry is a key and its value. In a batch, a nil Value deletes the key, which need not exist.
type Entry struct {
	Key   string // 1 to 64 ASCII letters, digits, '-' and '_'
	Value []byte
}

// A Batch is one decision of the controller, in two views. A backend stores the view that its
// mode needs, and either way hands the chunks to [State.Apply] once they are safe.
// It may keep the bytes of both, and must not change them.
type Batch interface {
	// Chunks returns the packed records: at least one chunk. A failed commit may leave any prefix.
	Chunks() [][]byte

	// Groups yields the same change as keys and values, and must be read before any chunk is
	// applied. Groups land in order: none starts before the one before it has landed whole,
	// unless they share an atomic write. Entries within a group land in any order, and name a key once.
	Groups() iter.Seq[iter.Seq[Entry]]
}

// A Rereader is a Batch of a mode with [Mode.Waves].
type Rereader interface {
	// Rereads returns the keys that Kafka's controller would read from the store for this change.
	Rereads() []string
	// Untimed says that the batch only sets up a bench, so that it may be written in the quickest way.
	Untimed() bool
}

// State is a node's copy of the metadata. Only committed bytes may reach it. It has its own lock.
// When a method fails on bad bytes its error wraps [ErrUnusable], and nothing more may be applied.
type State interface {
	// Position returns the position of the last chunk applied, or the one given to Restore or Rebuild.
	Position() Position

	// Apply applies the next chunk, and keeps it: the caller must not reuse the bytes.
	Apply(at Position, chunk []byte) error

	// Snapshot returns the whole state as chunks, which the caller must not change.
	Snapshot() (Position, [][]byte)

	// Restore replaces the state with a snapshot's chunks, in order. On any error it changes nothing.
	Restore(at Position, chunks iter.Seq2[[]byte, error]) error

	// Rebuild replaces the state with every stored entry, in any order. On any error it changes nothing.
	Rebuild(at Position, entries iter.Seq2[Entry, error]) error
}
