package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/sealed"
)

// findings are what a directory holds, and what a crash has left to tidy.
type findings struct {
	// log has the snapshot and the records after it.
	log kraft.Log
	// obsolete has the paths of files that are no longer needed.
	obsolete []string
	// superseded says that the segments do not lead up to the snapshot. A crash leaves them so if it comes between
	// the arrival of a leader's snapshot and the start of a new log after it.
	superseded bool
	// tail has the bytes at the end of the last segment that could not be read, and tailErr says why not.
	tail    []byte
	tailErr error
}

// inspect reads every file that is needed, and writes none. It sets the Disk's snapshot, base and segments.
func (d *Disk) inspect() (*findings, error) {
	found := &findings{}
	starts, err := d.listFiles(found)
	if err != nil {
		return nil, err
	}
	if _, _, err := d.Snapshot(); err != nil {
		return nil, err
	}

	// A segment is obsolete if the snapshot reaches the start of the next.
	for len(starts) > 1 && starts[1] <= d.snapshot.Offset {
		found.obsolete = append(found.obsolete, d.segmentPath(starts[0]))
		starts = starts[1:]
	}
	if len(starts) == 0 || starts[0] > d.snapshot.Offset {
		cause := fmt.Errorf("neither a snapshot nor a segment has the records from offset %d on", d.snapshot.Offset)
		return nil, damaged(d.dir, cause)
	}

	d.base = d.snapshot
	found.log.Restore(d.snapshot)
	if err := d.readSegments(starts, found); err != nil {
		return nil, err
	}
	return found, nil
}

// listFiles finds the latest snapshot, and returns the segments' first offsets in ascending order.
func (d *Disk) listFiles(found *findings) ([]int64, error) {
	files, err := os.ReadDir(d.dir)
	if err != nil {
		return nil, damaged(d.dir, err)
	}
	var starts []int64
	for _, file := range files {
		// A file is of a kind if the numbers in its name give the same name back.
		var id kraft.Point
		_, _ = fmt.Sscanf(file.Name(), "%20d-%10d", &id.Offset, &id.Epoch)
		path := d.path(file.Name())
		switch {
		case path == d.segmentPath(id.Offset):
			starts = append(starts, id.Offset)
		case path == d.snapshotPath(id):
			if d.snapshot.Offset > 0 {
				found.obsolete = append(found.obsolete, d.snapshotPath(d.snapshot))
			}
			d.snapshot = id
		case strings.HasPrefix(path, d.snapshotPath(id)) && strings.HasSuffix(path, unfinishedSuffix):
			found.obsolete = append(found.obsolete, path)
		}
	}
	return starts, nil
}

// readSegments checks and indexes the segments that start at the given offsets.
func (d *Disk) readSegments(starts []int64, found *findings) error {
	// Segments that start before the snapshot count as superseded until one of their batches ends just where it does.
	found.superseded = starts[0] < d.snapshot.Offset
	scanned := kraft.Log{Base: kraft.Point{Offset: starts[0]}}
	for i, start := range starts {
		path := d.segmentPath(start)
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if end := scanned.End().Offset; start != end {
			return damaged(path, fmt.Errorf("it starts at offset %d, and the segment before it ends at %d", start, end))
		}

		var batches []kraft.Batch
		batches, found.tail, found.tailErr = scan(data, &scanned)
		// A segment is synced before the next one begins, so only the last can be torn.
		if found.tailErr != nil && i < len(starts)-1 {
			return damaged(path, found.tailErr)
		}
		if err := d.indexSegment(start, batches, found); err != nil {
			return err
		}
	}
	return nil
}

// indexSegment adds a segment to the Disk, and the segment's batches after the snapshot to found.log.
func (d *Disk) indexSegment(start int64, batches []kraft.Batch, found *findings) error {
	s := &segment{start: start}
	for _, b := range batches {
		e := s.add(b)
		e.Data = nil // The bytes are read again when they are needed.

		if b.End() == d.snapshot {
			found.superseded = false
		}
		if b.Offset < d.snapshot.Offset {
			continue
		}
		if err := found.log.Append(b); err != nil || found.superseded {
			return damaged(d.segmentPath(start), fmt.Errorf("it does not follow from the snapshot %v", d.snapshot))
		}
	}
	d.segments = append(d.segments, s)
	return nil
}

// scan appends a segment's batches to a log, and returns them.
// If it meets a batch that is not sound, it also returns the bytes from there on, and what is wrong with them.
func scan(data []byte, log *kraft.Log) (batches []kraft.Batch, tail []byte, tailErr error) {
	for len(data) > 0 {
		b, err := wire.FirstBatch(data)
		if err != nil {
			return batches, data, fmt.Errorf("after offset %d: %w", log.End().Offset, err)
		}
		// No checksum covers a batch's epoch, but only a leader's first record may raise it.
		epoch := log.End().Epoch
		if epoch > 0 && b.Epoch > epoch && !isControl(b, wire.LeaderChange) {
			err := fmt.Errorf("epoch %d begins at offset %d without a change of leader", b.Epoch, b.Offset)
			return batches, data, err
		}
		if err := log.Append(b); err != nil {
			return batches, data, err
		}
		batches = append(batches, b)
		data = data[len(b.Data):]
	}
	return batches, nil, nil
}

// isControl says whether a batch's first record is a control record of the given kind.
func isControl(b kraft.Batch, kind wire.Control) bool {
	for r, err := range wire.Records(b) {
		return err == nil && r.Control == kind
	}
	return false
}

// repair opens the files, removes the obsolete ones, and cuts off a torn tail.
func (d *Disk) repair(found *findings) error {
	if err := d.openFiles(); err != nil {
		return err
	}
	for _, path := range found.obsolete {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	// Everything is synced, since a process that was killed may have left its last writes in the page cache.
	if err := d.active().trimFile(); err != nil {
		return err
	}
	if err := d.mark.Sync(); err != nil {
		return err
	}
	if err := atomicfile.Sync(d.dir); err != nil {
		return err
	}

	if found.superseded {
		return d.restartAfterSnapshot()
	}
	return d.moveMark(found.log.End())
}

func (d *Disk) openFiles() error {
	mark, err := sealed.OpenCell(d.path(markFile))
	if err != nil {
		return err
	}
	d.mark = mark
	for _, s := range d.segments {
		s.file, err = os.OpenFile(d.segmentPath(s.start), os.O_RDWR, 0)
		if err != nil {
			return err
		}
	}
	return nil
}
