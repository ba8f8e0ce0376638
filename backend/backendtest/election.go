package backendtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// An observer keeps what Observe has yielded on one node.
type observer struct {
	node *testcluster.Node
	mu   sync.Mutex
	seen []backend.Controller
	err  error
}

func (o *observer) run(ctx context.Context) {
	for c, err := range o.node.Observe(ctx) {
		o.mu.Lock()
		if o.err = err; err == nil {
			o.seen = append(o.seen, c)
		}
		o.mu.Unlock()
	}
}

// awaitObserved waits until o has seen the holder of an epoch, or a later one.
func (s *scene) awaitObserved(o *observer, epoch int64) {
	s.Helper()
	testcluster.Eventually(s.T, func() error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.err != nil {
			s.spoil("Observe on node %d failed: %w", o.node.ID, o.err)
		}
		if len(o.seen) == 0 || o.seen[len(o.seen)-1].Epoch < epoch {
			return fmt.Errorf("node %d has observed %v, but not epoch %d", o.node.ID, o.seen, epoch)
		}
		return nil
	})
}

// contend keeps n campaigning, and hands over each term that it wins. It campaigns again once
// the receiver has resigned the term and said so on again.
func contend(ctx context.Context, n *testcluster.Node, wins chan<- testcluster.Leader, again <-chan struct{}) error {
	for {
		term, err := n.Campaign(ctx)
		if err != nil {
			return err
		}
		select {
		case wins <- testcluster.Leader{Term: term, Node: n}:
		case <-ctx.Done():
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), testcluster.Timeout)
			defer cancel()
			return term.Resign(ctx)
		}
		select {
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

func oneLeaderPerEpoch(s *scene) {
	const terms = 5
	observers := []*observer{{node: s.broker()}, {node: s.Controllers[0]}}
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	for _, o := range observers {
		wg.Go(func() { o.run(ctx) })
	}
	wins, failures := make(chan testcluster.Leader), make(chan error, len(s.Controllers))
	again := map[*testcluster.Node]chan struct{}{}
	for _, n := range s.Controllers {
		resigned := make(chan struct{}, 1)
		again[n] = resigned
		wg.Go(func() { failures <- contend(ctx, n, wins, resigned) })
	}

	holders := map[int64]backend.Controller{}
	for round := range terms {
		l := &leader{}
		select {
		case l.Leader = <-wins:
		case err := <-failures:
			s.spoil("Campaign failed: %w", err)
		case <-time.After(testcluster.Timeout):
			s.Fatalf("no node has won after %v", testcluster.Timeout)
		}
		s.leaders = append(s.leaders, l)
		if other, ok := holders[l.Epoch()]; ok {
			s.Fatalf("epoch %d went to node %d and to node %d", l.Epoch(), other.ID, l.Node.ID)
		}
		holders[l.Epoch()] = backend.Controller{ID: l.Node.ID, Epoch: l.Epoch(), Addr: l.Node.Addr}
		s.epoch = max(s.epoch, l.Epoch())
		if err := l.Load(s.ctx()); err != nil {
			s.spoil("Load in epoch %d failed: %w", l.Epoch(), err)
		}
		s.commit(l, s.put("contended"))
		for _, o := range observers {
			s.awaitObserved(o, l.Epoch())
		}
		if err := l.Confirm(s.ctx()); err != nil {
			s.spoil("Confirm in epoch %d failed: %w", l.Epoch(), err)
		}
		select {
		case rival := <-wins:
			if l.Confirm(s.ctx()) == nil {
				s.Fatalf("node %d won epoch %d while node %d still holds epoch %d", rival.Node.ID, rival.Epoch(), l.Node.ID, l.Epoch())
			}
			s.spoil("node %d took over from epoch %d", rival.Node.ID, l.Epoch())
		default:
		}
		if round < terms-1 {
			s.resign(l)
			again[l.Node] <- struct{}{}
		}
	}
	cancel()
	wg.Wait()

	for _, o := range observers {
		for i, c := range o.seen {
			if i > 0 && c.Epoch <= o.seen[i-1].Epoch {
				s.Fatalf("the epochs that node %d observed do not rise: %v", o.node.ID, o.seen)
			}
			if holder, ok := holders[c.Epoch]; ok && c != holder {
				s.Fatalf("node %d observed %+v, want %+v", o.node.ID, c, holder)
			}
		}
		for _, holder := range holders {
			if !slices.Contains(o.seen, holder) {
				s.Fatalf("node %d observed %v, and never %+v, whose term lasted until it had looked", o.node.ID, o.seen, holder)
			}
		}
	}
}

func epochsRiseAcrossResignations(s *scene) {
	l := s.failover(s.elect(s.Controllers...))
	s.resign(l)
	l = s.elect(l.Node)
	s.commit(l, s.put("before the node restarts"))
	s.resign(l)
	testcluster.Close(s.T, l.Node)
	testcluster.Open(s.T, l.Node)
	s.commit(s.elect(l.Node), s.put("after it"))
}

func resignedTermCannotCommit(s *scene) {
	old := s.elect(s.Controllers...)
	s.commit(old, s.put("first"))
	l := s.failover(old)
	s.checkFenced(old)
	s.commit(l, s.put("second"))

	// That the same node leads again must not revive its old term.
	s.resign(l)
	again := s.elect(l.Node)
	s.checkFenced(l)
	s.commit(again, s.put("third"))
	s.checkStore()
	s.failover(again)
}

func (s *scene) checkFenced(old *leader) {
	s.Helper()
	err := s.mustFail("a commit by a resigned term", testcluster.Timeout/2, committing(old, s.put("from a resigned term")))
	if !errors.Is(err, backend.ErrFenced) {
		s.spoil("a commit by a resigned term failed with %q, want ErrFenced", err)
	}
	_ = s.mustFail("Confirm by a resigned term", testcluster.Timeout/2, old.Confirm)
}

func cutOffController(s *scene) {
	old := s.elect(s.Controllers...)
	s.needLink(old.Node)
	s.commit(old, s.put("before the cut"))
	old.Node.Link.Cut()
	_ = s.mustFail("Confirm by a controller that is cut off", s.Timeout()/4, old.Confirm)
	s.await(old.Done(), "the controller that is cut off to step down")

	l := s.elect(s.except(old.Node)...)
	contested := s.key()
	s.commit(l, testcluster.Group{testcluster.Put(contested, "from the successor")})
	stale := testcluster.Group{testcluster.Put(contested, "from the deposed term"), testcluster.Put(s.key(), "from the deposed term")}
	old.Node.Link.Heal()
	_ = s.mustFail("a commit by a deposed term", 5*s.Timeout(), committing(old, stale))
	_ = s.mustFail("Confirm by a deposed term", 5*s.Timeout(), old.Confirm)
	s.resign(old)

	s.commit(l, s.put("after the cut"))
	s.resign(l)
	s.commit(s.elect(old.Node), s.put("from the node that was cut off"))
	s.checkStore()
}

// delayedCommit sends a commit while its term is still the current one, and delivers it in the next.
func delayedCommit(s *scene) {
	old := s.elect(s.Controllers...)
	s.needLink(old.Node)
	old.Node.Link.Cut()
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(s.ctx())
	defer cancel()
	var err error
	send := committing(old, s.put("delayed"))
	wg.Go(func() { err = send(ctx) })

	l := s.elect(s.except(old.Node)...)
	old.Node.Link.Heal()
	if wg.Wait(); err == nil {
		s.Fatal("a commit that reached the store after its successor had loaded was acknowledged")
	}
	s.resign(old)
	s.commit(l, s.put("after the delayed commit"))
	s.checkStore()
	s.failover(l)
}

func closeEndsTermAndSessions(s *scene) {
	l := s.elect(s.Controllers...)
	s.commit(l, s.put("before closing"))
	r := s.watch(l)
	b, m := s.broker(), s.member()
	session := s.join(b, m)
	r.await(m, true)
	testcluster.Close(s.T, b)
	s.await(session.Done(), "a session to end when its Coordinator closes")
	r.await(m, false)

	testcluster.Close(s.T, l.Node)
	s.await(l.Done(), "a term to end when its Coordinator closes")
	r.awaitClosed()
	s.resign(l)
	// In an embedded store the node's vote shortens the election.
	testcluster.Open(s.T, l.Node)
	s.elect(s.Controllers...)
}
