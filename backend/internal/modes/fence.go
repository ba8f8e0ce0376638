package modes

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// A fence sends one term's writes, and retries those that fail with [ErrTransient].
//
// A write of unknown outcome cannot simply be sent again: the first copy could land later still,
// on top of a newer value. So nothing more is sent until a barrier has shut that copy out.
type fence struct {
	store Store
	term  Term

	// Writes hold lock for reading, and a barrier holds it alone.
	lock sync.RWMutex
	// needsBarrier is set while a request that nobody waits for may be on its way to the store.
	needsBarrier atomic.Bool
}

// write applies t. Its error wraps exactly one of the three ways in which a commit fails.
func (f *fence) write(ctx context.Context, t Txn) error {
	mayHaveLanded := false
	err := f.retry(ctx, func() error {
		if err := f.lockForWrite(ctx); err != nil {
			return err
		}
		defer f.lock.RUnlock()

		// Unlike other writes, a TailMove that has landed would fail if it were repeated.
		if mayHaveLanded && t.Tail != nil {
			current, _, err := f.store.Get(ctx, Heads, TailName)
			if err != nil {
				return err
			}
			if bytes.Equal(current, t.Tail.To) {
				return nil
			}
		}

		err := f.term.Write(ctx, t)
		if leavesOutcomeUnknown(ctx, err) {
			mayHaveLanded = true
			f.needsBarrier.Store(true)
		}
		return err
	})

	switch {
	case err == nil:
		return nil
	case mayHaveLanded:
		return unknownOutcome(err)
	default:
		return notApplied(err)
	}
}

// leavesOutcomeUnknown says whether a Write under ctx that returned err may or may not have landed.
func leavesOutcomeUnknown(ctx context.Context, err error) bool {
	if err == nil {
		return false
	}
	if !refused(err) {
		return true
	}
	// A write that ctx cut short was not refused by the store, even if ctx ended with ErrFenced as its cause.
	cause := context.Cause(ctx)
	return refused(cause) && errors.Is(err, cause)
}

// barrier makes a fenced write that changes no metadata.
func (f *fence) barrier(ctx context.Context) error {
	// Without the lock, a barrier that is already on its way could clear the flag, and pass for this one.
	f.lock.RLock()
	f.needsBarrier.Store(true)
	f.lock.RUnlock()
	return f.settle(ctx)
}

// settle returns once no write that has returned can still land.
func (f *fence) settle(ctx context.Context) error {
	if !f.needsBarrier.Load() {
		return nil
	}
	err := f.retry(ctx, func() error { return f.sendBarrierIfNeeded(ctx) })
	if err != nil {
		return notApplied(err)
	}
	return nil
}

// lockForWrite takes the read lock at a moment when no barrier is needed.
func (f *fence) lockForWrite(ctx context.Context) error {
	for {
		f.lock.RLock()
		if !f.needsBarrier.Load() {
			return nil
		}
		f.lock.RUnlock()

		if err := f.sendBarrierIfNeeded(ctx); err != nil {
			return err
		}
	}
}

func (f *fence) sendBarrierIfNeeded(ctx context.Context) error {
	f.lock.Lock()
	defer f.lock.Unlock()
	if !f.needsBarrier.Load() {
		return nil
	}
	if err := f.term.Barrier(ctx); err != nil {
		return err
	}
	f.needsBarrier.Store(false)
	return nil
}

// retry goes on for as long as the term does. A term that is over gets one more try: a process that was
// paused finds its connection gone, and it is for the store, not the process, to refuse the write.
func (f *fence) retry(ctx context.Context, try func() error) error {
	var backoff Backoff
	for {
		err := try()
		if !errors.Is(err, ErrTransient) {
			return err
		}
		if !backoff.Wait(ctx) {
			return err
		}
		select {
		case <-f.term.Done():
			return try()
		default:
		}
	}
}
