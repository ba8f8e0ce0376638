package raft

import (
	"testing"
	"time"

	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestElectionTimeoutFollowsASlowDiskButNotOneStall(t *testing.T) {
	const ms = time.Millisecond
	timer := &voteTimer{shortest: 500 * ms}
	for i, write := range []struct{ took, want time.Duration }{
		{took: 1 * ms, want: 500 * ms},
		{took: 30_000 * ms, want: 500 * ms},
		{took: 1 * ms, want: 500 * ms},
		{took: 200 * ms, want: 500 * ms},
		{took: 200 * ms, want: 2400 * ms},
		{took: 1 * ms, want: 500 * ms},
	} {
		if got := timer.afterWrite(write.took); got != write.want {
			t.Errorf("write %d: the timeout is %v, want %v", i+1, got, write.want)
		}
	}
}

func TestSlowWritesLengthenTheLibrarysElectionTimeout(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: 2 * time.Second})
	l := testcluster.Elect(t, c.Controllers...)
	commit(t, l, testcluster.Data{}, testcluster.Fill("key", 1, 10))

	v := voterOf(l.Node)
	v.db.afterSet(time.Second)
	v.db.afterSet(time.Second)
	if got := v.raft.ReloadableConfig().ElectionTimeout; got != 12*time.Second {
		t.Errorf("the election timeout is %v", got)
	}
}
