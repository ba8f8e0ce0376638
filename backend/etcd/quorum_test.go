package etcd

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestTermAndSessionsOutliveAFailedStoreMember(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{Mode: modes.LogMode, Quorum: 3})
	testcluster.Open(t, c.Controllers...)
	controller := testcluster.Elect(t, c.Controllers[0])
	session, err := c.Broker(t, 7).Join(testcluster.Context(t), backend.Member{ID: 7})
	must(t, err)

	want := testcluster.Data{}
	wantAllWell := func(fault string) {
		t.Helper()
		commit(t, controller, want, testcluster.Fill(fault, 10, 100))
		must(t, controller.Confirm(testcluster.Context(t)))
		for _, n := range c.Controllers {
			testcluster.Eventually(t, func() error { return n.State.Data().Diff(want) })
		}
		if err := context.Cause(session.(membership).lease.Context()); err != nil {
			t.Fatalf("after the %s, the session ended: %v", fault, err)
		}
	}

	inUse := coordinatorOf(controller.Node).client.Member()
	testcluster.Signal(t, c.Member(inUse), syscall.SIGSTOP)
	wantAllWell("pause")

	// The member is not resumed: a leader that wakes after a TTL may revoke live leases before it learns
	// of its successor.
	c.KillMember(t, inUse)
	c.RestartMembers(t)

	leader, err := c.Store.Leader(testcluster.Context(t))
	must(t, err)
	c.KillMember(t, leader)
	wantAllWell("kill")
}

func TestControllersFollowEtcdsLeader(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{Quorum: 3})
	testcluster.Open(t, c.Controllers...)
	var leader int
	allUseTheLeader := func() (err error) {
		leader, err = c.Store.Leader(testcluster.Context(t))
		if err != nil {
			return err
		}
		for _, n := range c.Controllers {
			if member := coordinatorOf(n).client.Member(); member != leader {
				return fmt.Errorf("controller %d uses member %d, and %d leads", n.ID, member, leader)
			}
		}
		return nil
	}

	testcluster.Eventually(t, allUseTheLeader)
	c.KillMember(t, leader)
	testcluster.Eventually(t, allUseTheLeader)
}

func TestMembersStopOnSIGTERMWithAndWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3})
	electFirst(t, c)
	leader, err := c.Store.Leader(testcluster.Context(t))
	must(t, err)

	for i := range c.Members() {
		member := c.Member((leader + i) % c.Members())
		testcluster.Signal(t, member, syscall.SIGTERM)
		must(t, host.Await(testcluster.Context(t), member, host.Gone))
	}
}

// awaitMemberID waits until a member follows a leader, and returns its id in etcd.
func awaitMemberID(t *testing.T, c *testcluster.Cluster, member int) uint64 {
	var status *pb.StatusResponse
	testcluster.Eventually(t, func() error {
		status = statusOf(t, c, member)
		if status.GetLeader() == 0 {
			return fmt.Errorf("member %d follows no leader", member)
		}
		return nil
	})
	return status.Header.MemberId
}

// loseFirstMembersData also marks the cluster as one that has had data.
func loseFirstMembersData(t *testing.T, c *testcluster.Cluster) {
	must(t, os.RemoveAll(c.Config.Members[0].Dir))
	c.Config.Established = true
	reconfigure(t, c)
}

func TestEmptiedMemberComesBackUnderANewID(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	c := start(t, testcluster.Config{Quorum: 3})
	want := testcluster.Data{}
	commit(t, electFirst(t, c), want, testcluster.Fill("k", 3, 10))
	testcluster.Close(t, c.Controllers[0])
	oldID := awaitMemberID(t, c, 0)

	// With all members down, no other can tell the emptied one that its id has been used.
	for member := range 3 {
		c.KillMember(t, member)
	}
	loseFirstMembersData(t, c)
	c.RestartMembers(t)
	if id := awaitMemberID(t, c, 0); id == oldID {
		t.Fatalf("it is member %x again, and has forgotten that member's votes", id)
	}

	// There is now a quorum only with the member that came back.
	c.KillMember(t, 1)
	must(t, stored(t, c.Store).Diff(want))
}

func TestEstablishedClusterIsNotStartedWithoutAQuorumOfData(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{})
	c.KillMember(t, 0)
	loseFirstMembersData(t, c)

	_, err := c.Store.Processes()
	wantError(t, err, backend.ErrUnusable, "have lost their data", c.Config.Members[0].Dir, "--purge")
}
