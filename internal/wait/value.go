package wait

import (
	"context"
	"sync"
)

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
