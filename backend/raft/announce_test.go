package raft

import (
	"testing"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestFollowersHearOfACommitWithoutAnotherEntry(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 3, FailureTimeout: longTimeout})
	want := testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	leader := voterOf(l.Node)
	before := leader.raft.LastIndex()

	commit(t, l, want, testcluster.Fill("key", 1, 10))
	awaitData(t, want, c.Controllers...)
	if added := leader.raft.LastIndex() - before; added != 1 {
		t.Errorf("one commit took %d entries", added)
	}

	// The announcement of an entry that the follower lacks commits nothing.
	follower := others(c, l.Node)[0]
	leader.transport.announceCommit(serverID(follower.ID), uint64(l.Epoch()), before+2)
	if v := voterOf(follower); v.raft.CommitIndex() != before+1 || v.raft.State() != hraft.Follower {
		t.Errorf("the follower has committed %d of %d entries", v.raft.CommitIndex(), before+1)
	}
}
