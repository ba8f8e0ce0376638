package kraft

import (
	"errors"
	"fmt"
	"iter"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/kraft"
)

// shouldSnapshot keeps a snapshot out of the middle of a large commit, unless the snapshot is overdue.
func (a *applier) shouldSnapshot(applied progress) bool {
	if !a.snapshots.Due() || a.writingSnapshot.Load() {
		return false
	}
	status, _ := a.replica.Status.Get()
	caughtUp := applied.end.Offset >= status.End.Offset
	return caughtUp || a.snapshots.Overdue()
}

// startSnapshot takes a snapshot of the State now, and writes it in the background.
func (a *applier) startSnapshot(applied progress) {
	a.writingSnapshot.Store(true)
	_, chunks := a.voter.Node.State.Snapshot()
	a.snapshots.Reset(quorum.TotalBytes(chunks))
	a.voter.Spawn(func() {
		defer a.writingSnapshot.Store(false)
		err := a.writeSnapshot(applied, chunks)
		if err != nil && a.voter.Lifetime.Err() == nil {
			a.voter.Node.Log.Warn("cannot take a kraft snapshot, so the log grows until the next", "err", err)
		}
	})
}

func (a *applier) writeSnapshot(applied progress, chunks [][]byte) error {
	if err := a.replica.Disk.WriteSnapshot(applied.end, snapshotRecords(applied.lastChunk, chunks)); err != nil {
		return err
	}
	return a.replica.Compact(a.voter.Lifetime, applied.end)
}

// snapshotRecords yields a record for the position, and then one for each chunk.
func snapshotRecords(at backend.Position, chunks [][]byte) iter.Seq[kraft.Batch] {
	return func(yield func(kraft.Batch) bool) {
		if !yield(newRecord(kindPosition, encodePosition(at))) {
			return
		}
		for _, chunk := range chunks {
			if !yield(newRecord(kindChunk, chunk)) {
				return
			}
		}
	}
}

// restoreSnapshot loads the latest snapshot into the State, if there is one.
func (a *applier) restoreSnapshot() error {
	id, batches, err := a.replica.Disk.Snapshot()
	if err != nil {
		return err
	}
	if id.Offset == 0 {
		return nil
	}
	values, err := readSnapshotRecords(id, batches)
	if err != nil {
		return err
	}

	at := decodePosition(values[0])
	if err := a.voter.Node.State.Restore(at, withoutErrors(values[1:])); err != nil {
		return fmt.Errorf("restoring the snapshot %v: %w", id, err)
	}
	a.snapshots.Reset(quorum.TotalBytes(values))
	a.voter.LogIdentity.Committed(uint64(id.Epoch))
	a.applied.Set(progress{end: id, lastChunk: at})
	return nil
}

// readSnapshotRecords returns the values of a snapshot's records: its position, and then its chunks.
func readSnapshotRecords(id kraft.Point, batches []kraft.Batch) ([][]byte, error) {
	if len(batches) == 0 {
		return nil, fmt.Errorf("%w: the snapshot %v is empty", backend.ErrUnusable, id)
	}
	var values [][]byte
	for i, b := range batches {
		kind, value, err := readRecord(b)
		isFirst := i == 0
		isPosition := kind == kindPosition
		if err == nil && isPosition != isFirst {
			err = errors.New("it is out of place")
		}
		if err != nil {
			return nil, fmt.Errorf("%w: record %d of the snapshot %v: %w", backend.ErrUnusable, i, id, err)
		}
		values = append(values, value)
	}
	return values, nil
}

// withoutErrors yields chunks in the form that State.Restore takes.
func withoutErrors(chunks [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, chunk := range chunks {
			if !yield(chunk, nil) {
				return
			}
		}
	}
}
