package controller_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// An impaired Coordinator can hide the end of a term, and can withhold sessions.
type impaired struct {
	backend.Coordinator

	cluster    *cluster
	cannotJoin *atomic.Bool
	relays     sync.WaitGroup
}

func (d *impaired) Campaign(ctx context.Context) (backend.Term, error) {
	term, err := d.Coordinator.Campaign(ctx)
	if err != nil {
		return nil, err
	}
	term = impairedTerm{Term: term, cluster: d.cluster}
	hide := d.cluster.hideEndOfNextTerm.Swap(false)
	if hide {
		return endlessTerm{Term: term, relays: &d.relays}, nil
	}
	return term, nil
}

func (d *impaired) Join(ctx context.Context, m backend.Member) (backend.Session, error) {
	for d.cannotJoin.Load() {
		if !wait.For(ctx, time.Millisecond) {
			return nil, ctx.Err()
		}
	}
	return d.Coordinator.Join(ctx, m)
}

// loseSession ends a broker's session, and keeps it from another while its cannotJoin is set.
func (c *cluster) loseSession(id int32) {
	c.brokers[id].cannotJoin.Store(true)
	c.store.Expire(c.broker(id).Member())
}

// An impairedTerm commits as its cluster says.
type impairedTerm struct {
	backend.Term
	cluster *cluster
}

func (t impairedTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	if hook := t.cluster.inNextCommit.Swap(nil); hook != nil {
		(*hook)()
	}
	if t.cluster.refusePartitions.Load() {
		// Beside any partitions, a broker's operation has two records.
		records := 0
		for group := range b.Groups() {
			records += len(slices.Collect(group))
		}
		if records > 2 {
			return backend.Position{}, backend.ErrNotApplied
		}
	}
	return t.Term.Commit(ctx, b)
}

// An endlessTerm closes none of its channels when the store ends it.
type endlessTerm struct {
	backend.Term
	relays *sync.WaitGroup
}

func (endlessTerm) Done() <-chan struct{} { return nil }

func (t endlessTerm) Members(expected []backend.Member) <-chan backend.MemberEvent {
	events := t.Term.Members(expected)
	neverClosed := make(chan backend.MemberEvent, 100)
	t.relays.Go(func() {
		for e := range events {
			neverClosed <- e
		}
	})
	return neverClosed
}
