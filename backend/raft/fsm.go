package raft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/wait"
)

// The state machine refuses an entry for two reasons. Every voter reaches the same verdict, from the log alone.
var (
	errOldEpoch = errors.New("the command was decided in an earlier term")
	errGap      = errors.New("the chunk before this one did not commit")
)

// An fsm is the library's state machine.
// It applies committed chunks to the node's State, on the leader and on standbys alike.
type fsm struct {
	state    backend.State
	lifetime context.Context // ends when the voter stops
	stop     func(error)     // stops the voter
	onCommit func(term uint64)

	snapshots   quorum.SnapshotSchedule // Only the library's state machine goroutine uses it.
	snapshotDue chan struct{}

	epochChanged wait.Signal
	mu           sync.Mutex
	lastChunk    backend.Position
	epoch        int64            // the epoch of the last entry, which may be a barrier
	previousEnd  backend.Position // the epoch before that one, and the Seq at which it ended
}

// Apply returns nil or an error, in the type that the library asks for.
func (f *fsm) Apply(entry *hraft.Log) any {
	return f.apply(entry)
}

func (f *fsm) apply(entry *hraft.Log) error {
	if err := context.Cause(f.lifetime); err != nil {
		return err
	}
	f.snapshots.AddEntry(len(entry.Data))
	at, err := parseHeader(entry.Extensions)
	if err != nil {
		return f.stopVoter(fmt.Sprintf("raft entry %d", entry.Index), err)
	}

	// The library stamps an entry with whatever term it leads, which may be later than the one that decided it.
	if at.Epoch != int64(entry.Term) {
		return errOldEpoch
	}
	f.onCommit(entry.Term)
	f.enterEpoch(at.Epoch)
	if at.Seq == barrierSeq {
		// No snapshot begins here, since the first commit after a failover would wait for it.
		return nil
	}
	if at.Seq != f.position().Seq+1 {
		return errGap
	}

	if err := f.state.Apply(at, entry.Data); err != nil {
		return f.stopVoter("the chunk at "+at.String(), err)
	}
	f.mu.Lock()
	f.lastChunk = at
	f.mu.Unlock()
	if f.snapshots.Due() {
		wait.Nudge(f.snapshotDue)
	}
	return nil
}

// stopVoter is for something that could not be applied. A voter that has skipped a record must never take over.
func (f *fsm) stopVoter(what string, err error) error {
	if !errors.Is(err, backend.ErrUnusable) {
		err = fmt.Errorf("%w: %w", backend.ErrUnusable, err)
	}
	err = fmt.Errorf("applying %s: %w", what, err)
	f.stop(err)
	return err
}

func (f *fsm) enterEpoch(epoch int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if epoch > f.epoch {
		f.previousEnd = backend.Position{Epoch: f.epoch, Seq: f.lastChunk.Seq}
		f.epoch = epoch
		f.epochChanged.Raise()
	}
}

// position returns the position of the last chunk that was applied.
func (f *fsm) position() backend.Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastChunk
}

// neverCommits waits for the log to reach a later epoch than a chunk's, and says whether that rules the chunk out.
// It returns false if ctx ends first.
func (f *fsm) neverCommits(ctx context.Context, chunk backend.Position) bool {
	for {
		changed := f.epochChanged.Next()
		f.mu.Lock()
		epoch := f.epoch
		previousEnd := f.previousEnd
		f.mu.Unlock()
		if epoch > chunk.Epoch {
			return previousEnd.Epoch >= chunk.Epoch && previousEnd.Seq < chunk.Seq
		}

		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (f *fsm) Snapshot() (hraft.FSMSnapshot, error) {
	if err := context.Cause(f.lifetime); err != nil {
		return nil, err
	}
	// This snapshot also serves any request for one that was made while it was queued.
	select {
	case <-f.snapshotDue:
	default:
	}
	_, chunks := f.state.Snapshot()
	f.snapshots.Reset(quorum.TotalBytes(chunks))
	return &snapshot{at: f.position(), chunks: chunks}, nil
}

// Restore takes a snapshot that the leader has sent.
func (f *fsm) Restore(r io.ReadCloser) error {
	if err := context.Cause(f.lifetime); err != nil {
		return err
	}
	if err := f.load(r); err != nil {
		return f.stopVoter("the leader's snapshot", err)
	}
	f.onCommit(uint64(f.position().Epoch))
	return nil
}

// load replaces the State with a snapshot.
func (f *fsm) load(r io.Reader) error {
	counter := &countingReader{reader: r}
	at, chunks, err := readSnapshot(counter)
	if err != nil {
		return err
	}
	if err := f.state.Restore(at, chunks); err != nil {
		return err
	}
	f.snapshots.Reset(counter.bytes)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastChunk = at
	f.epoch = at.Epoch
	f.previousEnd = backend.Position{}
	f.epochChanged.Raise()
	return nil
}

type countingReader struct {
	reader io.Reader
	bytes  int
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	c.bytes += n
	return n, err
}
