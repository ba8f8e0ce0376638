package kraft

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/disk"
	"github.com/kctl/kctl/internal/kraft/replica"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/wait"
)

// An applier hands committed chunks to the node's State, on the leader and on standbys alike.
// It runs apart from the replica, so that no large chunk or snapshot delays a fetch.
type applier struct {
	voter   *quorum.Voter
	replica *replica.Replica
	applied wait.Value[progress]

	snapshots       quorum.SnapshotSchedule
	writingSnapshot atomic.Bool
}

// A progress says how far the log has been applied.
type progress struct {
	end       kraft.Point
	lastChunk backend.Position
	// previousEpochEnd is where the epoch before that of end ended. It is zero if only a snapshot covers that.
	previousEpochEnd kraft.Point
}

// run applies records as they are committed, until the voter stops or a record cannot be applied.
func (a *applier) run() error {
	for {
		applied, _ := a.applied.Get()
		from := applied.end.Offset
		status, err := a.replica.Status.Await(a.voter.Lifetime, func(s kraft.Status) bool {
			return s.HighWatermark > from
		})
		if err != nil {
			return err
		}
		if err := a.applyRange(from, status.HighWatermark); err != nil {
			return err
		}
	}
}

// applyRange applies as many of the records between two offsets as one read brings.
func (a *applier) applyRange(from, to int64) error {
	batches, err := a.replica.Disk.Read(from, to, wire.MaxFetch)
	if errors.Is(err, disk.ErrCompacted) {
		// The leader's snapshot has replaced the log.
		return a.restoreSnapshot()
	}
	if err != nil {
		return err
	}
	for _, b := range batches {
		if err := a.apply(b); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) apply(b kraft.Batch) error {
	kind, chunk, err := readRecord(b)
	if err != nil {
		return fmt.Errorf("record %d: %w", b.Offset, err)
	}

	applied, _ := a.applied.Get()
	if b.Epoch != applied.end.Epoch {
		applied.previousEpochEnd = applied.end
		a.voter.LogIdentity.Committed(uint64(b.Epoch))
	}
	if kind == kindChunk {
		applied.lastChunk = backend.Position{Epoch: int64(b.Epoch), Seq: applied.lastChunk.Seq + 1}
		if err := a.voter.Node.State.Apply(applied.lastChunk, chunk); err != nil {
			return fmt.Errorf("applying the chunk at %v: %w", applied.lastChunk, err)
		}
	}
	applied.end = b.End()
	a.applied.Set(applied)

	a.snapshots.AddEntry(len(chunk))
	// No snapshot begins at the record that opens an epoch, since the first commit after a failover would wait for it.
	if kind != kindControl && a.shouldSnapshot(applied) {
		a.startSnapshot(applied)
	}
	return nil
}

// await waits until the log is applied up to a point, or has gone on in a later epoch.
// It gives up when ctx ends or the voter stops.
func (a *applier) await(ctx context.Context, end kraft.Point) (progress, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopWatching := context.AfterFunc(a.voter.Lifetime, func() { cancel(context.Cause(a.voter.Lifetime)) })
	defer stopWatching()
	return a.applied.Await(ctx, func(applied progress) bool { return applied.end.Compare(end) >= 0 })
}
