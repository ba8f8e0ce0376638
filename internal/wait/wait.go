// Package wait has the few ways in which nodes and commands wait.
package wait

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// For waits for d, and returns false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Until calls check until it returns nil. If ctx ends first, the error has the last reason that
// check gave in time. Nothing that is measured may depend on it.
//
// The interval grows with the wait, or on a busy machine the asking would starve what is waited for.
func Until(ctx context.Context, interval time.Duration, check func() error) error {
	return Poll(ctx, interval, 250*time.Millisecond, check)
}

// Poll is Until with the caller's limit on how far the interval grows.
func Poll(ctx context.Context, interval, longest time.Duration, check func() error) error {
	const share = 4
	var reason error
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		if reason == nil || ctx.Err() == nil {
			reason = err
		}
		if !For(ctx, max(interval, min(time.Since(began)/share, longest))) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), reason)
		}
	}
}

// A Value is a variable whose changes can be waited for. The zero Value holds the zero T.
type Value[T comparable] struct {
	mu      sync.Mutex
	value   T
	changed Signal
}

// Get returns the value, and a channel that closes when it is next set.
func (v *Value[T]) Get() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value, v.changed.Next()
}

// Set sets the value, and wakes those who wait.
func (v *Value[T]) Set(value T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value = value
	v.changed.Raise()
}

// Await returns the value once it satisfies ok.
func (v *Value[T]) Await(ctx context.Context, ok func(T) bool) (T, error) {
	for {
		value, changed := v.Get()
		if ok(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}
