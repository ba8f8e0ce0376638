// Package losstest checks that the backends whose controllers are the store all follow the same rules for lost data.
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

// Run runs each test on a quorum of three whose voters all hold one key.
func Run(t *testing.T, d backend.Driver) {
	for name, test := range map[string]func(*fixture){
		"EmptiedVoterElectsNoLaggingOne":      emptiedVoterElectsNoLaggingOne,
		"LostMajorityGoesOnOnlyWhenToldTo":    lostMajorityGoesOnOnlyWhenToldTo,
		"EstablishedClusterIsNotFoundedAgain": establishedClusterIsNotFoundedAgain,
		"VoterOfAnotherLogIsNotOverwritten":   voterOfAnotherLogIsNotOverwritten,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, d, testcluster.Config{FailureTimeout: failureTimeout})
			f := &fixture{t: t, driver: d, cluster: c, voters: c.Controllers, want: testcluster.Data{}}
			testcluster.Open(t, f.voters...)
			testcluster.AwaitVoting(t, f.voters...)
			f.commit("first", f.voters...)
			test(f)
		})
	}
}

func emptiedVoterElectsNoLaggingOne(f *fixture) {
	holder, emptied, lagging := f.voters[0], f.voters[1], f.voters[2]
	testcluster.Close(f.t, lagging)
	f.commit("missed", holder, emptied)
	testcluster.Close(f.t, holder)
	testcluster.Empty(f.t, emptied)

	// These two are a majority, but neither has the last commit.
	testcluster.Open(f.t, emptied, lagging)
	f.wantNoElection(emptied, lagging)

	// Once it is refilled, the emptied voter is a voter like any other, also after a restart.
	testcluster.Open(f.t, holder)
	f.commit("after", f.voters...)
	testcluster.AwaitVoting(f.t, emptied)
	testcluster.Close(f.t, f.voters...)
	testcluster.Open(f.t, emptied, lagging)
	f.commit("without the holder", emptied, lagging)
}

func lostMajorityGoesOnOnlyWhenToldTo(f *fixture) {
	survivor, emptied := f.voters[0], f.voters[1:]
	testcluster.Close(f.t, survivor)
	testcluster.Empty(f.t, emptied...)
	testcluster.Open(f.t, f.voters...)
	f.wantStopped(survivor, "kctl cluster recover")
	f.wantNoElection(emptied...)

	testcluster.Close(f.t, f.voters...)
	for _, n := range f.voters {
		lost := f.acceptLoss(n)
		if wantLost := n != survivor; lost != wantLost {
			f.t.Fatalf("AcceptLoss says of node %d that it has lost its data: %t", n.ID, lost)
		}
	}
	testcluster.Open(f.t, f.voters...)
	f.commit("after", f.voters...)
	testcluster.AwaitVoting(f.t, f.voters...)
}

func establishedClusterIsNotFoundedAgain(f *fixture) {
	testcluster.Empty(f.t, f.voters...)
	config := f.cluster.Config
	config.Established = true
	store, err := f.driver.Configure(config)
	f.must(err)
	for _, n := range f.voters {
		f.acceptLoss(n) // Not even the operator's consent lets the voters begin again.
		f.must(n.OpenOn(f.t.Context(), store))
	}

	// The first voter that hears from all the others stops, and so the others may never hear from all.
	stops := make(chan error, len(f.voters))
	ctx := testcluster.Context(f.t)
	for _, n := range f.voters {
		coordinator := n.Coordinator
		go func() {
			_, err := coordinator.Campaign(ctx)
			stops <- err
		}()
	}
	f.wantUnusable(<-stops, "no voter has any left")
}

// Nodes that are run by hand cannot know that their cluster has served, and so found it again.
func voterOfAnotherLogIsNotOverwritten(f *fixture) {
	restored, rest := f.voters[0], f.voters[1:]
	oldData := f.want
	backup := restored.Dir + ".backup"

	// A broker sees the old log.
	broker := f.cluster.Broker(f.t, 10)
	l := testcluster.Elect(f.t, restored)
	testcluster.AwaitController(f.t, broker)
	f.must(l.Resign(testcluster.Context(f.t)))
	testcluster.Close(f.t, broker)

	// All voters lose their directories, of which one has a backup. They begin a new log, with later epochs.
	testcluster.Close(f.t, f.voters...)
	f.must(os.Rename(restored.Dir, backup))
	testcluster.Empty(f.t, rest...)
	testcluster.Open(f.t, f.voters...)
	f.want = testcluster.Data{}
	for _, key := range []string{"in", "later", "epochs"} {
		f.commit(key, f.voters...)
	}

	// The broker refuses the new log, and so does the voter once its backup is restored.
	testcluster.Open(f.t, broker)
	f.wantStopped(broker, "another log")
	testcluster.Empty(f.t, restored)
	f.must(os.Rename(backup, restored.Dir))
	testcluster.Open(f.t, restored)
	f.wantStopped(restored, "another log")

	// The operator gives up the new log, and the cluster goes on from the old one.
	testcluster.Close(f.t, restored)
	testcluster.Empty(f.t, rest...)
	for _, n := range rest {
		f.acceptLoss(n)
	}
	testcluster.Open(f.t, f.voters...)
	f.want = oldData
	f.commit("after", f.voters...)
}

// A fixture is one test's cluster, and the data that the cluster should hold.
type fixture struct {
	t       *testing.T
	driver  backend.Driver
	cluster *testcluster.Cluster
	voters  []*testcluster.Node
	want    testcluster.Data
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// commit has one of the nodes write a key, and waits until all of them have that key and every earlier one.
func (f *fixture) commit(key string, nodes ...*testcluster.Node) {
	f.t.Helper()
	group := testcluster.Fill(key, 1, 10)
	// The commit is retried, since on a busy machine a term may end at any time.
	testcluster.Eventually(f.t, func() error {
		l := testcluster.Elect(f.t, nodes...)
		_, err := l.Commit(testcluster.Context(f.t), testcluster.NewBatch(group))
		_ = l.Resign(testcluster.Context(f.t)) // Nobody else campaigns, so there is no transfer that could fail.
		return err
	})
	f.want.Apply(group)
	for _, n := range nodes {
		testcluster.Eventually(f.t, func() error { return n.State.Data().Diff(f.want) })
	}
}

// wantNoElection has the nodes campaign for three failure timeouts. Ordinary voters would elect a leader after one.
func (f *fixture) wantNoElection(nodes ...*testcluster.Node) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 3*failureTimeout)
	defer cancel()
	var campaigns sync.WaitGroup
	for _, n := range nodes {
		campaigns.Go(func() {
			if term, err := n.Campaign(ctx); err == nil {
				f.t.Errorf("node %d was elected, in epoch %d", n.ID, term.Epoch())
			}
		})
	}
	campaigns.Wait()
}

// wantStopped waits until a node stops observing controllers, and checks why it has.
func (f *fixture) wantStopped(n *testcluster.Node, words string) {
	f.t.Helper()
	f.wantUnusable(testcluster.ObserveToTheEnd(testcluster.Context(f.t), n), words)
}

func (f *fixture) wantUnusable(err error, words string) {
	f.t.Helper()
	if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), words) {
		f.t.Fatalf("got %v, want unusable data and %q", err, words)
	}
}

func (f *fixture) acceptLoss(n *testcluster.Node) (lost bool) {
	f.t.Helper()
	f.must(os.MkdirAll(n.Dir, 0o700))
	lost, err := f.cluster.Store.(backend.Recoverer).AcceptLoss(backend.Node{ID: n.ID, Dir: n.Dir})
	f.must(err)
	return lost
}
