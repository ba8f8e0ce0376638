package etcd

import (
	"fmt"
	"os"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/testing/need"
)

func establish(t *testing.T, c *testcluster.Cluster) {
	c.Config.Established = true
	var err error
	c.Store, err = Driver().Configure(c.Config)
	must(t, err)
}

func statusOf(t *testing.T, c *testcluster.Cluster, member int) (status *pb.StatusResponse) {
	testcluster.Eventually(t, func() error {
		status = c.Store.(*store).statuses(t.Context())[member]
		if status.GetLeader() == 0 {
			return fmt.Errorf("member %d follows no leader", member)
		}
		return nil
	})
	return status
}

func TestEmptiedMemberComesBackUnderANewID(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3, FailureTimeout: calm})
	testcluster.Open(t, c.Controllers[0])
	want := testcluster.Data{}
	commit(t, testcluster.Elect(t, c.Controllers[0]), want, testcluster.Fill("k", 3, 10))
	testcluster.Close(t, c.Controllers[0])
	old := statusOf(t, c, 0).Header.MemberId

	// With all of them down, no other member can tell it that its id has been used.
	for member := range 3 {
		c.KillMember(t, member)
	}
	must(t, os.RemoveAll(c.Config.Members[0].Dir))
	establish(t, c)
	c.RestartMembers(t)
	if id := statusOf(t, c, 0).Header.MemberId; id == old {
		t.Fatalf("it is member %x again, and has forgotten that member's votes", id)
	}

	c.KillMember(t, 1)
	stored := testcluster.NewState()
	must(t, c.Store.Read(testcluster.Context(t), stored))
	must(t, stored.Data().Diff(want))
}

func TestEstablishedClusterIsNotStartedWithoutAQuorumOfData(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	c.KillMember(t, 0)
	must(t, os.RemoveAll(c.Config.Members[0].Dir))
	establish(t, c)
	_, err := c.Store.Processes()
	wantError(t, err, backend.ErrUnusable, "members [1] have lost their data", "--purge")
}
