package proc

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAwaitIdleOutlastsWorkButNotItsLimit(t *testing.T) {
	for _, c := range []struct{ work, limit, want time.Duration }{
		{0, time.Minute, time.Second},
		{3 * time.Second, time.Minute, 4 * time.Second},
		{time.Hour, time.Minute, time.Minute},
		{time.Hour, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := awaitIdle(t.Context(), time.Second, c.limit, func() CPUTimes {
				worker, heartbeats := Process{PID: 1}, Process{PID: 2}
				return CPUTimes{worker: min(time.Since(began), c.work), heartbeats: time.Since(began) / 50}
			})
			if took := time.Since(began); err != nil || took != c.want {
				t.Errorf("%+v: took %v, and got %v", c, took, err)
			}
		})
	}
}
