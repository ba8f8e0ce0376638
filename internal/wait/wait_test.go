package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kctl/kctl/internal/wait"
)

func TestForEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		began := time.Now()
		if !wait.For(ctx, 2*time.Second) {
			t.Error("the first wait was cut short")
		}
		if wait.For(ctx, 2*time.Second) {
			t.Error("the second wait outlasted its context")
		}
		if time.Since(began) != 3*time.Second {
			t.Errorf("the two waits took %v", time.Since(began))
		}
	})
}

func TestUntilKeepsTheLastReasonThatCameInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		early := errors.New("early")
		telling := errors.New("telling")
		cutShort := errors.New("cut short")

		// The first wait succeeds at its second check. In the second wait, the last check lasts until the context ends.
		reasons := []error{early, nil, early, telling, cutShort}
		check := func() error {
			reason := reasons[0]
			reasons = reasons[1:]
			if len(reasons) == 0 {
				<-ctx.Done()
			}
			return reason
		}
		if err := wait.Until(ctx, time.Second, check); err != nil {
			t.Errorf("got %v", err)
		}
		err := wait.Until(ctx, time.Second, check)
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, telling) {
			t.Errorf("got %v", err)
		}
	})
}

func TestUntilAsksOftenAtFirstAndSeldomInALongWait(t *testing.T) {
	cases := []struct {
		ready, latest time.Duration
		mostChecks    int
	}{
		{ready: 50 * time.Millisecond, latest: 60 * time.Millisecond, mostChecks: 4},
		{ready: 5 * time.Second, latest: 5250 * time.Millisecond, mostChecks: 35},
	}
	for _, c := range cases {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			checks := 0
			err := wait.Until(t.Context(), 20*time.Millisecond, func() error {
				checks++
				if time.Since(began) < c.ready {
					return errors.New("not yet")
				}
				return nil
			})
			took := time.Since(began)
			if err != nil || took > c.latest || checks > c.mostChecks {
				t.Errorf("a wait of %v took %v and %d checks (%v)", c.ready, took, checks, err)
			}
		})
	}
}

func TestValueWakesThoseWhoAwaitIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v wait.Value[int]
		time.AfterFunc(time.Second, func() { v.Set(1) })
		time.AfterFunc(2*time.Second, func() { v.Set(2) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		got, err := v.Await(ctx, func(n int) bool { return n > 1 })
		if got != 2 || err != nil {
			t.Errorf("got %d and %v", got, err)
		}
		_, err = v.Await(ctx, func(n int) bool { return n > 2 })
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
