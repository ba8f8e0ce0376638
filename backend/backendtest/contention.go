package backendtest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// oneLeaderPerEpoch has all controllers campaign all the time, through several terms, while two nodes observe.
func oneLeaderPerEpoch(a *attempt) {
	const terms = 5
	observers := []*observer{{node: a.newBroker()}, {node: a.cluster.Controllers[0]}}
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(a.t.Context())
	defer cancel()
	for _, o := range observers {
		wg.Go(func() { o.run(ctx) })
	}
	contest := newContest(a.cluster.Controllers)
	for _, n := range a.cluster.Controllers {
		wg.Go(func() { contest.failures <- contest.campaign(ctx, n) })
	}

	holders := map[int64]backend.Controller{}
	for round := range terms {
		l := a.awaitWinner(contest)
		if other, ok := holders[l.Epoch()]; ok {
			a.t.Fatalf("epoch %d went to node %d and to node %d", l.Epoch(), other.ID, l.Node.ID)
		}
		holders[l.Epoch()] = backend.Controller{ID: l.Node.ID, Epoch: l.Epoch(), Addr: l.Node.Addr}
		a.useTerm(l, observers)
		a.checkNoRival(l, contest)
		if round < terms-1 {
			a.resign(l)
			contest.resigned[l.Node] <- struct{}{}
		}
	}
	cancel()
	wg.Wait()

	for _, o := range observers {
		a.checkObserved(o, holders)
	}
}

// A contest keeps nodes campaigning, and hands each term that one of them wins to the check.
type contest struct {
	wins     chan testcluster.Leader
	failures chan error
	// resigned tells a node that its term has been resigned, so that it may campaign again.
	resigned map[*testcluster.Node]chan struct{}
}

func newContest(nodes []*testcluster.Node) *contest {
	c := &contest{
		wins:     make(chan testcluster.Leader),
		failures: make(chan error, len(nodes)),
		resigned: map[*testcluster.Node]chan struct{}{},
	}
	for _, n := range nodes {
		c.resigned[n] = make(chan struct{}, 1)
	}
	return c
}

// campaign runs one node's campaigns until ctx ends or one of them fails.
func (c *contest) campaign(ctx context.Context, n *testcluster.Node) error {
	for {
		term, err := n.Campaign(ctx)
		if err != nil {
			return err
		}
		select {
		case c.wins <- testcluster.Leader{Term: term, Node: n}:
		case <-ctx.Done():
			// The check is over, and will not resign this term.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), testcluster.Timeout)
			defer cancel()
			return term.Resign(ctx)
		}
		select {
		case <-c.resigned[n]:
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *attempt) awaitWinner(c *contest) *leader {
	l := &leader{}
	select {
	case l.Leader = <-c.wins:
	case err := <-c.failures:
		a.abandon("Campaign failed: %w", err)
	case <-time.After(testcluster.Timeout):
		a.t.Fatalf("no node has won after %v", testcluster.Timeout)
	}
	a.leaders = append(a.leaders, l)
	a.model.epoch = max(a.model.epoch, l.Epoch())
	return l
}

// useTerm loads, commits, waits until the observers know of the term, and confirms that it still lasts.
func (a *attempt) useTerm(l *leader, observers []*observer) {
	if err := l.Load(a.ctx()); err != nil {
		a.abandon("Load in epoch %d failed: %w", l.Epoch(), err)
	}
	a.commit(l, a.putNew("contended"))
	for _, o := range observers {
		a.awaitObserved(o, l.Epoch())
	}
	if err := l.Confirm(a.ctx()); err != nil {
		a.abandon("Confirm in epoch %d failed: %w", l.Epoch(), err)
	}
}

// checkNoRival checks that no other node has won while a leader's term lasts.
func (a *attempt) checkNoRival(l *leader, c *contest) {
	select {
	case rival := <-c.wins:
		if err := l.Confirm(a.ctx()); err == nil {
			a.t.Fatalf("node %d won epoch %d while node %d still holds epoch %d",
				rival.Node.ID, rival.Epoch(), l.Node.ID, l.Epoch())
		}
		a.abandon("node %d took over from epoch %d", rival.Node.ID, l.Epoch())
	default:
	}
}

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
		o.err = err
		if err == nil {
			o.seen = append(o.seen, c)
		}
		o.mu.Unlock()
	}
}

// awaitObserved waits until o has seen the holder of an epoch, or a later one.
func (a *attempt) awaitObserved(o *observer, epoch int64) {
	a.t.Helper()
	testcluster.Eventually(a.t, func() error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.err != nil {
			a.abandon("Observe on node %d failed: %w", o.node.ID, o.err)
		}
		if len(o.seen) == 0 || o.seen[len(o.seen)-1].Epoch < epoch {
			return fmt.Errorf("node %d has observed %v, but not epoch %d", o.node.ID, o.seen, epoch)
		}
		return nil
	})
}

// checkObserved compares what an observer that has stopped has seen with who really held each epoch.
func (a *attempt) checkObserved(o *observer, holders map[int64]backend.Controller) {
	for i, c := range o.seen {
		if i > 0 && c.Epoch <= o.seen[i-1].Epoch {
			a.t.Fatalf("the epochs that node %d observed do not rise: %v", o.node.ID, o.seen)
		}
		if holder, ok := holders[c.Epoch]; ok && c != holder {
			a.t.Fatalf("node %d observed %+v, want %+v", o.node.ID, c, holder)
		}
	}
	for _, holder := range holders {
		if !slices.Contains(o.seen, holder) {
			a.t.Fatalf("node %d observed %v, and never %+v, whose term lasted until it had looked",
				o.node.ID, o.seen, holder)
		}
	}
}
