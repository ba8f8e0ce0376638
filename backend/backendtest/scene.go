package backendtest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

const attempts = 3

type check struct {
	name string
	run  func(*scene)
}

// runChecks runs each check as a subtest. They share a cluster until one fails or is spoiled.
func runChecks(t *testing.T, d backend.Driver, mode backend.Mode, cfg testcluster.Config, checks []check) {
	var shared *stage
	strike := func(t *testing.T) {
		if shared != nil {
			shared.Close(t)
			shared = nil
		}
	}
	defer strike(t)
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					strike(t)
				}
			}()
			for attempt := 1; ; attempt++ {
				if shared == nil {
					shared = &stage{Cluster: testcluster.Launch(t, d, cfg), driver: d, mode: mode, want: testcluster.Data{}}
				}
				err := (&scene{T: t, stage: shared}).play(c.run)
				if err == nil || t.Failed() {
					return
				}
				if attempt == attempts {
					t.Fatalf("in each of %d attempts something failed with no fault injected; the last time, %v", attempts, err)
				}
				t.Logf("beginning again, since with no fault injected %v", err)
				strike(t)
			}
		})
	}
}

// A stage is a cluster, and what the checks so far have done to it.
type stage struct {
	*testcluster.Cluster
	driver backend.Driver
	mode   backend.Mode
	want   testcluster.Data // every acknowledged commit
	at     backend.Position // of the last of them
	epoch  int64            // the highest so far
	serial int32
}

// A scene is one attempt at one check.
type scene struct {
	*testing.T
	*stage
	leaders []*leader
	brokers []*testcluster.Node
}

// A spoiled is the panic that abandons an attempt when a healthy term or session has failed.
type spoiled struct{ error }

func (s *scene) spoil(format string, args ...any) { panic(spoiled{fmt.Errorf(format, args...)}) }

// play runs a check with every controller open, and leaves the cluster with no leader or broker.
func (s *scene) play(run func(*scene)) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case spoiled:
			err = r.error
		default:
			panic(r)
		}
		for _, n := range s.Controllers {
			if n.State != nil && n.State.Err() != nil {
				s.Errorf("the State of node %d was given a bad chunk: %v", n.ID, n.State.Err())
			}
		}
	}()
	testcluster.Open(s.T, s.Controllers...)
	run(s)
	testcluster.Close(s.T, s.brokers...)
	for _, l := range s.leaders {
		s.resign(l)
	}
	return nil
}

func (s *scene) ctx() context.Context { return testcluster.Context(s.T) }

func (s *scene) embedded() bool { return s.driver.Describe().Embedded }

// next returns a number that no check has used in this cluster, and that is no controller's id.
func (s *scene) next() int32 {
	s.serial++
	return 100 + s.serial
}

func (s *scene) key() string { return fmt.Sprint("Key_", s.next()) }

// except returns the open controllers other than those given.
func (s *scene) except(nodes ...*testcluster.Node) []*testcluster.Node {
	return slices.DeleteFunc(slices.Clone(s.Controllers), func(n *testcluster.Node) bool {
		return n.Coordinator == nil || slices.Contains(nodes, n)
	})
}

func (s *scene) broker() *testcluster.Node {
	s.Helper()
	n := s.Broker(s.T, s.next())
	s.brokers = append(s.brokers, n)
	return n
}

// needLink skips a check that cuts n off, if n has no connection to cut.
func (s *scene) needLink(n *testcluster.Node) {
	s.Helper()
	if n.Link.Used() {
		return
	}
	connected := slices.ContainsFunc(s.Controllers, func(n *testcluster.Node) bool { return n.Link.Used() })
	if connected || s.Members() > 0 && len(s.Config.Members[0].Ports) > 0 {
		s.Fatalf("the store is reached over TCP, but node %d has made no connection through Node.Dial", n.ID)
	}
	testcluster.Close(s.T, s.brokers...)
	for _, l := range s.leaders {
		s.resign(l)
	}
	s.Skip("nodes make no connections, so there are none to cut")
}

type leader struct {
	testcluster.Leader
	resigned bool
}

// win elects one of the nodes, and checks that its epoch is the highest yet.
func (s *scene) win(nodes ...*testcluster.Node) *leader {
	s.Helper()
	l := &leader{Leader: testcluster.Elect(s.T, nodes...)}
	s.leaders = append(s.leaders, l)
	if l.Epoch() <= s.epoch {
		s.Fatalf("node %d won epoch %d, but there has been an epoch %d", l.Node.ID, l.Epoch(), s.epoch)
	}
	s.epoch = l.Epoch()
	return l
}

// elect is win, and also checks that the winner has loaded just what was acknowledged.
func (s *scene) elect(nodes ...*testcluster.Node) *leader {
	s.Helper()
	l := s.win(nodes...)
	if err := l.Node.State.Data().Diff(s.want); err != nil {
		s.Fatalf("what node %d loaded in epoch %d is not what was acknowledged: %v", l.Node.ID, l.Epoch(), err)
	}
	at, want := l.Node.State.Position(), s.at
	if !s.mode.Pull {
		want = backend.Position{Epoch: l.Epoch()}
	}
	if at.Seq != want.Seq || at.Epoch > l.Epoch() {
		s.Fatalf("node %d is at %v after loading in epoch %d, want %v", l.Node.ID, at, l.Epoch(), want)
	}
	return l
}

// resign ignores the error, which a term that is over may return. Done must close either way.
func (s *scene) resign(l *leader) {
	s.Helper()
	if l.resigned {
		return
	}
	l.resigned = true
	if err := l.Resign(s.ctx()); err != nil {
		s.Logf("node %d resigned epoch %d: %v", l.Node.ID, l.Epoch(), err)
	}
	s.await(l.Done(), "Done to close after Resign")
}

// failover resigns, and elects another node.
func (s *scene) failover(l *leader) *leader {
	s.Helper()
	s.resign(l)
	return s.elect(s.except(l.Node)...)
}

// commit commits for a leader that nothing has disturbed.
func (s *scene) commit(l *leader, groups ...testcluster.Group) {
	s.Helper()
	if err := s.tryCommit(l, groups...); err != nil {
		s.spoil("a commit in epoch %d failed: %w", l.Epoch(), err)
	}
}

// tryCommit checks what a successful commit has done to the leader's State.
func (s *scene) tryCommit(l *leader, groups ...testcluster.Group) error {
	s.Helper()
	state := l.Node.State
	before := state.Position()
	var late atomic.Bool
	b := watchedBatch{testcluster.NewBatch(groups...), func(int) {
		if state.Position() != before {
			late.Store(true)
		}
	}}
	at, err := l.Commit(s.ctx(), b)
	if errors.Is(err, backend.ErrUnusable) {
		s.Fatalf("a commit in epoch %d failed: %v", l.Epoch(), err)
	}
	if err != nil {
		return err
	}
	if late.Load() {
		s.Fatal("Commit read the batch's groups after it had applied a chunk")
	}
	want := backend.Position{Epoch: l.Epoch(), Seq: before.Seq + int64(len(b.Chunks()))}
	if at != want || state.Position() != want {
		s.Fatalf("Commit returned %v with State at %v, want both %v", at, state.Position(), want)
	}
	s.at = at
	s.want.Apply(groups...)
	if err := state.Data().Diff(s.want); err != nil {
		s.Fatalf("the leader's State after a commit: %v", err)
	}
	return nil
}

// A watchedBatch calls read with a group's index as each of its entries is read.
type watchedBatch struct {
	*testcluster.Batch
	read func(group int)
}

func (b watchedBatch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		next := 0
		for group := range b.Batch.Groups() {
			i := next
			next++
			if !yield(func(yield func(backend.Entry) bool) {
				group(func(e backend.Entry) bool {
					b.read(i)
					return yield(e)
				})
			}) {
				return
			}
		}
	}
}

// put returns a group that sets one new key.
func (s *scene) put(value string) testcluster.Group {
	return testcluster.Group{testcluster.Put(s.key(), value)}
}

// checkStore checks that Store.Read finds just what was acknowledged.
func (s *scene) checkStore() {
	s.Helper()
	state := testcluster.NewState()
	err := s.Store.Read(s.ctx(), state)
	switch {
	case s.embedded() && errors.Is(err, errors.ErrUnsupported):
	case errors.Is(err, backend.ErrUnusable), errors.Is(err, errors.ErrUnsupported):
		s.Fatalf("Store.Read: %v", err)
	case err != nil:
		s.spoil("Store.Read failed: %w", err)
	default:
		if err := state.Data().Diff(s.want); err != nil {
			s.Fatalf("what Store.Read found is not what was acknowledged: %v", err)
		}
	}
}

func (s *scene) await(done <-chan struct{}, what string) {
	s.Helper()
	select {
	case <-done:
	case <-time.After(testcluster.Timeout):
		s.Fatalf("waited %v for %s", testcluster.Timeout, what)
	}
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// mustFail makes a call that cannot succeed, with a deadline that it must heed.
func (s *scene) mustFail(what string, limit time.Duration, call func(context.Context) error) error {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.ctx(), limit)
	defer cancel()
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		err = call(ctx)
	}()
	s.await(returned, what+" to return after its deadline")
	if err == nil {
		s.Fatalf("%s succeeded", what)
	}
	return err
}

// committing returns a call that commits the groups, for mustFail.
func committing(l *leader, groups ...testcluster.Group) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := l.Commit(ctx, testcluster.NewBatch(groups...))
		return err
	}
}
