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
		if !wait.For(ctx, 2*time.Second) || wait.For(ctx, 2*time.Second) || time.Since(began) != 3*time.Second {
			t.Errorf("the two waits took %v", time.Since(began))
		}
	})
}

func TestUntilKeepsTheLastReasonThatCameInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		early, telling, late := errors.New("early"), errors.New("telling"), errors.New("cut short")
		reasons := []error{early, nil, early, telling, late}
		check := func() error {
			reason := reasons[0]
			if reasons = reasons[1:]; len(reasons) == 0 {
				<-ctx.Done()
			}
			return reason
		}
		if err := wait.Until(ctx, time.Second, check); err != nil {
			t.Errorf("got %v", err)
		}
		if err := wait.Until(ctx, time.Second, check); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, telling) {
			t.Errorf("got %v", err)
		}
	})
}

func TestUntilAsksOftenAtFirstAndSeldomInALongWait(t *testing.T) {
	for _, c := range []struct {
		ready, latest time.Duration
		mostChecks    int
	}{{50 * time.Millisecond, 60 * time.Millisecond, 4}, {5 * time.Second, 5250 * time.Millisecond, 35}} {
		synctest.Test(t, func(t *testing.T) {
			began, checks := time.Now(), 0
			err := wait.Until(t.Context(), 20*time.Millisecond, func() error {
				if checks++; time.Since(began) < c.ready {
					return errors.New("not yet")
				}
				return nil
			})
			if took := time.Since(began); err != nil || took > c.latest || checks > c.mostChecks {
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
		if got, err := v.Await(ctx, func(n int) bool { return n > 1 }); got != 2 || err != nil {
			t.Errorf("got %d and %v", got, err)
		}
		if _, err := v.Await(ctx, func(n int) bool { return n > 2 }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
