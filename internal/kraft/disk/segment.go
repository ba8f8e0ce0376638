package disk

import (
	"os"
	"sort"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// A segment is one file of batches, named for its first offset.
type segment struct {
	start   int64
	file    *os.File
	size    int64 // the bytes that the entries take
	entries []*entry
}

// An entry is a batch and its place in a segment's file. Its Data is nil unless it is cached.
type entry struct {
	kraft.Batch
	position int64
	size     int
}

func (s *segment) end() int64 {
	if len(s.entries) == 0 {
		return s.start
	}
	return s.entries[len(s.entries)-1].End().Offset
}

// search returns the index of the first entry that ends after an offset, or len(s.entries).
func (s *segment) search(offset int64) int {
	return sort.Search(len(s.entries), func(i int) bool { return s.entries[i].End().Offset > offset })
}

// add indexes a batch that has been written at the end of the file.
func (s *segment) add(b kraft.Batch) *entry {
	e := &entry{Batch: b, position: s.size, size: len(b.Data)}
	s.entries = append(s.entries, e)
	s.size += int64(e.size)
	return e
}

// read returns an entry's batch, from the cache or else from the file.
func (s *segment) read(e *entry) (kraft.Batch, error) {
	if e.Data != nil {
		return e.Batch, nil
	}
	data := make([]byte, e.size)
	if _, err := s.file.ReadAt(data, e.position); err != nil {
		return kraft.Batch{}, err
	}
	return wire.FirstBatch(data)
}

// trimFile cuts off whatever the file has after the last entry, and syncs the file.
func (s *segment) trimFile() error {
	if err := s.file.Truncate(s.size); err != nil {
		return err
	}
	return s.file.Sync()
}
