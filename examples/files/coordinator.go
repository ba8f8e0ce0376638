package main

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
)

// A coordinator is one node's use of the directory.
type coordinator struct {
	store store
	node  backend.Node
	log   *log

	ctx  context.Context // ends with Close
	stop context.CancelFunc
	wg   sync.WaitGroup
}

func (c *coordinator) Close() error {
	c.stop()
	c.wg.Wait()
	return nil
}

// awaitNextPoll waits until it is time to look at the directory again. It fails if ctx ends or the coordinator closes.
func (c *coordinator) awaitNextPoll(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-c.ctx.Done():
	case <-time.After(c.store.pollInterval):
	}
	return errors.Join(ctx.Err(), c.ctx.Err())
}

// followLog keeps a standby's State up to date until the coordinator closes.
func (c *coordinator) followLog() {
	for {
		if err := c.awaitNextPoll(c.ctx); err != nil {
			return
		}
		_, _ = c.log.follow() // An error that lasts comes up again in Campaign or Commit.
	}
}

func (c *coordinator) Campaign(ctx context.Context) (backend.Term, error) {
	for {
		at, err := c.log.follow()
		if err != nil {
			return nil, err
		}
		if !c.store.isHeld(termLease(at.controller)) {
			t, err := c.beginTerm(ctx, at)
			rivalWon := errors.Is(err, fs.ErrExist)
			if !rivalWon {
				return t, err
			}
		}
		if err := c.awaitNextPoll(ctx); err != nil {
			return nil, err
		}
	}
}

// beginTerm appends this node's election to the log, with the next epoch.
// It takes the lease first, since a rival that saw the election without the lease would take the winner for dead.
func (c *coordinator) beginTerm(ctx context.Context, at tail) (backend.Term, error) {
	self := backend.Controller{ID: c.node.ID, Epoch: at.controller.Epoch + 1, Addr: c.node.Addr}
	held, err := c.takeLease(termLease(self))
	if err != nil {
		return nil, err
	}
	if err := c.log.append(at, entry{Controller: self}); err != nil {
		_ = held.Leave(ctx)
		return nil, err
	}

	t := &term{coordinator: c, self: self, lease: held}
	c.wg.Go(t.endWhenDeposed)
	return t, nil
}

func (c *coordinator) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		var lastEpoch int64
		for {
			if err := c.awaitNextPoll(ctx); err != nil {
				return
			}
			at, err := c.log.follow()
			if err != nil {
				yield(backend.Controller{}, err)
				return
			}
			if at.controller.Epoch <= lastEpoch {
				continue
			}

			lastEpoch = at.controller.Epoch
			if !yield(at.controller, nil) {
				return
			}
		}
	}
}

func (c *coordinator) Join(_ context.Context, m backend.Member) (backend.Session, error) {
	held, err := c.takeLease(memberLease(m))
	if err != nil {
		return nil, err
	}
	return held, nil
}
