package testcluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
)

// A Leader is a node and its term.
type Leader struct {
	backend.Term
	Node *Node
}

// Elect has the nodes campaign until one has won and loaded its State. The others then stop campaigning.
func Elect(tb testing.TB, nodes ...*Node) Leader {
	tb.Helper()
	ctx := Context(tb)
	for {
		l, err := campaign(ctx, nodes)
		if err != nil {
			tb.Fatalf("elect a controller: %v", err)
		}
		err = l.Load(ctx)
		if err == nil {
			return l
		}
		if errors.Is(err, backend.ErrUnusable) || ctx.Err() != nil {
			tb.Fatalf("node %d cannot load in epoch %d: %v", l.Node.ID, l.Epoch(), err)
		}

		// A term may end at any time, and a real node would campaign again too.
		resignErr := l.Resign(ctx)
		tb.Logf("node %d lost epoch %d while loading: %v", l.Node.ID, l.Epoch(), errors.Join(err, resignErr))
	}
}

// campaign has the nodes campaign until one wins or finds its data unusable.
// If several have won by then, it returns the latest term and resigns the others.
func campaign(ctx context.Context, nodes []*Node) (Leader, error) {
	race, endRace := context.WithCancel(ctx)
	defer endRace()
	terms := make([]backend.Term, len(nodes))
	errs := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, n := range nodes {
		wg.Go(func() {
			defer endRace()
			terms[i], errs[i] = n.campaignWithRetries(race)
		})
	}
	wg.Wait()

	var winners []Leader
	for i, n := range nodes {
		if errs[i] == nil {
			winners = append(winners, Leader{Term: terms[i], Node: n})
		}
	}
	if len(winners) == 0 {
		return Leader{}, errors.Join(errs...)
	}
	slices.SortStableFunc(winners, func(a, b Leader) int { return cmp.Compare(b.Epoch(), a.Epoch()) })
	for _, earlier := range winners[1:] {
		_ = earlier.Resign(ctx) // Its term is over already.
	}
	return winners[0], nil
}

// campaignWithRetries tries again after every error but ErrUnusable, as a real node does.
func (n *Node) campaignWithRetries(ctx context.Context) (backend.Term, error) {
	for {
		term, err := n.Campaign(ctx)
		if err == nil || errors.Is(err, backend.ErrUnusable) {
			return term, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// AwaitController waits until a node has observed a controller.
func AwaitController(tb testing.TB, n *Node) {
	tb.Helper()
	if err := ObserveOnce(Context(tb), n); err != nil {
		tb.Fatalf("node %d has observed no controller: %v", n.ID, err)
	}
}

// ObserveOnce returns nil once a node has observed a controller, or else the reason why it has not.
func ObserveOnce(ctx context.Context, c backend.Coordinator) error {
	for _, err := range c.Observe(ctx) {
		return err
	}
	return ctx.Err()
}

// ObserveToTheEnd returns the error with which a node stops seeing controllers.
func ObserveToTheEnd(ctx context.Context, c backend.Coordinator) error {
	for _, err := range c.Observe(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}
