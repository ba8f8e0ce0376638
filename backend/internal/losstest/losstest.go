// Package losstest holds the backends whose controllers are the store to one set of rules for lost data.
package losstest

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

const failureTimeout = time.Second

// Run runs each story on a quorum of three.
func Run(t *testing.T, d backend.Driver) {
	for name, play := range map[string]func(*story){
		"EmptiedVoterElectsNoLaggingOne":        emptiedVoterElectsNoLaggingOne,
		"LostMajorityGoesOnOnlyWhenToldTo":      lostMajorityGoesOnOnlyWhenToldTo,
		"EstablishedClusterIsNotFoundedAgain":   establishedClusterIsNotFoundedAgain,
		"VoterOfAnotherHistoryIsNotOverwritten": voterOfAnotherHistoryIsNotOverwritten,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &story{T: t, driver: d, want: testcluster.Data{}}
			s.Cluster = testcluster.Start(t, d, testcluster.Config{FailureTimeout: failureTimeout})
			testcluster.Open(t, s.Controllers...)
			testcluster.AwaitVoting(t, s.Controllers...)
			s.commit("first", s.Controllers...)
			play(s)
		})
	}
}

type story struct {
	*testing.T
	*testcluster.Cluster
	driver backend.Driver
	want   testcluster.Data
}

func (s *story) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// commit has one of the nodes write a key, and waits until all of them have it, and all that came before.
func (s *story) commit(key string, nodes ...*testcluster.Node) {
	s.Helper()
	group := testcluster.Fill(key, 1, 10)
	testcluster.Eventually(s.T, func() error { // on a busy machine a term may end at any time
		l := testcluster.Elect(s.T, nodes...)
		_, err := l.Commit(testcluster.Context(s.T), testcluster.NewBatch(group))
		_ = l.Resign(testcluster.Context(s.T)) // nobody else campaigns, so it has nobody to hand over to
		return err
	})
	s.want.Apply(group)
	for _, n := range nodes {
		testcluster.Eventually(s.T, func() error { return n.State.Data().Diff(s.want) })
	}
}

// wantNoElection has the nodes campaign for several failure timeouts. One would do for ordinary voters.
func (s *story) wantNoElection(nodes ...*testcluster.Node) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 3*failureTimeout)
	defer cancel()
	var campaigns sync.WaitGroup
	for _, n := range nodes {
		campaigns.Go(func() {
			if term, err := n.Campaign(ctx); err == nil {
				s.Errorf("node %d was elected, in epoch %d", n.ID, term.Epoch())
			}
		})
	}
	campaigns.Wait()
}

func (s *story) wantUnusable(err error, words string) {
	s.Helper()
	if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), words) {
		s.Fatalf("got %v, want unusable data and %q", err, words)
	}
}

func (s *story) acceptLoss(n *testcluster.Node) (lost bool) {
	s.Helper()
	s.must(os.MkdirAll(n.Dir, 0o700))
	lost, err := s.Store.(backend.Recoverer).AcceptLoss(backend.Node{ID: n.ID, Dir: n.Dir})
	s.must(err)
	return lost
}

func emptiedVoterElectsNoLaggingOne(s *story) {
	holder, emptied, lagging := s.Controllers[0], s.Controllers[1], s.Controllers[2]
	testcluster.Close(s.T, lagging)
	s.commit("missed", holder, emptied)
	testcluster.Close(s.T, holder)
	testcluster.Empty(s.T, emptied)

	testcluster.Open(s.T, emptied, lagging)
	s.wantNoElection(emptied, lagging)

	// Once it is refilled it is a voter like any other, also after a restart.
	testcluster.Open(s.T, holder)
	s.commit("after", s.Controllers...)
	testcluster.AwaitVoting(s.T, emptied)
	testcluster.Close(s.T, s.Controllers...)
	testcluster.Open(s.T, emptied, lagging)
	s.commit("without the holder", emptied, lagging)
}

func lostMajorityGoesOnOnlyWhenToldTo(s *story) {
	survivor, emptied := s.Controllers[0], s.Controllers[1:]
	testcluster.Close(s.T, survivor)
	testcluster.Empty(s.T, emptied...)
	testcluster.Open(s.T, s.Controllers...)
	s.wantUnusable(testcluster.ObserveToTheEnd(testcluster.Context(s.T), survivor), "kctl cluster recover")
	s.wantNoElection(emptied...)

	testcluster.Close(s.T, s.Controllers...)
	if s.acceptLoss(survivor) || !s.acceptLoss(emptied[0]) || !s.acceptLoss(emptied[1]) {
		s.Fatal("AcceptLoss is wrong about which voters have lost their data")
	}
	testcluster.Open(s.T, s.Controllers...)
	s.commit("after", s.Controllers...)
	testcluster.AwaitVoting(s.T, s.Controllers...)
}

func establishedClusterIsNotFoundedAgain(s *story) {
	testcluster.Empty(s.T, s.Controllers...)
	config := s.Config
	config.Established = true
	store, err := s.driver.Configure(config)
	s.must(err)
	for _, n := range s.Controllers {
		s.acceptLoss(n) // not even then
		s.must(n.OpenOn(s.Context(), store))
	}
	// The first to hear from all stops, and so the others may never.
	stops := make(chan error, len(s.Controllers))
	ctx := testcluster.Context(s.T)
	for _, n := range s.Controllers {
		coordinator := n.Coordinator
		go func() {
			_, err := coordinator.Campaign(ctx)
			stops <- err
		}()
	}
	s.wantUnusable(<-stops, "no voter has any left")
}

// Nodes that are run by hand cannot know that their cluster has served, and so found it again.
func voterOfAnotherHistoryIsNotOverwritten(s *story) {
	old, rest := s.Controllers[0], s.Controllers[1:]
	kept := s.want
	broker := s.Broker(s.T, 10)
	l := testcluster.Elect(s.T, old)
	for _, err := range broker.Observe(testcluster.Context(s.T)) {
		s.must(err)
		break
	}
	s.must(l.Resign(testcluster.Context(s.T)))
	testcluster.Close(s.T, broker)
	testcluster.Close(s.T, s.Controllers...)
	s.must(os.Rename(old.Dir, old.Dir+".backup"))
	testcluster.Empty(s.T, rest...)
	testcluster.Open(s.T, s.Controllers...)
	s.want = testcluster.Data{}
	for _, key := range []string{"in", "later", "epochs"} {
		s.commit(key, s.Controllers...)
	}
	testcluster.Open(s.T, broker)
	s.wantUnusable(testcluster.ObserveToTheEnd(testcluster.Context(s.T), broker), "another history")

	testcluster.Empty(s.T, old)
	s.must(os.Rename(old.Dir+".backup", old.Dir))
	testcluster.Open(s.T, old)
	s.wantUnusable(testcluster.ObserveToTheEnd(testcluster.Context(s.T), old), "another history")

	testcluster.Close(s.T, old)
	testcluster.Empty(s.T, rest...)
	for _, n := range rest {
		s.acceptLoss(n)
	}
	testcluster.Open(s.T, s.Controllers...)
	s.want = kept
	s.commit("after", s.Controllers...)
}
