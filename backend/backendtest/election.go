package backendtest

import (
	"context"
	"errors"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func epochsRiseAcrossResignations(a *attempt) {
	// Another node is elected, then the same node again, and then the same node after a restart.
	l := a.electAny()
	l = a.failover(l)
	a.resign(l)

	l = a.elect(l.Node)
	a.commit(l, a.putNew("before the node restarts"))
	a.resign(l)

	a.close(l.Node)
	a.open(l.Node)
	l = a.elect(l.Node)
	a.commit(l, a.putNew("after it"))
}

func resignedTermCannotCommit(a *attempt) {
	old := a.electAny()
	a.commit(old, a.putNew("first"))
	l := a.failover(old)
	a.checkFenced(old)
	a.commit(l, a.putNew("second"))

	// An old term stays fenced even when its node leads again.
	a.resign(l)
	again := a.elect(l.Node)
	a.checkFenced(l)
	a.commit(again, a.putNew("third"))
	a.checkStore()
	a.failover(again)
}

func (a *attempt) checkFenced(old *leader) {
	a.t.Helper()
	stale := a.putNew("from a resigned term")
	err := a.mustFail("a commit by a resigned term", testcluster.Timeout/2, committing(old, stale))
	if !errors.Is(err, backend.ErrFenced) {
		a.abandon("a commit by a resigned term failed with %q, want ErrFenced", err)
	}
	_ = a.mustFail("Confirm by a resigned term", testcluster.Timeout/2, old.Confirm)
}

func cutOffController(a *attempt) {
	old := a.electAny()
	a.needLink(old.Node)
	a.commit(old, a.putNew("before the cut"))
	old.Node.Link.Cut()
	_ = a.mustFail("Confirm by a controller that is cut off", a.cluster.Timeout()/4, old.Confirm)
	a.await(old.Done(), "the controller that is cut off to step down")

	l := a.elect(a.controllersExcept(old.Node)...)
	contested := a.newKey()
	a.commit(l, testcluster.Group{testcluster.Put(contested, "from the successor")})

	stale := testcluster.Group{
		testcluster.Put(contested, "from the deposed term"),
		testcluster.Put(a.newKey(), "from the deposed term"),
	}
	old.Node.Link.Heal()
	_ = a.mustFail("a commit by a deposed term", 5*a.cluster.Timeout(), committing(old, stale))
	_ = a.mustFail("Confirm by a deposed term", 5*a.cluster.Timeout(), old.Confirm)
	a.resign(old)

	a.commit(l, a.putNew("after the cut"))
	a.resign(l)
	l = a.elect(old.Node)
	a.commit(l, a.putNew("from the node that was cut off"))
	a.checkStore()
}

// delayedCommit sends a commit while its term is still the current one, and delivers it in the next.
func delayedCommit(a *attempt) {
	old := a.electAny()
	a.needLink(old.Node)
	old.Node.Link.Cut()
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(a.ctx())
	defer cancel()
	var err error
	send := committing(old, a.putNew("delayed"))
	wg.Go(func() { err = send(ctx) })

	l := a.elect(a.controllersExcept(old.Node)...)
	old.Node.Link.Heal()
	wg.Wait()
	if err == nil {
		a.t.Fatal("a commit that reached the store after its successor had loaded was acknowledged")
	}

	a.resign(old)
	a.commit(l, a.putNew("after the delayed commit"))
	a.checkStore()
	a.failover(l)
}

func closeEndsTermAndSessions(a *attempt) {
	l := a.electAny()
	a.commit(l, a.putNew("before closing"))
	w := a.watchMembers(l)
	b := a.newBroker()
	m := a.newMember()
	session := a.join(b, m)
	w.awaitAlive(m)

	a.close(b)
	a.await(session.Done(), "a session to end when its Coordinator closes")
	w.awaitDead(m)

	a.close(l.Node)
	a.await(l.Done(), "a term to end when its Coordinator closes")
	w.awaitClosed()
	a.resign(l)

	// In an embedded store the node's vote shortens the election.
	a.open(l.Node)
	a.electAny()
}
