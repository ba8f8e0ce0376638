package sim

import (
	"flag"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

var (
	onlySeed  = flag.Int64("seed", -1, "replay this schedule alone, and print its log")
	schedules = flag.Int("schedules", 1000, "how many schedules to run")
)

func TestSchedulesKeepEveryInvariant(t *testing.T) {
	if *onlySeed >= 0 {
		if v := newWorld(uint64(*onlySeed), noBug, t.Output()).run(); v != nil {
			t.Fatal(v)
		}
		return
	}

	happened := runSchedules(t)
	if t.Failed() {
		return
	}

	t.Logf("schedules in which each thing happened: %v", happened)
	mustHappen := []string{
		"broker crash", "broker pause", "broker stop", "session lost", "release after draining",
		"controller crash", "controller pause", "request to a zombie", "deposed between deciding and committing",
		"stale update refused", "snapshot within a term",
		"commit not applied", "commit's reply lost", "keys cut", "log cut", "trim",
		"change acknowledged on a retry", "reassignment",
	}
	for _, what := range mustHappen {
		if happened[what] < *schedules/20 {
			t.Errorf("%q happened in only %d of %d schedules, so it is hardly tested", what, happened[what], *schedules)
		}
	}
}

// runSchedules runs schedules until one fails, and returns in how many of them each thing happened.
func runSchedules(t *testing.T) map[string]int {
	// The heap is tiny and all garbage, so by default it would be collected all the time.
	usualGC := debug.SetGCPercent(1000)
	defer debug.SetGCPercent(usualGC)

	const workers = 2
	happened := map[string]int{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for seed := worker; seed < *schedules && !t.Failed(); seed += workers {
				w := newWorld(uint64(seed), noBug, nil)
				if v := w.run(); v != nil {
					t.Errorf("%v\nreplay: go test ./internal/testing/sim -run TestSchedules -seed %d", v, seed)
				}

				mu.Lock()
				for what := range w.happened {
					happened[what]++
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	return happened
}

func TestSeedReplaysIdentically(t *testing.T) {
	logOf := func(seed uint64) string {
		var log strings.Builder
		w := newWorld(seed, noBug, &log)
		w.run()
		return log.String() + fingerprint(w.audit.truth)
	}
	for seed := range uint64(6) {
		first := logOf(seed)
		if logOf(seed) != first {
			t.Errorf("seed %d gave two different logs", seed)
		}
		// The next seed has the other mode, and would differ for that reason alone.
		if logOf(seed+2) == first {
			t.Errorf("seeds %d and %d gave the same log", seed, seed+2)
		}
	}
}

func TestCheckersCatchPlantedBugs(t *testing.T) {
	for name, c := range map[string]struct {
		bug    bug
		breaks invariant
	}{
		"DroppedWrite":     {dropWrites, nothingLost},
		"EpochRolledBack":  {rollBack, epochsRise},
		"ZombieAnswers":    {skipConfirm, oneController},
		"UncommittedShown": {showUncommitted, onlyCommitted},
		"NewIDOnRetry":     {newIDOnRetry, oneEffect},
		"ReleasedTooEarly": {reportAhead, cleanRelease},
		"FencedLeader":     {fenceOnly, soundLeaders},
		"ISRsNeverRefill":  {neverExpand, convergence},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(500) {
				v := newWorld(seed, c.bug, nil).run()
				if v != nil && v.broken == c.breaks {
					t.Logf("seed %d: %s", seed, v.detail)
					return
				}
			}
			t.Errorf("no schedule broke the invariant that %s", c.breaks)
		})
	}
}
