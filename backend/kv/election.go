package kv

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// Campaign waits until the lease is vacant or has expired, and takes it.
func (c *coordinator) Campaign(ctx context.Context) (backend.Term, error) {
	if c.replica == nil {
		return nil, errors.New("a node that has no State cannot campaign")
	}
	ctx, cancel := c.replica.WhileUsable(ctx)
	defer cancel()

	attempt := candidacy{node: c, token: rand.Text()}
	won, err := attempt.run(ctx)
	if err != nil {
		attempt.withdraw(ctx)
		// The link's reason comes first, because an emptied store also looks like a damaged log.
		return nil, cmp.Or(context.Cause(c.link.life), c.replica.Err(), err)
	}
	return c.beginTerm(won)
}

// A candidacy is one wait for the lease.
type candidacy struct {
	node *coordinator
	// token shows the candidate that a takeover has landed, if its reply is lost.
	token string
	// sent is the latest takeover, or nil before the first.
	sent *lease
}

func (c *candidacy) run(ctx context.Context) (*lease, error) {
	w, err := c.node.link.watch(ctx, leaseKey)
	for err == nil {
		var current leaseValue
		current, err = parseLease(w.item)
		if err != nil {
			break
		}
		if c.sent != nil && current == c.sent.value {
			return c.sent, nil
		}

		var won bool
		won, err = c.takeOverIfFree(ctx, w, current)
		if won {
			return c.sent, nil
		}
	}
	return nil, err
}

// takeOverIfFree returns once the candidate has won, or else once the watch has read the lease again.
func (c *candidacy) takeOverIfFree(ctx context.Context, w *watch, current leaseValue) (won bool, err error) {
	if current.isHeld() {
		renewed, err := w.awaitChangeOrSilence(ctx)
		if renewed || err != nil {
			return false, err
		}
	}
	if w.item.Value == nil {
		// Before the first election there is no lease. Nor is there in a store that has been emptied.
		if err := c.node.checkMarker(ctx); err != nil {
			return false, err
		}
	}

	err = c.takeOver(ctx, w.item, current.Epoch+1)
	if err == nil {
		return true, nil
	}
	if !errors.Is(err, ErrConflict) && !errors.Is(err, modes.ErrTransient) {
		return false, err
	}
	_, err = w.reread(ctx)
	return false, err
}

// takeOver raises the epoch and fences every earlier term, unless the lease has changed since it was read.
func (c *candidacy) takeOver(ctx context.Context, expired Item, epoch int64) error {
	self := c.node.node
	value := leaseValue{ID: self.ID, Epoch: epoch, Addr: self.Addr, Token: c.token}
	c.sent = newLease(c.node.link, value, time.Now())

	changes := append(value.announcement(), fenceChanges()...)
	versions, err := c.node.link.apply(ctx, c.node.timers.request(), ifUnchanged(expired, changes...))
	if err == nil {
		c.sent.version = versions[0]
	}
	return err
}

// withdraw gives up a lease that the candidate may have won without hearing so.
func (c *candidacy) withdraw(ctx context.Context) {
	if c.sent != nil {
		_ = c.sent.release(context.WithoutCancel(ctx)) // If this fails, the lease expires.
	}
}

// Observe yields each controller of a higher epoch than the last.
func (c *coordinator) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		err := c.observe(ctx, yield)
		if err != nil && ctx.Err() == nil {
			yield(backend.Controller{}, err)
		}
	}
}

func (c *coordinator) observe(ctx context.Context, yield func(backend.Controller, error) bool) error {
	w, err := c.link.watch(ctx, controllerKey)
	if err != nil {
		return err
	}
	var newest int64
	for {
		current, err := parseLease(w.item)
		if err != nil {
			return err
		}
		if current.isHeld() && current.Epoch > newest {
			newest = current.Epoch
			if !yield(backend.Controller{ID: current.ID, Epoch: current.Epoch, Addr: current.Addr}, nil) {
				return nil
			}
		}
		if err := w.awaitChange(ctx); err != nil {
			return err
		}
	}
}
