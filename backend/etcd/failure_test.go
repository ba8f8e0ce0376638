package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func revoke(t *testing.T, etcd *clientv3.Client, id int64) {
	t.Helper()
	_, err := etcd.Revoke(testcluster.Context(t), clientv3.LeaseID(id))
	must(t, err)
}

func TestPausedHolderIsRefusedByTheStore(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{modes.Batched, modes.LogMode} {
		t.Run(mode, func(t *testing.T) {
			c := testcluster.Start(t, Driver(), testcluster.Config{Mode: mode, FailureTimeout: calm})
			testcluster.Open(t, c.Controllers...)
			old, want := testcluster.Elect(t, c.Controllers[0]), testcluster.Data{}
			held := old.Term.(*term).lease

			// As after a pause, the timer has fired. While the lease lasts, etcd still takes the write.
			held.end(errCutOff)
			commit(t, old, want, testcluster.Group{testcluster.Put("k", "while the lease lasts")})

			revoke(t, admin(t, c), held.id)
			commit(t, testcluster.Elect(t, c.Controllers[1]), want, testcluster.Group{testcluster.Put("k", "from the successor")})
			_, err := old.Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Group{testcluster.Put("k", "too late")}))
			wantError(t, err, backend.ErrFenced)
			must(t, stored(t, c.Store).Diff(want))
		})
	}
}

func TestCandidateWhoseLeaseExpiredDoesNotWin(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	testcluster.Open(t, c.Controllers[0])
	node, etcd := c.Controllers[0].Coordinator.(*coordinator), admin(t, c)
	l, err := node.client.grant(testcluster.Context(t))
	must(t, err)
	revoke(t, etcd, l.id)

	won, err := (&candidacy{coordinator: node, lease: l}).claim(testcluster.Context(t))
	if won || !lost(err) {
		t.Fatalf("a claim with an expired lease returned %t, %v", won, err)
	}
	if next := testcluster.Elect(t, c.Controllers[0]); next.Epoch() != 1 {
		t.Errorf("the first real term has epoch %d, want 1", next.Epoch())
	}
}

func TestClusterSurvivesTheLossOfAllLeasesAtOnce(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	testcluster.Open(t, c.Controllers...)
	ctx, etcd := testcluster.Context(t), admin(t, c)
	old, want := testcluster.Elect(t, c.Controllers[0]), testcluster.Data{}
	commit(t, old, want, testcluster.Fill("before", 10, 10))
	broker, member := c.Broker(t, 7), backend.Member{ID: 7, Incarnation: 1}
	session, err := broker.Join(ctx, member)
	must(t, err)

	var next backend.Term
	campaigned := make(chan error, 1)
	go func() {
		var err error
		next, err = c.Controllers[1].Campaign(ctx)
		campaigned <- err
	}()
	var waiting []*lease
	testcluster.Eventually(t, func() error {
		if waiting = c.Controllers[1].Coordinator.(*coordinator).client.liveLeases(); len(waiting) == 0 {
			return errors.New("the standby has no lease yet")
		}
		return nil
	})
	for _, l := range []*lease{waiting[0], session.(*lease), old.Term.(*term).lease} {
		revoke(t, etcd, l.id)
	}

	await(t, old.Done(), "the term to end")
	await(t, session.Done(), "the session to end")
	must(t, <-campaigned)
	if next.Epoch() != old.Epoch()+1 || next.(*term).lease == waiting[0] {
		t.Fatalf("the standby won epoch %d after %d, want the next, on a new lease", next.Epoch(), old.Epoch())
	}
	must(t, next.Load(ctx))
	must(t, c.Controllers[1].State.Data().Diff(want))
	events := next.Members([]backend.Member{member})
	if e := <-events; e != (backend.MemberEvent{Member: member}) {
		t.Fatalf("got %+v, want the member dead", e)
	}
	_, err = broker.Join(ctx, member)
	must(t, err)
	if e := <-events; e != (backend.MemberEvent{Member: member, Alive: true}) {
		t.Fatalf("got %+v, want the member alive", e)
	}
}

func TestWriteThatArrivesAfterABarrierDoesNotLand(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	testcluster.Open(t, c.Controllers[0])
	l, ctx := testcluster.Elect(t, c.Controllers[0]).Term.(*term), testcluster.Context(t)
	keys := l.node.keys
	late := &pb.TxnRequest{Compare: []*pb.Compare{keys.fence().holds(l.fence)}, Success: []*pb.RequestOp{single(keys.root+"late").put(nil, 0)}}
	for _, want := range []bool{true, false} {
		reply, err := l.node.client.txn(ctx, bulk, late)
		must(t, err)
		if reply.Succeeded != want {
			t.Fatalf("the write landed: %t, want %t", reply.Succeeded, want)
		}
		must(t, l.Barrier(ctx))
	}
}

func TestLateRequestOfAnAbandonedJoinDoesNotTakeOverTheMember(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	node, ctx, member := c.Broker(t, 7).Coordinator.(*coordinator), testcluster.Context(t), backend.Member{ID: 7}
	abandoned, err := node.client.grant(ctx)
	must(t, err)
	session, err := node.Join(ctx, member)
	must(t, err)

	key := single(node.keys.members() + modes.MemberName(member))
	_, err = node.attach(ctx, abandoned, key)
	must(t, err)
	kv, err := node.client.get(ctx, control, key)
	must(t, err)
	if kv.GetLease() != session.(*lease).id {
		t.Errorf("the member is on lease %d, not that of its session", kv.GetLease())
	}
}

func TestTermAndSessionsOutliveAFailedStoreMember(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Mode: modes.LogMode, Quorum: 3, FailureTimeout: calm})
	testcluster.Open(t, c.Controllers...)
	l, want := testcluster.Elect(t, c.Controllers[0]), testcluster.Data{}
	session, err := c.Broker(t, 7).Join(testcluster.Context(t), backend.Member{ID: 7})
	must(t, err)
	check := func(after string) {
		t.Helper()
		commit(t, l, want, testcluster.Fill(after, 10, 100))
		must(t, l.Confirm(testcluster.Context(t)))
		for _, n := range c.Controllers {
			testcluster.Eventually(t, func() error { return n.State.Data().Diff(want) })
		}
		if err := context.Cause(session.(*lease).ctx); err != nil {
			t.Fatalf("after the %s, the session ended: %v", after, err)
		}
	}

	inUse := l.Term.(*term).node.client.currentRoute().member
	testcluster.Signal(t, c.Member(inUse), syscall.SIGSTOP)
	check("pause")
	// It is not resumed: a leader that wakes after a TTL may revoke live leases before it learns of its successor.
	c.KillMember(t, inUse)
	c.RestartMembers(t)

	leader, err := c.Store.Leader(testcluster.Context(t))
	must(t, err)
	c.KillMember(t, leader)
	check("kill")
}

func TestOneCallsRefusalIsNoneOfTheOthers(t *testing.T) {
	own := target{}.translate("a:1", rpctypes.ErrGRPCNoLeader)
	if others := forOthers(own); !rejected(own) || rejected(others) || !errors.Is(others, modes.ErrTransient) || others.Error() != own.Error() {
		t.Errorf("%q became %q", own, others)
	}
}

func TestExhaustedQuotaFailsClearlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm, Options: backend.Options{quotaKey: "2000000"}})
	testcluster.Open(t, c.Controllers[0])
	l, want := testcluster.Elect(t, c.Controllers[0]), testcluster.Data{}
	var last testcluster.Group
	var err error
	for i := 0; err == nil; i++ {
		if i == 1000 {
			t.Fatal("100 MB fitted into a quota of 2 MB")
		}
		want.Apply(last)
		last = testcluster.Fill(fmt.Sprint("k", i), 1, 100_000)
		_, err = l.Commit(testcluster.Context(t), testcluster.NewBatch(last))
	}
	wantError(t, err, backend.ErrUnknownOutcome, "space exceeded", quotaKey)
	must(t, l.Node.State.Data().Diff(want))
	check := func(got testcluster.Data) {
		t.Helper()
		delete(got, last[0].Key)
		must(t, got.Diff(want))
	}
	check(stored(t, c.Store))

	// The advice works.
	testcluster.Close(t, l.Node)
	c.KillMember(t, 0)
	c.Config.Options = maps.Clone(c.Config.Options)
	c.Config.Options[quotaKey] = "200000000"
	c.Store, err = Driver().Configure(c.Config)
	must(t, err)
	c.RestartMembers(t)
	testcluster.Open(t, l.Node)
	l = testcluster.Elect(t, l.Node)
	check(l.Node.State.Data())
	commit(t, l, want, testcluster.Fill("after", 1, 100_000))
}

func TestCancelledCampaignDoesNotHoldTheController(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	testcluster.Open(t, c.Controllers[0])
	node := c.Controllers[0].Coordinator.(*coordinator)
	// The deadlines fall before, within and after the steps of a campaign.
	for wait := 50 * time.Microsecond; wait < 50*time.Millisecond; wait = wait * 5 / 4 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		won, err := node.Campaign(ctx)
		cancel()
		if err == nil {
			must(t, won.Resign(testcluster.Context(t)))
		}
		kv, err := node.client.get(testcluster.Context(t), control, node.keys.controller())
		must(t, err)
		if leases := node.client.liveLeases(); kv != nil || len(leases) > 0 {
			t.Fatalf("a campaign of %v left the controller key %v, and %d leases", wait, kv, len(leases))
		}
	}
}
