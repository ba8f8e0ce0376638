package disk

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	// maxCacheBytes is enough to hold a large commit until the followers and the state machine have it.
	maxCacheBytes = 16 << 20
	// cacheOverhead is added to each cached entry's size, since an entry keeps alive the whole reply that it came in.
	cacheOverhead = 1 << 10
)

// ErrCompacted means that only the snapshot has the records that were asked for.
var ErrCompacted = errors.New("the records are before the start of the log")

func (d *Disk) segmentPath(start int64) string { return d.path(fmt.Sprintf("%020d.log", start)) }

// active returns the last segment, to which batches are appended.
func (d *Disk) active() *segment { return d.segments[len(d.segments)-1] }

func (d *Disk) activePath() string { return d.segmentPath(d.active().start) }

// Append writes batches, which are not durable until Sync.
func (d *Disk) Append(batches []kraft.Batch) error {
	if len(batches) > 0 && d.active().size >= d.segmentBytes {
		if err := d.roll(d.active().end()); err != nil {
			return err
		}
	}
	s := d.active()
	for _, b := range batches {
		wire.Stamp(b)
		if _, err := s.file.WriteAt(b.Data, s.size); err != nil {
			return err
		}
		d.mu.Lock()
		d.addToCache(s.add(b))
		d.mu.Unlock()
	}
	return nil
}

// addToCache evicts the oldest entries if the cache is full. The caller holds mu.
func (d *Disk) addToCache(e *entry) {
	d.cache = append(d.cache, e)
	d.cacheBytes += e.size + cacheOverhead
	for d.cacheBytes > maxCacheBytes {
		oldest := d.cache[0]
		oldest.Data = nil
		d.cache = d.cache[1:]
		d.cacheBytes -= oldest.size + cacheOverhead
	}
}

// roll begins a new segment. It syncs the log first, so that only the last segment can ever be torn.
func (d *Disk) roll(start int64) error {
	if _, err := d.Sync(); err != nil {
		return err
	}
	file, err := os.OpenFile(d.segmentPath(start), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	d.mu.Lock()
	d.segments = append(d.segments, &segment{start: start, file: file})
	d.mu.Unlock()
	return atomicfile.Sync(d.dir)
}

// endBefore returns the end of the last batch that does not reach past an offset.
func (d *Disk) endBefore(offset int64) kraft.Point {
	for _, s := range slices.Backward(d.segments) {
		if i := s.search(offset); i > 0 {
			return s.entries[i-1].End()
		}
	}
	return d.base
}

// Sync makes the log durable, and returns where it ends.
func (d *Disk) Sync() (kraft.Point, error) {
	d.syncMu.Lock()
	defer d.syncMu.Unlock()
	d.mu.RLock()
	file := d.active().file
	end := d.endBefore(math.MaxInt64)
	d.mu.RUnlock()
	if end == d.synced {
		return end, nil
	}

	if err := file.Sync(); err != nil {
		return end, err
	}
	return end, d.moveMark(end)
}

// Truncate durably cuts off the records from an offset on.
func (d *Disk) Truncate(offset int64) error {
	d.syncMu.Lock()
	defer d.syncMu.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()

	// The mark goes back first. Otherwise a crash could leave a log that ends before its mark.
	end := d.endBefore(offset)
	if end.Offset < d.synced.Offset {
		if err := d.moveMark(end); err != nil {
			return err
		}
	}

	// Segments are removed from the last backwards, so that a crash leaves no gap.
	for len(d.segments) > 1 && d.active().start >= offset {
		if err := d.removeFile(d.active()); err != nil {
			return err
		}
		if err := atomicfile.Sync(d.dir); err != nil {
			return err
		}
		d.segments = d.segments[:len(d.segments)-1]
	}

	s := d.active()
	if i := s.search(offset); i < len(s.entries) {
		s.size = s.entries[i].position
		s.entries = s.entries[:i]
	}
	if err := s.trimFile(); err != nil {
		return err
	}
	return d.moveMark(end)
}

// removeOldestSegment must be called with mu held.
func (d *Disk) removeOldestSegment() error {
	oldest := d.segments[0]
	d.segments = slices.Delete(d.segments, 0, 1)
	return d.removeFile(oldest)
}

func (d *Disk) removeFile(s *segment) error {
	closeErr := s.file.Close()
	removeErr := os.Remove(d.segmentPath(s.start))
	return errors.Join(closeErr, removeErr)
}

// Read returns the batches from the offset from on that start before the offset to.
// It returns as many as fit in maxBytes, but the first one even if that does not fit.
func (d *Disk) Read(from, to int64, maxBytes int) ([]kraft.Batch, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if from < d.base.Offset {
		return nil, ErrCompacted
	}

	var batches []kraft.Batch
	total := 0
	for _, s := range d.segments {
		for _, e := range s.entries[s.search(from):] {
			total += e.size
			full := total > maxBytes && len(batches) > 0
			if full || e.Offset >= to {
				return batches, nil
			}
			b, err := s.read(e)
			if err != nil {
				return nil, damaged(d.segmentPath(s.start), err)
			}
			batches = append(batches, b)
		}
	}
	return batches, nil
}
