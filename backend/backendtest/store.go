package backendtest

import (
	"errors"
	"maps"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func fullRestart(a *attempt) {
	l := a.electAny()
	a.commit(l, testcluster.Fill(a.newKey(), 20, 100))
	// The highest epoch leaves no commit behind, and must be remembered all the same.
	l = a.failover(l)
	a.resign(l)
	a.close(a.cluster.Controllers...)
	for i := range a.cluster.Members() {
		a.cluster.KillMember(a.t, i)
	}

	// As in a new process, nothing is carried over but the Config.
	store, err := a.driver.Configure(a.cluster.Config)
	if err != nil {
		a.t.Fatalf("Configure: %v", err)
	}
	a.cluster.Store = store
	a.cluster.RestartMembers(a.t)
	a.checkStore()
	a.open(a.cluster.Controllers...)
	l = a.electAny()
	a.commit(l, a.putNew("after the restart"))
}

func foreignDataIsRefused(a *attempt) {
	l := a.electAny()
	a.commit(l, a.putNew("ours"))
	config := a.cluster.Config
	config.ClusterID = "other-" + config.ClusterID
	other, err := a.driver.Configure(config)
	if err != nil {
		a.t.Fatalf("Configure: %v", err)
	}

	err = other.Ready(a.ctx())
	switch {
	case errors.Is(err, backend.ErrUnusable):
		// The store has refused the other cluster.
	case err != nil:
		a.t.Fatalf("Ready with another ClusterID returned %q, want ErrUnusable", err)
	case a.embedded():
		a.checkNodeDirIsRefused(other, l)
	default:
		a.checkHasEmptyPlace(other)
	}

	a.checkStore()
	a.failover(l)
}

// checkNodeDirIsRefused opens another cluster's store on the directory of a standby, which must come to no harm.
func (a *attempt) checkNodeDirIsRefused(other backend.Store, l *leader) {
	standby := a.controllersExcept(l.Node)[0]
	a.close(standby)
	if err := standby.OpenOn(a.ctx(), other); !errors.Is(err, backend.ErrUnusable) {
		a.t.Fatalf("Open on the directory of another cluster's node returned %v, want ErrUnusable", err)
	}
	a.open(standby)
	a.commit(l, a.putNew("still ours"))
	a.awaitFollowing(standby)
}

// checkHasEmptyPlace is for a store that has accepted another cluster, which it must have given a place of its own.
func (a *attempt) checkHasEmptyPlace(other backend.Store) {
	state := testcluster.NewState()
	readErr := other.Read(a.ctx(), state)
	if err := errors.Join(readErr, state.Data().Diff(nil)); err != nil {
		a.t.Fatalf("Ready accepted another ClusterID, want ErrUnusable or an empty place: %v", err)
	}
	if err := other.Erase(a.ctx()); err != nil {
		a.t.Fatalf("Erase: %v", err)
	}
}

func loseMembersOneByOne(a *attempt) {
	size := a.cluster.Members()
	if a.embedded() {
		size = len(a.cluster.Controllers)
	}
	if size == 0 {
		a.t.Skip("the store has no members to lose")
	}

	l := a.commitWithRetries(a.electAny())
	for lost := range size / 2 {
		if a.embedded() {
			a.crash(l.Node)
			a.resign(l)
			l = a.electAny()
		} else {
			a.killMember(lost)
		}
		l = a.commitWithRetries(l)
	}

	// One more loss leaves no quorum.
	if a.embedded() {
		a.crash(a.controllersExcept(l.Node)[0])
	} else {
		a.killMember(size / 2)
	}
	a.checkWaitsForMembers(l)
}

// losePrimary is for a store that has no election, and so must wait for its first member.
func losePrimary(a *attempt) {
	l := a.commitWithRetries(a.electAny())
	a.cluster.KillMember(a.t, 0)
	a.checkWaitsForMembers(l)
}

// checkWaitsForMembers checks that a store which has lost too much refuses writes, and goes on once all is back.
func (a *attempt) checkWaitsForMembers(l *leader) {
	uncertain := a.putNew("without a quorum")
	_ = a.mustFail("a commit without a quorum", 2*a.cluster.Timeout(), committing(l, uncertain))
	a.await(l.Done(), "the controller to step down without a quorum")
	_ = a.mustFail("Confirm without a quorum", a.cluster.Timeout()/4, l.Confirm)
	if err := l.Node.State.Data().Diff(a.model.data); err != nil {
		a.t.Fatalf("the leader applied a commit that no quorum has: %v", err)
	}

	a.cluster.RestartMembers(a.t)
	a.open(a.cluster.Controllers...)
	l = a.electAfterUnknownOutcome(l, uncertain)
	a.commitWithRetries(l)
	a.checkStore()
}

// killMember kills the hardest member to lose, after so many have been lost already.
// That is the leader, or in a store that has no election, the next standby.
func (a *attempt) killMember(lost int) {
	a.t.Helper()
	members := a.cluster.Members()
	leader, err := a.cluster.Store.Leader(a.ctx())
	if err != nil || leader < 0 || leader >= members {
		a.t.Fatalf("Store.Leader returned %d, %v with %d members", leader, err, members)
	}
	if a.driver.Describe().NoElection {
		a.cluster.KillMember(a.t, 1+lost)
	} else {
		a.cluster.KillMember(a.t, leader)
	}
}

// crash closes a node with its link cut, so that it can tell its peers nothing and cannot transfer its leadership.
func (a *attempt) crash(n *testcluster.Node) {
	a.t.Helper()
	n.Link.Cut()
	n.Link.Drop()
	a.close(n)
	n.Link.Drop()
	n.Link.Heal()
}

// commitWithRetries commits as a controller would while its store changes leader: it gives up a term
// whose commit fails, and tries again in the next. It returns the leader that succeeded.
func (a *attempt) commitWithRetries(l *leader) *leader {
	a.t.Helper()
	deadline := a.ctx()
	for {
		group := a.putNew("with a quorum")
		err := a.tryCommit(l, group)
		if err == nil {
			return l
		}
		if deadline.Err() != nil {
			a.t.Fatalf("no commit has succeeded in %v, though there is a quorum: %v", testcluster.Timeout, err)
		}
		l = a.electAfterUnknownOutcome(l, group)
	}
}

// electAfterUnknownOutcome elects a successor to a leader whose last commit, of one key, may or may not have landed.
// If the successor has that commit, it is added to the model.
func (a *attempt) electAfterUnknownOutcome(l *leader, uncertain testcluster.Group) *leader {
	a.t.Helper()
	a.resign(l)
	l = a.win(a.controllers()...)

	ifLanded := maps.Clone(a.model.data)
	ifLanded.Apply(uncertain)
	if l.Node.State.Data().Diff(ifLanded) == nil {
		a.model.data = ifLanded
		a.model.position = l.Node.State.Position()
	}
	a.checkLoaded(l)
	return l
}
