// Package wait has the few ways in which nodes and commands wait.
package wait

import (
	"context"
	"fmt"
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

// Until calls check until it returns nil. If ctx ends first, the error has the last reason that check gave before then.
//
// The interval grows with the wait, since on a busy machine frequent checks would starve what is waited for.
// Nothing that is measured may therefore depend on when Until returns.
func Until(ctx context.Context, interval time.Duration, check func() error) error {
	return Poll(ctx, interval, 250*time.Millisecond, check)
}

// Poll is Until with the caller's limit on how far the interval grows.
func Poll(ctx context.Context, interval, longest time.Duration, check func() error) error {
	var reason error
	began := time.Now()
	for {
		err := check()
		if err == nil {
			return nil
		}
		// A check that the end of ctx has cut short says less than the one before it.
		if reason == nil || ctx.Err() == nil {
			reason = err
		}

		grown := min(time.Since(began)/4, longest)
		if !For(ctx, max(interval, grown)) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), reason)
		}
	}
}
