package raft

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestVoterWithAStaleLogDoesNotWin(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: longTimeout})
	want := testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	rest := others(c, l.Node)
	stale, fresh := rest[0], rest[1]
	testcluster.Close(t, stale)
	commit(t, l, want, testcluster.Fill("missed", 3, 10))
	testcluster.Close(t, fresh)
	testcluster.Close(t, l.Node)

	// The stale voter stands first, and skips the pre-vote.
	testcluster.Open(t, stale, fresh)
	startElection(t, stale)
	testcluster.Eventually(t, func() error {
		if term := voterOf(fresh).raft.CurrentTerm(); int64(term) <= l.Epoch() {
			return fmt.Errorf("the fresh voter is still in term %d", term)
		}
		return nil
	})
	startElection(t, fresh)
	next := testcluster.Elect(t, stale, fresh)
	must(t, next.Node.State.Data().Diff(want))
	if next.Node == stale && next.Epoch() <= l.Epoch()+1 {
		t.Fatalf("the stale voter won epoch %d before anyone could bring it up to date", next.Epoch())
	}
}

// KAFKA-15489
func TestCutOffLeaderResignsAndCommitsNothing(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: longTimeout / 2})
	want := testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	commit(t, l, want, testcluster.Fill("before", 1, 10))

	l.Node.Link.Cut()
	_, err := l.Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Fill("lost", 1, 10)))
	wantError(t, err, backend.ErrUnknownOutcome)
	receive(t, l.Done(), "the cut-off term to end")
	wantError(t, l.Confirm(testcluster.Context(t)), backend.ErrFenced)
	must(t, l.Node.State.Data().Diff(want))

	next := testcluster.Elect(t, others(c, l.Node)...)
	commit(t, next, want, testcluster.Fill("after", 1, 10))
	l.Node.Link.Heal()
	awaitData(t, want, c.Controllers...)
}

// KAFKA-13104
func TestGivingUpReleasesRaftLeadership(t *testing.T) {
	// No timer runs out during the test, so only a transfer brings a new leader.
	c := start(t, testcluster.Config{FailureTimeout: noTimeout})
	l := testcluster.Elect(t, c.Controllers[0])
	rest := others(c, l.Node)
	// Left to itself, the library might choose the voter that is cut off.
	cutOff, campaigner := rest[0], rest[1]
	cutOff.Link.Cut()

	won := make(chan backend.Term, 1)
	ctx := testcluster.Context(t)
	go func() {
		term, _ := campaigner.Campaign(ctx)
		won <- term
	}()
	must(t, l.Resign(ctx))
	if next := receive(t, won, "a successor"); next == nil || next.Epoch() <= l.Epoch() {
		t.Fatalf("the successor of epoch %d is %v", l.Epoch(), next)
	}
	if term := voterOf(l.Node).LeaderEpoch(); term != 0 {
		t.Fatalf("after Resign the node still leads raft term %d", term)
	}
}

func TestLeaderThatIsNotCampaigningYieldsToOneThatIs(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: noTimeout})
	// Node 1 wins the first election, but only node 3 campaigns.
	l := testcluster.Elect(t, c.Controllers[2])
	commit(t, l, testcluster.Data{}, testcluster.Fill("key", 1, 10))
	testcluster.Eventually(t, func() error {
		if _, id := voterOf(c.Controllers[0]).raft.LeaderWithID(); id != serverID(l.Node.ID) {
			return fmt.Errorf("node 1 follows %q", id)
		}
		return nil
	})
}

func TestCommandFromAnOldTermIsRefusedAfterReelection(t *testing.T) {
	for _, voters := range []int{1, 3} {
		c := start(t, testcluster.Config{Quorum: voters, FailureTimeout: longTimeout})
		want := testcluster.Data{}
		n := c.Controllers[0]
		old := testcluster.Elect(t, n)
		must(t, old.Resign(testcluster.Context(t)))
		l := testcluster.Elect(t, n)
		if l.Epoch() <= old.Epoch() {
			t.Fatalf("epoch %d followed %d", l.Epoch(), old.Epoch())
		}

		// Raft takes the command, since the node leads again. The state machine must not.
		_, err := old.Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Fill("stale", 1, 10)))
		wantError(t, err, backend.ErrFenced, errOldEpoch.Error())
		wantError(t, old.Confirm(testcluster.Context(t)), backend.ErrFenced)
		commit(t, l, want, testcluster.Fill("fresh", 1, 10))
		awaitData(t, want, c.Controllers...)
	}
}

func TestChunksAfterAGapAreRefused(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: longTimeout})
	l := testcluster.Elect(t, c.Controllers...)
	l.Term.(*term).lastSeq++ // This leaves a gap, as if raft had dropped a chunk.
	_, err := l.Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Fill("late", 8, 200<<10)))
	wantError(t, err, errGap)
	must(t, l.Resign(testcluster.Context(t)))
	next := testcluster.Elect(t, c.Controllers...)
	must(t, next.Node.State.Data().Diff(testcluster.Data{}))
}

func TestCommitThatCannotStartIsNotAppliedAndTheTermGoesOn(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: longTimeout})
	l := testcluster.Elect(t, c.Controllers...)
	want := testcluster.Data{}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := l.Commit(cancelled, testcluster.NewBatch(testcluster.Fill("cancelled", 1, 10)))
	wantError(t, err, backend.ErrNotApplied)

	tooLarge := make([]byte, backend.MaxChunkBytes+1)
	_, err = l.Commit(testcluster.Context(t), rawBatch{chunks: [][]byte{tooLarge}})
	wantError(t, err, backend.ErrNotApplied)

	commit(t, l, want, testcluster.Fill("fine", 1, 10))
	must(t, l.Node.State.Data().Diff(want))
}

// KAFKA-14275
func TestVoterThatCannotApplyAChunkStops(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: longTimeout})
	l := testcluster.Elect(t, c.Controllers...)
	standby := others(c, l.Node)[0]
	// A State that has refused one chunk refuses every later one.
	wantError(t, standby.State.Apply(backend.Position{}, []byte("not a chunk")), nil)

	commit(t, l, testcluster.Data{}, testcluster.Fill("key", 1, 10))
	_, err := standby.Campaign(testcluster.Context(t))
	wantError(t, err, backend.ErrUnusable, "applying the chunk")

	// The other two voters go on.
	commit(t, l, testcluster.Data{}, testcluster.Fill("more", 1, 10))
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	c := testcluster.Launch(t, Driver(), testcluster.Config{FailureTimeout: longTimeout / 2})
	testcluster.Open(t, c.Controllers...)
	testcluster.AwaitVoting(t, c.Controllers...)
	startElection(t, c.Controllers[0])
	l := testcluster.Elect(t, c.Controllers...)
	events := l.Members(nil)
	_, err := c.Broker(t, 10).Join(testcluster.Context(t), backend.Member{ID: 10})
	must(t, err)
	receive(t, events, "the member")

	// Leave a commit and a confirmation inside raft, which would never answer them after a shutdown.
	l.Node.Link.Cut()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = l.Commit(ctx, testcluster.NewBatch(testcluster.Fill("stuck", 40, 200<<10)))
	wantError(t, err, nil)
	wantError(t, l.Confirm(ctx), nil)

	testcluster.Close(t, l.Node)
	c.Close(t)
	testcluster.Eventually(t, func() error { return goleak.Find(before) })
}

// A rawBatch has any chunks that a test likes.
type rawBatch struct {
	backend.Batch // This is nil, since a log never asks for groups.
	chunks        [][]byte
}

func (b rawBatch) Chunks() [][]byte { return b.chunks }
