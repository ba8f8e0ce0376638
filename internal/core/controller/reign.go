package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

var (
	errTermOver    = errors.New("the store ended the term, or is out of reach")
	errHigherEpoch = errors.New("a broker has seen a higher epoch")
)

// A reign is the goroutines around one term's Leader.
type reign struct {
	c      *Controller
	leader *Leader
	// stopIfUnusable takes every error of the store, and stops the controller for one that will not pass.
	stopIfUnusable func(error)

	// ctx ends with the reign. storeCtx, for calls to the store, ends a little later, so that a
	// commit that was decided on is still attempted and it is the store that refuses it.
	ctx, storeCtx context.Context
	end           context.CancelCauseFunc
	wg            sync.WaitGroup
	pushers       map[uint64]context.CancelFunc // by incarnation; the event goroutine's
}

// serve leads for one term and then resigns. It returns an error only if it could not take over.
func (c *Controller) serve(ctx context.Context, term backend.Term, stopIfUnusable func(error)) error {
	epoch := term.Epoch()
	c.opts.Trace.Write(trace.Event{Kind: trace.Elected, Epoch: epoch})
	c.role.Set(role{takingOver: true, epoch: epoch})

	r := &reign{c: c, stopIfUnusable: stopIfUnusable, pushers: map[uint64]context.CancelFunc{}}
	r.ctx, r.end = context.WithCancelCause(ctx)
	storeCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	r.storeCtx = storeCtx

	var failure error
	tookOver := make(chan struct{})
	c.events.Put(Event{State: ControllerChange, Preempt: func() { close(tookOver) }, Process: func() {
		defer close(tookOver)
		if failure = r.takeOver(term); failure != nil {
			r.end(failure)
		}
	}})
	select {
	case <-tookOver:
		if r.leader != nil {
			c.role.Set(role{reign: r, epoch: epoch})
			c.terms.Add(1)
			c.opts.Trace.Write(trace.Event{Kind: trace.Active, Epoch: epoch})
			c.opts.Log.Info("became the active controller", "epoch", epoch)
		}
	case <-term.Done():
	case <-r.ctx.Done():
	}
	select {
	case <-term.Done():
		r.end(errTermOver)
	case <-r.ctx.Done():
	}

	c.role.Set(role{epoch: epoch})
	c.opts.Trace.Write(trace.Event{Kind: trace.Resigned, Epoch: epoch})
	c.opts.Log.Info("stepped down", "epoch", epoch, "reason", context.Cause(r.ctx))
	r.windUp(term, abandon, ctx.Err() != nil)
	return failure
}

func (r *reign) takeOver(term backend.Term) error {
	ctx, cancel := context.WithTimeout(r.storeCtx, r.c.opts.StoreTimeout)
	defer cancel()
	leader, err := TakeOver(ctx, term, r.c.opts.Core)
	if err != nil {
		return err
	}
	r.leader = leader
	r.syncPushers()
	members := term.Members(leader.Expected())
	r.wg.Go(func() { r.relayMembers(members) })
	r.wg.Go(r.maintain)
	return nil
}

// windUp answers the waiting events, waits for the running one, and gives up the term.
func (r *reign) windUp(term backend.Term, abandon func(), stopping bool) {
	patience := time.Second + 2*r.c.opts.FailureTimeout
	defer time.AfterFunc(patience, abandon).Stop()

	state := ControllerChange
	if stopping {
		state = ControllerShutdown
	}
	idle := make(chan struct{})
	done := func() { close(idle) }
	r.c.events.ClearAndPut(Event{State: state, Process: done, Preempt: done})
	<-idle
	r.wg.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), patience)
	defer cancel()
	if err := term.Resign(ctx); err != nil {
		r.stopIfUnusable(err)
		r.c.opts.Log.Warn("could not tell the store of the resignation", "epoch", term.Epoch(), "error", err)
	}
}

// submit runs f as an event, and waits for it.
func submit[Reply any](ctx context.Context, r *reign, state State, f func(context.Context) (Reply, error)) (Reply, error) {
	type outcome struct {
		reply Reply
		err   error
	}
	done := make(chan outcome, 1)
	preempt := func() { done <- outcome{err: ErrNotController} }
	r.c.events.Put(Event{State: state, Preempt: preempt, Process: func() {
		if r.ctx.Err() != nil || ctx.Err() != nil {
			preempt()
			return
		}
		storeCtx, cancel := context.WithTimeout(r.storeCtx, r.c.opts.StoreTimeout)
		defer cancel()
		reply, err := f(storeCtx)
		done <- outcome{reply, err}
		r.afterEvent(err)
	}})
	select {
	case o := <-done:
		return o.reply, o.err
	case <-ctx.Done():
		var none Reply
		return none, ctx.Err()
	}
}

func (r *reign) afterEvent(err error) {
	if errors.Is(err, backend.ErrFenced) {
		r.c.refused.Add(1)
	}
	if err != nil {
		r.stopIfUnusable(err)
		r.c.opts.Log.Warn("an event failed", "epoch", r.leader.Epoch(), "error", err)
	}
	if err := r.leader.Deposed(); err != nil {
		r.end(err)
	}
	r.syncPushers()
}

// relayMembers queues one change at a time, so that each fencing sees the one before.
func (r *reign) relayMembers(members <-chan backend.MemberEvent) {
	for {
		select {
		case <-r.ctx.Done():
			return
		case e, ok := <-members:
			if !ok {
				r.end(errTermOver)
				return
			}
			if !e.Alive {
				r.c.opts.Log.Info("a broker's session ended", "broker", e.Member.ID)
			}
			// Nobody else would ask again, so a write that did not land is repeated.
			for {
				_, err := submit(r.ctx, r, BrokerChange, func(ctx context.Context) (struct{}, error) {
					return struct{}{}, r.leader.Member(ctx, e)
				})
				if err == nil || !wait.For(r.ctx, r.c.opts.FailureTimeout) {
					break
				}
			}
		}
	}
}

func (r *reign) maintain() {
	for wait.For(r.ctx, r.c.opts.RebalanceInterval) {
		for more := true; more; {
			more, _ = submit(r.ctx, r, AutoLeaderBalance, func(ctx context.Context) (bool, error) {
				return r.leader.Maintain(ctx, r.c.opts.AutoRebalance)
			})
		}
	}
}
