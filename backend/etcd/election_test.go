package etcd

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestCandidateWhoseLeaseExpiredDoesNotWin(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{})
	testcluster.Open(t, c.Controllers[0])
	ctx := testcluster.Context(t)
	node := coordinatorOf(c.Controllers[0])
	lease, err := node.client.Grant(ctx)
	must(t, err)
	revoke(t, admin(t, c), lease)

	late := candidacy{node: node, lease: lease}
	won, err := late.tryToWin(ctx)
	if won || !client.IsLeaseLost(err) {
		t.Fatalf("a try with an expired lease returned %t, %v", won, err)
	}

	if next := testcluster.Elect(t, c.Controllers[0]); next.Epoch() != 1 {
		t.Errorf("the first real term has epoch %d, want 1", next.Epoch())
	}
}

func TestClusterSurvivesTheLossOfAllLeasesAtOnce(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{})
	testcluster.Open(t, c.Controllers...)
	ctx := testcluster.Context(t)

	// A controller, a broker and a standby each hold a lease.
	old := testcluster.Elect(t, c.Controllers[0])
	want := testcluster.Data{}
	commit(t, old, want, testcluster.Fill("before", 10, 10))

	broker := c.Broker(t, 7)
	member := backend.Member{ID: 7, Incarnation: 1}
	session, err := broker.Join(ctx, member)
	must(t, err)

	standby := c.Controllers[1]
	var next backend.Term
	campaigned := make(chan error, 1)
	go func() {
		var err error
		next, err = standby.Campaign(ctx)
		campaigned <- err
	}()
	standbysLease := awaitLease(t, coordinatorOf(standby))

	etcd := admin(t, c)
	revoke(t, etcd, standbysLease)
	revoke(t, etcd, session.(membership).lease)
	revoke(t, etcd, old.Term.(*term).lease)

	// The standby takes over, with all the data.
	await(t, old.Done(), "the term to end")
	await(t, session.Done(), "the session to end")
	must(t, <-campaigned)
	if next.Epoch() != old.Epoch()+1 || next.(*term).lease == standbysLease {
		t.Fatalf("the standby won epoch %d after %d, want the next, on a new lease", next.Epoch(), old.Epoch())
	}
	must(t, next.Load(ctx))
	must(t, standby.State.Data().Diff(want))

	// It sees the broker dead, and alive once that has joined again.
	events := next.Members([]backend.Member{member})
	if e := <-events; e != (backend.MemberEvent{Member: member, Alive: false}) {
		t.Fatalf("got %+v, want the member dead", e)
	}
	_, err = broker.Join(ctx, member)
	must(t, err)
	if e := <-events; e != (backend.MemberEvent{Member: member, Alive: true}) {
		t.Fatalf("got %+v, want the member alive", e)
	}
}

func awaitLease(t *testing.T, node *coordinator) *client.Lease {
	t.Helper()
	var leases []*client.Lease
	testcluster.Eventually(t, func() error {
		leases = node.client.Leases()
		if len(leases) == 0 {
			return errors.New("the node has no lease yet")
		}
		return nil
	})
	return leases[0]
}

func TestCancelledCampaignLeavesNoControllerKeyOrLease(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{})
	testcluster.Open(t, c.Controllers[0])
	node := coordinatorOf(c.Controllers[0])

	// The deadlines fall before, within and after the steps of a campaign.
	for timeout := 50 * time.Microsecond; timeout < 50*time.Millisecond; timeout = timeout * 5 / 4 {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		won, err := node.Campaign(ctx)
		cancel()
		if err == nil {
			must(t, won.Resign(testcluster.Context(t)))
		}

		kv, err := node.client.Get(testcluster.Context(t), node.layout.controller())
		must(t, err)
		leases := node.client.Leases()
		if kv != nil || len(leases) > 0 {
			t.Fatalf("a campaign of %v left the controller key %v, and %d leases", timeout, kv, len(leases))
		}
	}
}
