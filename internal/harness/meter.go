package harness

import (
	"context"
	"errors"
	"time"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// A reading is the CPU time that each of some processes had used at one moment.
type reading map[host.ID]time.Duration

// since returns what the processes have used after an earlier reading. One that was killed meanwhile adds nothing.
func (now reading) since(before reading) time.Duration {
	var total time.Duration
	for id, cpu := range now {
		total += max(cpu-before[id], 0)
	}
	return total
}

// sample also notes each role's peak of memory, which cannot be read once a process is gone.
func (f *Fleet) sample(roles ...spec.Role) reading {
	times := reading{}
	for _, role := range roles {
		for _, name := range f.Names(role) {
			process := f.Process(name)
			usage := process.Usage()
			times[process.ID()] = usage.CPU
			f.notePeak(role, usage.PeakRSS)
		}
	}
	return times
}

func (f *Fleet) notePeak(role spec.Role, bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.peaks[role] = max(f.peaks[role], bytes)
}

func (f *Fleet) peak(role spec.Role) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.peaks[role]
}

// meter returns a function that gives each role's CPU time from now on, and its peak since the cluster started.
func (f *Fleet) meter() func() map[spec.Role]host.Usage {
	roles := []spec.Role{spec.RoleController, spec.RoleBroker, spec.RoleStore}
	before := f.sample(roles...)
	return func() map[spec.Role]host.Usage {
		usage := map[spec.Role]host.Usage{}
		for _, role := range roles {
			cpu := f.sample(role).since(before)
			usage[role] = host.Usage{CPU: cpu, PeakRSS: f.peak(role)}
		}
		return usage
	}
}

// meterSwitch returns a function that gives what the switch has done from now on, or zero without a switch.
func (f *Fleet) meterSwitch() func() (emulated.Stats, error) {
	before, beforeErr := f.Hosts.SwitchStats()
	return func() (emulated.Stats, error) {
		now, err := f.Hosts.SwitchStats()
		return now.Sub(before), errors.Join(beforeErr, err)
	}
}

// AwaitIdle lets the controllers and the store finish what cannot be seen from outside, such as snapshots,
// compactions and compiling. It returns once they have used at most a twentieth of a core each for a window,
// or else after limit.
func (f *Fleet) AwaitIdle(ctx context.Context, window, limit time.Duration) error {
	sample := func() reading { return f.sample(spec.RoleController, spec.RoleStore) }
	return awaitIdle(ctx, window, limit, sample)
}

func awaitIdle(ctx context.Context, window, limit time.Duration, sample func() reading) error {
	// The kernel counts CPU time in steps of 10 ms, of which a window must span many.
	// The local etcd also takes this long to notice that a burst has ended, and to begin its compaction.
	window = max(window, 200*time.Millisecond)
	idlePerProcess := window / 20

	before := sample()
	began := time.Now()
	for time.Since(began) < limit {
		if !wait.For(ctx, window) {
			return context.Cause(ctx)
		}
		now := sample()
		if now.since(before) <= time.Duration(len(now))*idlePerProcess {
			return nil
		}
		before = now
	}
	return nil
}
