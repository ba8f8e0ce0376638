package metadata

import (
	"iter"

	"github.com/kctl/kctl/backend"
)

// A Chunk is committed records, and the position that they lead to.
type Chunk struct {
	At    backend.Position
	Bytes []byte
}

// An Update brings a reader's image forward.
type Update struct {
	// Epoch is that of the controller that sends the update.
	Epoch int64
	// Snapshot says that the chunks replace the whole image. Otherwise they follow From.
	Snapshot bool
	From     backend.Position
	Chunks   []Chunk
}

// SnapshotUpdate wraps a snapshot as an update.
func SnapshotUpdate(at backend.Position, chunks [][]byte) Update {
	u := Update{Snapshot: true}
	for _, chunk := range chunks {
		u.Chunks = append(u.Chunks, Chunk{At: at, Bytes: chunk})
	}
	return u
}

// Size returns the number of bytes in the update's chunks.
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
