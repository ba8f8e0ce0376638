package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// findings are what a directory holds, and what a crash has left to tidy.
type findings struct {
	log      kraft.Log
	obsolete []string
	// replaced says that the crash came between the arrival of a snapshot and the start of a log after it.
	replaced bool
}

// survey reads every file that is needed, and writes none.
func (d *Disk) survey() (f findings, err error) {
	starts, err := d.list(&f)
	if err != nil {
		return f, err
	}
	if _, _, err := d.Snapshot(); err != nil {
		return f, err
	}
	for len(starts) > 1 && starts[1] <= d.snapshot.Offset {
		f.obsolete, starts = append(f.obsolete, d.segmentPath(starts[0])), starts[1:]
	}
	if len(starts) == 0 || starts[0] > d.snapshot.Offset {
		return f, &DamageError{d.dir, fmt.Errorf("neither a snapshot nor a segment has the records from offset %d on", d.snapshot.Offset)}
	}
	closedAt, err := os.ReadFile(d.path(closedFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	clean := err == nil

	d.base = d.snapshot
	f.log.Restore(d.snapshot)
	read := kraft.Log{Base: kraft.Point{Offset: starts[0]}}
	f.replaced = starts[0] < d.snapshot.Offset
	for i, start := range starts {
		s := &segment{start: start}
		batches, err := d.scan(start, &read, !clean && i == len(starts)-1)
		if err != nil {
			return f, &DamageError{d.segmentPath(start), err}
		}
		for _, b := range batches {
			s.add(b).Data = nil
			if b.End() == d.snapshot {
				f.replaced = false
			} else if b.Offset >= d.snapshot.Offset && (f.replaced || f.log.Append(b) != nil) {
				return f, &DamageError{d.segmentPath(start), fmt.Errorf("it does not follow from the snapshot %v", d.snapshot)}
			}
		}
		d.segments = append(d.segments, s)
	}
	if end := strconv.FormatInt(d.active().end(), 10); clean && string(closedAt) != end {
		return f, &DamageError{d.segmentPath(d.active().start), fmt.Errorf("the log ends at offset %s, and %s says %.20q", end, closedFile, closedAt)}
	}
	return f, nil
}

// list finds the latest snapshot, and returns the segments' first offsets in order.
func (d *Disk) list(f *findings) (starts []int64, _ error) {
	files, err := os.ReadDir(d.dir)
	if err != nil {
		return nil, &DamageError{d.dir, err}
	}
	for _, file := range files {
		var id kraft.Point
		path := d.path(file.Name())
		_, _ = fmt.Sscanf(file.Name(), "%20d-%10d", &id.Offset, &id.Epoch)
		switch {
		case path == d.segmentPath(id.Offset):
			starts = append(starts, id.Offset)
		case path == d.snapshotPath(id):
			if d.snapshot.Offset > 0 {
				f.obsolete = append(f.obsolete, d.snapshotPath(d.snapshot))
			}
			d.snapshot = id
		case strings.HasPrefix(path, d.snapshotPath(id)) && strings.HasSuffix(path, writtenPart):
			f.obsolete = append(f.obsolete, path)
		}
	}
	return starts, nil
}

// scan returns a segment's batches, and adds them to a log. A write that was torn has nothing sound after it.
func (d *Disk) scan(start int64, log *kraft.Log, mayBeTorn bool) ([]kraft.Batch, error) {
	if end := log.End().Offset; start != end {
		return nil, fmt.Errorf("it starts at offset %d, and the segment before it ends at %d", start, end)
	}
	data, err := os.ReadFile(d.segmentPath(start))
	if err != nil {
		return nil, err
	}
	batches, fault := wire.Split(data)
	for _, b := range batches {
		// No checksum covers a batch's epoch. But only a leader's first record may raise it.
		raised := log.End().Epoch > 0 && b.Epoch > log.End().Epoch && !isControl(b, wire.LeaderChange)
		if err := log.Append(b); err != nil {
			return nil, err
		} else if raised {
			return nil, fmt.Errorf("epoch %d begins at offset %d without a change of leader", b.Epoch, b.Offset)
		}
		data = data[len(b.Data):]
	}
	if fault != nil && (!mayBeTorn || hasBatchAfter(data, log.End().Offset)) {
		return nil, fmt.Errorf("after offset %d: %w", log.End().Offset, fault)
	}
	return batches, nil
}

func isControl(b kraft.Batch, kind wire.Control) bool {
	for r, err := range wire.Records(b) {
		return err == nil && r.Control == kind
	}
	return false
}

func hasBatchAfter(data []byte, offset int64) bool {
	for at := 1; at+8 <= len(data); at++ {
		// Each record takes a few bytes, so only a near offset is worth a checksum.
		if next := int64(binary.BigEndian.Uint64(data[at:])); next > offset && next <= offset+int64(at) {
			if _, err := wire.FirstBatch(data[at:]); err == nil {
				return true
			}
		}
	}
	return false
}

// mend opens the segments, cuts off a torn tail, and syncs, since a process that was killed may have left its last writes in the page cache.
func (d *Disk) mend(f findings) (err error) {
	for _, s := range d.segments {
		if s.file, err = os.OpenFile(d.segmentPath(s.start), os.O_RDWR, 0); err != nil {
			return err
		}
	}
	for _, path := range append(f.obsolete, d.path(closedFile)) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s := d.active()
	if err := errors.Join(s.file.Truncate(s.size), s.file.Sync(), atomicfile.Sync(d.dir)); err != nil || !f.replaced {
		return err
	}
	return d.restart()
}
