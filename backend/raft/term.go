package raft

import (
	"context"
	"errors"
	"fmt"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/internal/wait"
)

// publishDelay is how long the log must be quiet before a commit is published by a request of its own.
const publishDelay = 2 * time.Millisecond

// A term is one raft term that this voter leads as the controller.
type term struct {
	*seat.Term
	voter *voter
	epoch uint64
	// committed is the raft index of the last commit.
	committed wait.Value[uint64]

	// seq is the last Seq that was handed out. None is used twice, so that after a chunk that
	// did not commit, the state machine refuses every later one of this term.
	seq int64
}

// Load sends a barrier of its own through the log. Unlike the library's it is fenced, and it shows
// every voter where the last term ended.
func (t *term) Load(ctx context.Context) error {
	v := t.voter
	err := v.await(ctx, func() error {
		// A lone voter sends no request, which would have drawn the id.
		if _, err := v.History.Lead(t.epoch); err != nil {
			return err
		}
		return outcome(v.raft.ApplyLog(command(backend.Position{Epoch: t.Epoch()}, nil), 0))
	})
	if err != nil {
		return t.explain("loading", err)
	}
	t.seq = v.fsm.position().Seq
	return nil
}

func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	v, chunks := t.voter, b.Chunks()
	if err := errors.Join(ctx.Err(), seat.CheckChunks(chunks)); err != nil {
		return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
	}
	if err := context.Cause(v.Life); err != nil {
		return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrFenced, err)
	}
	first := backend.Position{Epoch: t.Epoch(), Seq: t.seq + 1}
	t.seq += int64(len(chunks))
	err := v.await(ctx, func() error { return t.replicate(ctx, first, chunks) })
	if errors.Is(err, backend.ErrFenced) {
		t.End()
		return backend.Position{}, err
	} else if err != nil {
		return backend.Position{}, fmt.Errorf("%w: %w", backend.ErrUnknownOutcome, err)
	}
	return backend.Position{Epoch: t.Epoch(), Seq: t.seq}, nil
}

// replicate queues every chunk before it waits for any.
func (t *term) replicate(ctx context.Context, first backend.Position, chunks [][]byte) error {
	futures := make([]hraft.ApplyFuture, len(chunks))
	for i, chunk := range chunks {
		if err := ctx.Err(); err != nil {
			return err
		}
		futures[i] = t.voter.raft.ApplyLog(command(backend.Position{Epoch: first.Epoch, Seq: first.Seq + int64(i)}, chunk), 0)
	}
	for i, future := range futures {
		err := outcome(future)
		if err == nil {
			continue
		}
		if i == 0 && (refused(err) || errors.Is(err, hraft.ErrLeadershipLost) && t.overwritten(first)) {
			return fmt.Errorf("%w: epoch %d is over: %w", backend.ErrFenced, t.epoch, err)
		}
		return fmt.Errorf("chunk %d of %d in epoch %d: %w", i+1, len(chunks), t.epoch, err)
	}
	t.committed.Set(futures[len(futures)-1].Index())
	return nil
}

// overwritten tells a write that the quorum refused from one that a successor may yet commit.
// A leader that wakes from a pause appends to its own log first, and only then learns that it is deposed.
func (t *term) overwritten(at backend.Position) bool {
	ctx, cancel := context.WithTimeout(t.voter.Life, t.voter.settings.raftTimeout())
	defer cancel()
	return t.voter.fsm.neverCommits(ctx, at)
}

func outcome(future hraft.ApplyFuture) error {
	if err := future.Error(); err != nil {
		return err
	}
	err, _ := future.Response().(error)
	return err
}

// refused says that err kept a command from being applied, because its term is over.
func refused(err error) bool {
	return errors.Is(err, hraft.ErrNotLeader) || errors.Is(err, hraft.ErrLeadershipTransferInProgress) ||
		errors.Is(err, errOldEpoch) || errors.Is(err, seat.ErrOtherHistory)
}

// explain describes the failure of a call that writes no chunk.
func (t *term) explain(doing string, err error) error {
	if refused(err) || errors.Is(err, hraft.ErrLeadershipLost) {
		t.End()
		err = fmt.Errorf("%w: %w", backend.ErrFenced, err)
	}
	return fmt.Errorf("%s epoch %d: %w", doing, t.epoch, err)
}

// publish tells a follower of the last commit of a burst, which it would learn of only from the next request.
// A short CommitTimeout would do the same, but send requests all day. An empty entry would hold up the next commit.
func (t *term) publish(follower hraft.ServerID) {
	for told := uint64(0); ; {
		index, err := t.committed.Await(t.Context(), func(index uint64) bool { return index > told })
		if err != nil || !wait.For(t.Context(), publishDelay) {
			return
		}
		if latest, _ := t.committed.Get(); latest == index {
			t.voter.transport.announce(follower, t.epoch, index)
			told = index
		}
	}
}

// Confirm checks the library's answer, which also counts replies to requests sent before the call:
// a leader that was paused may find such a reply waiting.
func (t *term) Confirm(ctx context.Context) error {
	v, since := t.voter, time.Now()
	for {
		err := v.await(ctx, func() error { return v.raft.VerifyLeader().Error() })
		if err == nil && (t.Context().Err() != nil || v.Leading() != t.epoch) {
			err = hraft.ErrNotLeader
		}
		if err != nil {
			return t.explain("confirming", err)
		}
		if v.transport.followersSince(t.epoch, since) >= len(v.settings.Controllers)/2 {
			return nil
		}
	}
}
