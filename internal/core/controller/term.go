package controller

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

var errTermOver = errors.New("the store ended the term, or is out of reach")

// A term is one node's time as the active controller. It owns the goroutines that feed the event queue
// and that push to brokers.
type term struct {
	c      *Controller
	store  backend.Term
	active *Active // is nil until the takeover has succeeded
	// stopIfUnusable is given every error of the store, and stops the controller for one that will not pass.
	stopIfUnusable func(error)

	// ctx ends with the term, and end says why.
	ctx context.Context
	end context.CancelCauseFunc

	// storeCtx is for calls to the store. It ends a little after ctx, so that a commit that was
	// decided on is still attempted, and it is the store that refuses it.
	storeCtx     context.Context
	abandonStore context.CancelFunc

	wg sync.WaitGroup
	// pushers stops the goroutine that pushes to each incarnation. Only the event goroutine uses it.
	pushers map[uint64]context.CancelFunc

	// lostBrokers says that a standby reaches most brokers, and this controller does not.
	lostBrokers atomic.Bool
	// refusal says why a change of some broker's liveness has not been written. It is empty if all have.
	refusal wait.Value[string]
}

// serve is the active controller for one term, and then resigns.
// It returns errLostBrokers if it has handed over, and any other error only if it could not take over.
func (c *Controller) serve(ctx context.Context, granted backend.Term, stopIfUnusable func(error)) error {
	epoch := granted.Epoch()
	c.opts.Core.Trace.Write(trace.Event{Kind: trace.Elected, Epoch: epoch})
	c.role.Set(role{takingOver: true, epoch: epoch})

	t := &term{c: c, store: granted, stopIfUnusable: stopIfUnusable, pushers: map[uint64]context.CancelFunc{}}
	t.ctx, t.end = context.WithCancelCause(ctx)
	t.storeCtx, t.abandonStore = context.WithCancel(context.WithoutCancel(ctx))
	defer t.abandonStore()

	// takeOverErr may be read only after resign, which waits for the event goroutine.
	var takeOverErr error
	finished := make(chan struct{})
	c.events.Put(Event{
		State:   ControllerChange,
		Preempt: func() { close(finished) },
		Process: func() {
			defer close(finished)
			takeOverErr = t.takeOver()
		},
	})
	if t.awaitTakeOver(finished) {
		c.role.Set(role{term: t, epoch: epoch})
		c.terms.Add(1)
		c.opts.Core.Trace.Write(trace.Event{Kind: trace.Active, Epoch: epoch})
		c.opts.Log.Info("became the active controller", "epoch", epoch)
	}

	t.awaitEnd()
	c.role.Set(role{epoch: epoch})
	c.opts.Core.Trace.Write(trace.Event{Kind: trace.Resigned, Epoch: epoch})
	c.opts.Log.Info("stepped down", "epoch", epoch, "reason", context.Cause(t.ctx))

	if ctx.Err() != nil {
		t.resign(ControllerShutdown)
	} else {
		t.resign(ControllerChange)
	}
	if errors.Is(context.Cause(t.ctx), errLostBrokers) {
		return errLostBrokers
	}
	return takeOverErr
}

// takeOver is the first event of a term. If it fails, the term ends.
func (t *term) takeOver() error {
	ctx, cancel := context.WithTimeout(t.storeCtx, t.c.opts.StoreTimeout)
	defer cancel()
	active, err := TakeOver(ctx, t.store, t.c.opts.Core)
	if err != nil {
		t.end(err)
		return err
	}

	t.active = active
	t.syncPushers()
	sessions := t.store.Members(active.Expected())
	t.wg.Go(func() { t.watchBrokers(sessions) })
	t.wg.Go(t.maintain)
	return nil
}

// awaitTakeOver says whether the takeover succeeded before the term ended.
func (t *term) awaitTakeOver(finished <-chan struct{}) bool {
	select {
	case <-finished:
		return t.active != nil
	case <-t.store.Done():
		return false
	case <-t.ctx.Done():
		return false
	}
}

// awaitEnd waits until the store or this node ends the term.
func (t *term) awaitEnd() {
	select {
	case <-t.store.Done():
		t.end(errTermOver)
	case <-t.ctx.Done():
	}
}

// resign answers the waiting events, waits for the running one, and gives the term back to the store.
// Meanwhile the controller shows the given state.
func (t *term) resign(state State) {
	timeout := time.Second + 2*t.c.opts.FailureTimeout
	abandon := time.AfterFunc(timeout, t.abandonStore)
	defer abandon.Stop()

	queueIdle := make(chan struct{})
	signalIdle := func() { close(queueIdle) }
	t.c.events.ClearAndPut(Event{State: state, Process: signalIdle, Preempt: signalIdle})
	<-queueIdle
	t.wg.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), timeout)
	defer cancel()
	if err := t.store.Resign(ctx); err != nil {
		t.stopIfUnusable(err)
		t.c.opts.Log.Warn("could not tell the store of the resignation", "epoch", t.store.Epoch(), "error", err)
	}
}

// submit puts work into the event queue, and waits until the event goroutine has done it.
// The context that work is given is for its calls to the store.
func submit[Reply any](
	ctx context.Context, t *term, state State, work func(context.Context) (Reply, error),
) (Reply, error) {
	type outcome struct {
		reply Reply
		err   error
	}
	done := make(chan outcome, 1)

	preempt := func() { done <- outcome{err: ErrNotController} }
	process := func() {
		if t.ctx.Err() != nil || ctx.Err() != nil {
			preempt()
			return
		}
		storeCtx, cancel := context.WithTimeout(t.storeCtx, t.c.opts.StoreTimeout)
		defer cancel()
		reply, err := work(storeCtx)
		done <- outcome{reply, err}
		t.afterEvent(err)
	}
	withdraw := t.c.events.Put(Event{State: state, Process: process, Preempt: preempt})

	select {
	case o := <-done:
		return o.reply, o.err
	case <-ctx.Done():
		withdraw()
		var none Reply
		return none, ctx.Err()
	}
}

// afterEvent ends the term if the event has deposed the controller, and follows any change of the brokers.
func (t *term) afterEvent(err error) {
	if errors.Is(err, backend.ErrFenced) {
		t.c.refused.Add(1)
	}
	if err != nil {
		t.stopIfUnusable(err)
		t.c.opts.Log.Warn("an event failed", "epoch", t.active.Epoch(), "error", err)
	}
	if err := t.active.Deposed(); err != nil {
		t.end(err)
	}
	t.syncPushers()
}

// maintain queues the periodic elections. They come in passes of limited size, between which other events run.
func (t *term) maintain() {
	pass := func(ctx context.Context) (more bool, err error) {
		return t.active.Maintain(ctx, rules.Maintenance{Rebalance: t.c.opts.AutoRebalance})
	}
	for wait.For(t.ctx, t.c.opts.RebalanceInterval) {
		more := true
		for more {
			// A pass that fails has been logged, and is tried again after the next interval.
			more, _ = submit(t.ctx, t, AutoLeaderBalance, pass)
		}
	}
}
