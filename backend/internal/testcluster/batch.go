package testcluster

import (
	"crypto/rand"
	"fmt"
	"iter"
	"slices"

	"github.com/kctl/kctl/backend"
)

// A Group is entries that may land in any order.
type Group = []backend.Entry

// Put returns an entry that sets a key.
func Put(key, value string) backend.Entry { return backend.Entry{Key: key, Value: []byte(value)} }

// Delete returns an entry that deletes a key.
func Delete(key string) backend.Entry { return backend.Entry{Key: key} }

// Fill returns n entries, named prefix-0 and so on, each with a random value of the given size.
func Fill(prefix string, n, size int) Group {
	group := make(Group, n)
	for i := range group {
		group[i] = backend.Entry{Key: fmt.Sprint(prefix, "-", i), Value: make([]byte, size)}
		_, _ = rand.Read(group[i].Value) // Read never fails.
	}
	return group
}

// A Batch is a [backend.Batch] whose chunks a [State] can apply.
type Batch struct {
	groups []Group
	chunks [][]byte
}

// NewBatch packs the groups, in order, into as few chunks as will hold them.
// It panics on a value longer than [MaxValueBytes].
func NewBatch(groups ...Group) *Batch {
	return &Batch{groups: groups, chunks: pack(batchChunk, slices.Concat(groups...))}
}

// Chunks implements [backend.Batch].
func (b *Batch) Chunks() [][]byte { return b.chunks }

// Groups implements [backend.Batch].
func (b *Batch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		for _, group := range b.groups {
			if !yield(slices.Values(group)) {
				return
			}
		}
	}
}
