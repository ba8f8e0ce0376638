package raft

import (
	"context"
	"errors"
	"fmt"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/wait"
)

// announceDelay is how long the log must be quiet before a commit is announced by a request of its own.
const announceDelay = 2 * time.Millisecond

// A term is one raft term that this voter leads as the controller. It implements backend.Term.
type term struct {
	*quorum.Term
	voter    *voter
	raftTerm uint64 // the epoch, in the library's type
	// commitIndex is the raft index of the last commit.
	commitIndex wait.Value[uint64]

	// lastSeq is the last Seq that was given to a chunk. None is used twice, so that after a chunk that
	// did not commit, the state machine refuses every later chunk of this term.
	lastSeq int64
}

// Load sends a barrier of kctl's own through the log. Unlike the library's barrier it is fenced,
// and it shows every voter where the last term ended.
func (t *term) Load(ctx context.Context) error {
	v := t.voter
	err := v.callRaft(ctx, func() error {
		// The log id is usually drawn for the first request to a follower, but a lone voter sends none.
		if _, err := v.LogIdentity.Lead(t.raftTerm); err != nil {
			return err
		}
		return awaitApplied(v.raft.ApplyLog(barrierEntry(t.Epoch()), 0))
	})
	if err != nil {
		return t.fail("loading", err)
	}
	t.lastSeq = v.fsm.position().Seq
	return nil
}

func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	chunks := b.Chunks()
	if err := quorum.CheckCommit(ctx, chunks); err != nil {
		return backend.Position{}, err
	}
	if err := context.Cause(t.voter.Lifetime); err != nil {
		return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrFenced, err)
	}

	first := backend.Position{Epoch: t.Epoch(), Seq: t.lastSeq + 1}
	t.lastSeq += int64(len(chunks))
	err := t.voter.callRaft(ctx, func() error { return t.replicate(ctx, first, chunks) })
	switch {
	case errors.Is(err, backend.ErrFenced):
		t.End()
		return backend.Position{}, err
	case err != nil:
		return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrUnknownOutcome, err)
	}
	return backend.Position{Epoch: t.Epoch(), Seq: t.lastSeq}, nil
}

// replicate queues every chunk before it waits for any.
func (t *term) replicate(ctx context.Context, first backend.Position, chunks [][]byte) error {
	futures := make([]hraft.ApplyFuture, len(chunks))
	for i, chunk := range chunks {
		if err := ctx.Err(); err != nil {
			return err
		}
		at := backend.Position{Epoch: first.Epoch, Seq: first.Seq + int64(i)}
		futures[i] = t.voter.raft.ApplyLog(chunkEntry(at, chunk), 0)
	}

	for i, future := range futures {
		err := awaitApplied(future)
		if err == nil {
			continue
		}
		if i == 0 && t.nothingLanded(first, err) {
			return fmt.Errorf("%w: epoch %d is over: %w", backend.ErrFenced, t.raftTerm, err)
		}
		return fmt.Errorf("chunk %d of %d in epoch %d: %w", i+1, len(chunks), t.raftTerm, err)
	}
	t.commitIndex.Set(futures[len(futures)-1].Index())
	return nil
}

// nothingLanded says whether a commit whose first chunk has failed with err can never be applied.
//
// A leader that wakes from a pause appends to its own log first, and only then learns that it is deposed.
// A successor may yet commit such an entry, so this waits for the successor's log to show what became of it.
func (t *term) nothingLanded(first backend.Position, err error) bool {
	if isRefusal(err) {
		return true
	}
	if !errors.Is(err, hraft.ErrLeadershipLost) {
		return false
	}
	ctx, cancel := context.WithTimeout(t.voter.Lifetime, t.voter.protocol.raftTimeout())
	defer cancel()
	return t.voter.fsm.neverCommits(ctx, first)
}

// awaitApplied returns the library's error for an entry, or else the state machine's.
func awaitApplied(future hraft.ApplyFuture) error {
	if err := future.Error(); err != nil {
		return err
	}
	err, _ := future.Response().(error)
	return err
}

// isRefusal says that err kept an entry from being applied, because its term is over.
func isRefusal(err error) bool {
	return errors.Is(err, hraft.ErrNotLeader) ||
		errors.Is(err, hraft.ErrLeadershipTransferInProgress) ||
		errors.Is(err, errOldEpoch) ||
		errors.Is(err, quorum.ErrOtherLog)
}

// fail returns the error of a call that writes no chunk. If err shows that the term is over, it ends the term.
func (t *term) fail(doing string, err error) error {
	if isRefusal(err) || errors.Is(err, hraft.ErrLeadershipLost) {
		t.End()
		err = fmt.Errorf("%w: %w", backend.ErrFenced, err)
	}
	return fmt.Errorf("%s epoch %d: %w", doing, t.raftTerm, err)
}

// announceCommits tells a follower of the last commit of each burst, which it would otherwise learn of only with
// the next request. A short CommitTimeout would do the same, but would send requests all the time.
// An empty entry would hold up the next commit.
func (t *term) announceCommits(follower hraft.ServerID) {
	var announced uint64
	for {
		index, err := t.commitIndex.Await(t.Context(), func(index uint64) bool { return index > announced })
		if err != nil {
			return
		}
		if !wait.For(t.Context(), announceDelay) {
			return
		}
		if latest, _ := t.commitIndex.Get(); latest == index {
			t.voter.transport.announceCommit(follower, t.raftTerm, index)
			announced = index
		}
	}
}

// Confirm does not trust VerifyLeader alone, which also counts replies to requests that were sent before the call.
// A leader that was paused may find such a reply waiting.
func (t *term) Confirm(ctx context.Context) error {
	v := t.voter
	began := time.Now()
	followersNeeded := len(v.Settings.Controllers) / 2
	for {
		err := v.callRaft(ctx, func() error { return v.raft.VerifyLeader().Error() })
		if err != nil {
			return t.fail("confirming", err)
		}
		if t.Context().Err() != nil || v.LeaderEpoch() != t.raftTerm {
			return t.fail("confirming", hraft.ErrNotLeader)
		}
		if v.transport.acks.countSince(t.raftTerm, began) >= followersNeeded {
			return nil
		}
	}
}
