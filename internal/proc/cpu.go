package proc

import (
	"context"
	"time"

	"github.com/kctl/kctl/internal/wait"
)

// CPUTimes is what each of some processes had used at one moment.
type CPUTimes map[Process]time.Duration

// Since returns what the processes have used. One that was killed meanwhile counts for nothing.
func (now CPUTimes) Since(before CPUTimes) (total time.Duration) {
	for p, cpu := range now {
		total += max(cpu-before[p], 0)
	}
	return total
}

// AwaitIdle lets processes finish what cannot be seen from outside, such as snapshots, compactions and
// compiling. It returns once they have used at most a twentieth of a core each for a window, or after limit.
func AwaitIdle(ctx context.Context, processes []Process, window, limit time.Duration) error {
	return awaitIdle(ctx, window, limit, func() CPUTimes {
		times := CPUTimes{}
		for _, p := range processes {
			times[p] = p.Usage().CPU
		}
		return times
	})
}

func awaitIdle(ctx context.Context, window, limit time.Duration, sample func() CPUTimes) error {
	window = max(window, 200*time.Millisecond) // many of the kernel's steps of 10 ms
	for before, began := sample(), time.Now(); time.Since(began) < limit; {
		if !wait.For(ctx, window) {
			return context.Cause(ctx)
		}
		now := sample()
		if now.Since(before) <= time.Duration(len(now))*window/20 {
			break
		}
		before = now
	}
	return nil
}
