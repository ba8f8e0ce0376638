package disk

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	// unfinishedSuffix ends the name of a snapshot that the voter is writing.
	unfinishedSuffix = ".part"
	// downloadSuffix ends the name of a snapshot that the voter is fetching.
	downloadSuffix = ".fetched" + unfinishedSuffix
)

// snapshotPath names a snapshot for its id, which is the end of the log that it covers.
func (d *Disk) snapshotPath(id kraft.Point) string {
	return d.path(fmt.Sprintf("%020d-%010d.checkpoint", id.Offset, id.Epoch))
}

// WriteSnapshot writes the state at a point to a file of its own, which counts only after [Disk.AdoptSnapshot].
// It takes the batches one at a time, so that they are never all in memory. It may run beside any other call.
func (d *Disk) WriteSnapshot(id kraft.Point, batches iter.Seq[kraft.Batch]) error {
	path := d.snapshotPath(id) + unfinishedSuffix
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	writeErr := writeSnapshot(file, id.Epoch, batches)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		_ = os.Remove(path)
		return err
	}
	return nil
}

// writeSnapshot writes a header, the batches and a footer, with offsets that start at 0, and syncs the file.
func writeSnapshot(file *os.File, epoch int32, batches iter.Seq[kraft.Batch]) error {
	var offset int64
	write := func(b kraft.Batch) error {
		b.Epoch = epoch
		b.Offset = offset
		offset = b.End().Offset
		wire.Stamp(b)
		_, err := file.Write(b.Data)
		return err
	}

	if err := write(wire.NewSnapshotHeader()); err != nil {
		return err
	}
	for b := range batches {
		if err := write(b); err != nil {
			return err
		}
	}
	if err := write(wire.NewSnapshotFooter()); err != nil {
		return err
	}
	return file.Sync()
}

// AdoptSnapshot makes a snapshot that has been written the latest, unless a later one has been fetched meanwhile.
// It returns the latest snapshot, and the point before the first record that is still kept.
func (d *Disk) AdoptSnapshot(id kraft.Point) (snapshot, base kraft.Point, err error) {
	written := d.snapshotPath(id) + unfinishedSuffix
	if id.Offset <= d.snapshot.Offset {
		return d.snapshot, d.base, os.Remove(written)
	}
	// The synced log must reach the snapshot. Otherwise a restart would conclude that the snapshot has superseded it.
	if _, err := d.Sync(); err != nil {
		return kraft.Point{}, kraft.Point{}, err
	}
	if err := d.publishSnapshot(written, id); err != nil {
		return kraft.Point{}, kraft.Point{}, err
	}
	base, err = d.dropSegmentsBefore(id.Offset)
	return id, base, err
}

// dropSegmentsBefore drops the segments that end by an offset, and returns the new base.
// It keeps the last of them, so that a follower that lags a little does not need the whole snapshot.
func (d *Disk) dropSegmentsBefore(offset int64) (kraft.Point, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.segments) > 2 && d.segments[1].end() <= offset {
		entries := d.segments[0].entries
		if end := entries[len(entries)-1].End(); end.Offset > d.base.Offset {
			d.base = end
		}
		if err := d.removeOldestSegment(); err != nil {
			return d.base, err
		}
	}
	return d.base, nil
}

// publishSnapshot gives a finished snapshot its real name, and removes the snapshot before it.
func (d *Disk) publishSnapshot(path string, id kraft.Point) error {
	if err := os.Rename(path, d.snapshotPath(id)); err != nil {
		return err
	}
	if err := atomicfile.Sync(d.dir); err != nil {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	old := d.snapshot
	d.snapshot = id
	if old.Offset > 0 && old != id {
		return os.Remove(d.snapshotPath(old))
	}
	return nil
}

// WritePiece adds to a snapshot that is being fetched. With the last piece, the snapshot durably replaces the log.
func (d *Disk) WritePiece(p kraft.SnapshotPiece) error {
	if d.downloadPath != "" && p.Position == 0 {
		_ = os.Remove(d.downloadPath) // An earlier download may have been given up.
	}
	d.downloadPath = d.snapshotPath(p.Snapshot) + downloadSuffix
	if err := writeAt(d.downloadPath, p.Bytes, p.Position); err != nil {
		return err
	}
	if !p.Last {
		return nil
	}
	return d.installSnapshot(d.downloadPath, p.Snapshot)
}

func writeAt(path string, data []byte, position int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, position)
	return errors.Join(err, file.Close())
}

// installSnapshot checks a snapshot that has been fetched, and replaces the log with it.
func (d *Disk) installSnapshot(path string, id kraft.Point) error {
	if _, err := readSnapshot(path); err != nil {
		return err
	}
	if err := atomicfile.Sync(path); err != nil {
		return err
	}
	// Any records that reach as far as the snapshot are of another epoch, and so must go first.
	// A crash then leaves a log that ends before the snapshot, which Open knows to be superseded.
	if err := d.Truncate(id.Offset - 1); err != nil {
		return err
	}
	if err := d.publishSnapshot(path, id); err != nil {
		return err
	}
	return d.restartAfterSnapshot()
}

// restartAfterSnapshot replaces all segments with an empty one that starts at the snapshot.
func (d *Disk) restartAfterSnapshot() error {
	if err := d.roll(d.snapshot.Offset); err != nil {
		return err
	}
	d.syncMu.Lock()
	defer d.syncMu.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.segments) > 1 {
		if err := d.removeOldestSegment(); err != nil {
			return err
		}
	}
	d.base = d.snapshot
	return d.moveMark(d.snapshot)
}

// ReadPiece returns part of the latest snapshot, and the size of the whole snapshot.
func (d *Disk) ReadPiece(position int64, maxBytes int) (piece []byte, size int64, err error) {
	file, err := os.Open(d.snapshotPath(d.snapshot))
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	size, err = file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, err
	}
	if position >= size {
		return nil, size, nil
	}

	piece = make([]byte, min(int64(maxBytes), size-position))
	_, err = file.ReadAt(piece, position)
	return piece, size, err
}

// Snapshot returns the latest snapshot, without its header and footer. The id is zero if there is none.
func (d *Disk) Snapshot() (kraft.Point, []kraft.Batch, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.snapshot.Offset == 0 {
		return d.snapshot, nil, nil
	}
	batches, err := readSnapshot(d.snapshotPath(d.snapshot))
	return d.snapshot, batches, err
}

func readSnapshot(path string) ([]kraft.Batch, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	batches, err := wire.Split(data)
	if err != nil {
		return nil, damaged(path, err)
	}
	last := len(batches) - 1
	if last < 1 || !isControl(batches[0], wire.SnapshotHeader) || !isControl(batches[last], wire.SnapshotFooter) {
		return nil, damaged(path, errors.New("it lacks its header or its footer"))
	}
	return batches[1:last], nil
}
