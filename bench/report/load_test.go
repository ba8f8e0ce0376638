package report

import (
	"testing"

	"github.com/kctl/kctl/bench"
)

// runWithLoads has a trial of raft for each load.
func runWithLoads(loads ...bench.Load) *bench.Results {
	trials := sixOf("raft", 10)[:len(loads)]
	for i := range trials {
		trials[i].Load = &loads[i]
	}
	return runOf(trials)
}

func TestWaitingWritesAreCountedApartAndMakeLowerBounds(t *testing.T) {
	run := runWithLoads(bench.Load{
		Writes: 100, Waiting: new(3), ShortestWaitMS: 4000,
		P50MS: 2, P90MS: 900, P99MS: 4000, MaxMS: 5000, CalmP50MS: 1, CalmP99MS: 2,
	})
	for _, got := range renderProse(t, run) {
		wantText(t, got, "raft 2.00ms/900ms/>4.00s/>5.00s", "still waiting at the end: raft 3 of 100", "Marked >:")
		wantNoText(t, got, "load that failed")
	}
	wantColumn(t, run, "load_failed", "0")
	wantColumn(t, run, "load_waiting", "3")
	wantColumn(t, run, "load_shortest_wait_ms", "4000")
}

func TestTrialWithoutASampleIsInNoMedian(t *testing.T) {
	none := bench.Load{Writes: 5, Failed: 5, Waiting: new(0)}
	some := bench.Load{Writes: 5, Waiting: new(0), P50MS: 2, P90MS: 3, P99MS: 4, MaxMS: 5}
	run := runWithLoads(none, none, some)
	for _, got := range renderProse(t, run) {
		wantText(t, got, "p50/p99: raft no sample", "raft 2.00ms/3.00ms/4.00ms/5.00ms", "that failed: raft 10 of 15")
		wantNoText(t, got, "Marked >:")
	}
	wantColumn(t, run, "load_p50_ms", "", "", "2")
}

func TestOlderResultsDoNotPassWaitingWritesOffAsFailed(t *testing.T) {
	run := runWithLoads(bench.Load{Writes: 5, Failed: 2, P50MS: 2, P90MS: 3, P99MS: 4, MaxMS: 5})
	wantText(t, render(t, Table, run), "failed or had no answer yet: raft 2 of 5")
	wantColumn(t, run, "load_waiting", "")
}
