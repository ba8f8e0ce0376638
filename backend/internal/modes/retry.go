package modes

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Backoff keeps a loop of retries from spinning. The zero value is ready.
type Backoff struct {
	since time.Time // of the first Wait
}

// Wait returns at once the first time. Later it pauses for a small share of the time spent so far,
// so that the pauses add little to a store's measured recovery. It returns false if ctx has ended.
func (b *Backoff) Wait(ctx context.Context) bool {
	const (
		share    = 32
		shortest = time.Millisecond
		longest  = 100 * time.Millisecond
	)
	if b.since.IsZero() {
		b.since = time.Now()
		return ctx.Err() == nil
	}

	pause := min(max(time.Since(b.since)/share, shortest), longest)
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Retry calls try until it succeeds, fails with an error that is not [ErrTransient], or ctx ends.
// In the last case the error includes the latest transient one, which says more than that time ran out.
func Retry(ctx context.Context, try func() error) error {
	var backoff Backoff
	var lastTransient error
	for {
		err := try()
		switch {
		case err == nil:
			return nil
		case errors.Is(err, ErrTransient):
			lastTransient = err
		case lastTransient == nil || ctx.Err() == nil:
			return err
		}
		if !backoff.Wait(ctx) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), lastTransient)
		}
	}
}
