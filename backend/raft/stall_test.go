package raft

import (
	"testing"
	"time"

	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestLeaderWhoseWriteHangsIsReplaced(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: 2 * time.Second})
	want := testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	commit(t, l, want, testcluster.Fill("before", 1, 10))

	// The library's own loop goes on, so its idle replication must be held back as well as its heartbeats.
	endWrite := voterOf(l.Node).disk.begin()
	next := testcluster.Elect(t, others(c, l.Node)...)
	commit(t, next, want, testcluster.Fill("after", 1, 10))

	endWrite()
	awaitData(t, want, c.Controllers...)
	if voterOf(l.Node).disk.isStalled() {
		t.Error("the disk still counts as stalled")
	}
}
