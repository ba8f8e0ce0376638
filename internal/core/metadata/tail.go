package metadata

import (
	"slices"

	"github.com/kctl/kctl/backend"
)

const (
	// chunkOverhead is charged for each retained chunk, so that many small ones stay bounded too.
	chunkOverhead = 512
	// maxTailChunks lets memory level off soon under small changes. Large ones reach the limit on bytes first.
	maxTailChunks = 4096
)

// A tail is the latest chunks that were applied. A reader that lags a little gets these in place of a snapshot.
type tail struct {
	maxBytes int

	from   backend.Position // is the position before the first chunk
	chunks []Chunk
	bytes  int
}

func (c Chunk) retainedBytes() int { return cap(c.Bytes) + chunkOverhead }

// add appends a chunk, and drops the oldest ones that no longer fit.
func (t *tail) add(c Chunk) {
	t.chunks = append(t.chunks, c)
	t.bytes += c.retainedBytes()

	for t.bytes > t.maxBytes || len(t.chunks) > maxTailChunks {
		oldest := t.chunks[0]
		t.from = oldest.At
		t.bytes -= oldest.retainedBytes()
		t.chunks[0] = Chunk{} // The array must not keep the bytes alive.
		t.chunks = t.chunks[1:]
	}
}

// restartAt empties the tail, whose next chunk will follow a position.
func (t *tail) restartAt(at backend.Position) { *t = tail{maxBytes: t.maxBytes, from: at} }

// since returns the chunks after a position, up to about limit bytes, or false if the tail does not hold that position.
func (t *tail) since(from backend.Position, limit int) ([]Chunk, bool) {
	i, found := slices.BinarySearchFunc(t.chunks, from, func(c Chunk, p backend.Position) int {
		return c.At.Compare(p)
	})
	if !found && from != t.from {
		return nil, false
	}
	if found {
		i++
	}

	var next []Chunk
	for _, c := range t.chunks[i:] {
		next = append(next, c)
		limit -= len(c.Bytes)
		if limit <= 0 {
			break
		}
	}
	return next, true
}
