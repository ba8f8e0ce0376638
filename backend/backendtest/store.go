package backendtest

import (
	"errors"
	"maps"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func fullRestart(s *scene) {
	l := s.elect(s.Controllers...)
	s.commit(l, testcluster.Fill(s.key(), 20, 100))
	// The highest epoch leaves no commit behind, and must be remembered all the same.
	s.resign(s.failover(l))
	testcluster.Close(s.T, s.Controllers...)
	for i := range s.Members() {
		s.KillMember(s.T, i)
	}

	// As in a new process, nothing is carried over but the Config.
	store, err := s.driver.Configure(s.Config)
	if err != nil {
		s.Fatalf("Configure: %v", err)
	}
	s.Store = store
	s.RestartMembers(s.T)
	s.checkStore()
	testcluster.Open(s.T, s.Controllers...)
	s.commit(s.elect(s.Controllers...), s.put("after the restart"))
}

func foreignDataIsRefused(s *scene) {
	l := s.elect(s.Controllers...)
	s.commit(l, s.put("ours"))
	cfg := s.Config
	cfg.ClusterID = "other-" + cfg.ClusterID
	stranger, err := s.driver.Configure(cfg)
	if err != nil {
		s.Fatalf("Configure: %v", err)
	}

	err = stranger.Ready(s.ctx())
	switch {
	case err == nil && s.embedded():
		n := s.except(l.Node)[0]
		testcluster.Close(s.T, n)
		if err = n.OpenOn(s.ctx(), stranger); !errors.Is(err, backend.ErrUnusable) {
			s.Fatalf("Open on the directory of another cluster's node returned %v, want ErrUnusable", err)
		}
		testcluster.Open(s.T, n)
		s.commit(l, s.put("still ours"))
		s.awaitFollowing(n)
	case err == nil:
		// That is right only if the store has given the other cluster a place of its own.
		state := testcluster.NewState()
		if err := errors.Join(stranger.Read(s.ctx(), state), state.Data().Diff(nil)); err != nil {
			s.Fatalf("Ready accepted another ClusterID, want ErrUnusable or an empty place: %v", err)
		}
		if err := stranger.Erase(s.ctx()); err != nil {
			s.Fatalf("Erase: %v", err)
		}
	case !errors.Is(err, backend.ErrUnusable):
		s.Fatalf("Ready with another ClusterID returned %q, want ErrUnusable", err)
	}
	s.checkStore()
	s.failover(l)
}

// quorum takes away the store's leader each time, which is the hardest member to lose.
func quorum(s *scene) {
	size := s.Members()
	if s.embedded() {
		size = len(s.Controllers)
	}
	if size == 0 {
		s.Skip("the store has no members to lose")
	}
	l := s.commitSomehow(s.elect(s.Controllers...))
	for range size / 2 {
		if s.embedded() {
			// Its link is cut first, so that it cannot hand over as it closes.
			s.crash(l.Node)
			s.resign(l)
		} else {
			s.KillMember(s.T, s.storeLeader())
		}
		l = s.commitSomehow(l)
	}

	if s.embedded() {
		s.crash(s.except(l.Node)[0])
	} else {
		s.KillMember(s.T, s.storeLeader())
	}
	doubtful := s.put("without a quorum")
	_ = s.mustFail("a commit without a quorum", 2*s.Timeout(), committing(l, doubtful))
	s.await(l.Done(), "the controller to step down without a quorum")
	_ = s.mustFail("Confirm without a quorum", s.Timeout()/4, l.Confirm)
	if err := l.Node.State.Data().Diff(s.want); err != nil {
		s.Fatalf("the leader applied a commit that no quorum has: %v", err)
	}

	s.RestartMembers(s.T)
	testcluster.Open(s.T, s.Controllers...)
	s.commitSomehow(s.replace(l, doubtful))
	s.checkStore()
}

func (s *scene) storeLeader() int {
	s.Helper()
	i, err := s.Store.Leader(s.ctx())
	if err != nil || i < 0 || i >= s.Members() {
		s.Fatalf("Store.Leader returned %d, %v with %d members", i, err, s.Members())
	}
	return i
}

// crash closes a node without a word to its peers.
func (s *scene) crash(n *testcluster.Node) {
	s.Helper()
	n.Link.Cut()
	n.Link.Drop()
	testcluster.Close(s.T, n)
	n.Link.Drop()
	n.Link.Heal()
}

// commitSomehow commits as a controller would while its store changes leader: it gives up a term
// whose commit fails, and tries again in the next.
func (s *scene) commitSomehow(l *leader) *leader {
	s.Helper()
	if l.resigned {
		l = s.elect(s.except()...)
	}
	for patience := s.ctx(); ; {
		group := s.put("with a quorum")
		err := s.tryCommit(l, group)
		if err == nil {
			return l
		}
		if patience.Err() != nil {
			s.Fatalf("no commit has succeeded in %v, though there is a quorum: %v", testcluster.Timeout, err)
		}
		l = s.replace(l, group)
	}
}

// replace elects a successor to a leader whose last commit, of one key, may or may not have landed.
func (s *scene) replace(l *leader, doubtful testcluster.Group) *leader {
	s.Helper()
	s.resign(l)
	l = s.win(s.except()...)
	got, with := l.Node.State.Data(), maps.Clone(s.want)
	if with.Apply(doubtful); got.Diff(with) == nil {
		s.want, s.at = with, l.Node.State.Position()
	}
	if err := got.Diff(s.want); err != nil {
		s.Fatalf("what node %d loaded in epoch %d is not what was acknowledged: %v", l.Node.ID, l.Epoch(), err)
	}
	return l
}
