package report

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

// leftLeaderless says that each trial left 200 partitions without a leader, for a time that is 0 if it is not known.
func leftLeaderless(ms float64, trials []bench.Trial) []bench.Trial {
	return edited(trials, func(t *bench.Trial) {
		t.PartitionsLeaderless = 200
		t.LeaderlessMS = ms
		t.LeaderlessPartitionSeconds = 200 * ms / 1000
	})
}

func TestNoRecoveryIsNeitherATimeNorAFailure(t *testing.T) {
	run := runOf(atRoundTrip(1, unrecovered("raft", 6), sixOf("etcd", 10), unrecovered("etcd", 1), sixOf("zk", 100)))

	table := render(t, verbose, run)
	wantText(t, table,
		"raft 0/6 none",
		"etcd 6/7 10.0ms",
		"no winner can be named",
		"No recovery in the time given: raft and etcd in some trials.",
		"Did not recover: raft in 900ms (6 of 6), etcd in 900ms (1 of 7)")
	wantNoText(t, table, "Failed:")
	wantText(t, render(t, HTML, run), "none failed", "did not recover")
	if n := strings.Count(render(t, Benchstat, run), "BenchmarkRecovery"); n != 12 {
		t.Errorf("benchstat gets %d trials, want the 12 that recovered", n)
	}
}

func TestLeaderlessFiguresFollowFromTheTrialsAndNotFromTheScenariosName(t *testing.T) {
	for _, scenario := range []string{"crash", "shutdown", "failover", "second-failure"} {
		t.Run(scenario, func(t *testing.T) {
			trials := inScenario(scenario, sixOfTarget("kafka:zk", 100), sixOfTarget("kafka:kraft", 50))
			for _, got := range renderProse(t, runOf(trials)) {
				wantNoText(t, got, "Leaderless partitions", "partition-seconds")
			}
			for _, got := range renderProse(t, runOf(leftLeaderless(1000, trials))) {
				wantText(t, got,
					"Leaderless partitions, at worst: kafka:zk 200 for up to 1.00s",
					scenario+": leaderless partition-seconds")
			}
		})
	}
}

func TestATrialThatDidNotRecoverGivesNoRecoveryAndNoLeaderlessFigure(t *testing.T) {
	// The trial has no time at all, as when every broker is dead.
	run := runOf(edited(unrecovered("raft", 1), func(t *bench.Trial) {
		t.TotalMS = 0
		t.Phases = bench.Phases{}
	}))

	for _, got := range renderProse(t, run) {
		wantText(t, got, "raft did not recover in the time given.", "Did not recover: raft in 1 of 1")
		wantNoText(t, got, "recovers", "Leaderless partitions")
	}
	wantColumn(t, run, "recovered", "false")
	for _, column := range []string{"recovery_ms", "partitions_leaderless", "leaderless_ms"} {
		wantColumn(t, run, column, "")
	}
}

func TestALeaderlessTimeThatIsNotKnownIsNotTakenForZero(t *testing.T) {
	run := runOf(leftLeaderless(0, trialsOf("raft", 10)), trialsOf("raft", 10))

	table := render(t, verbose, run)
	wantText(t, table, "Leaderless partitions, at worst: raft 200")
	wantNoText(t, table, "for up to")
	wantColumn(t, run, "leaderless_ms", "", "0")
}

func TestTheGateSaysThatNothingWasLeaderlessOnlyIfItKnows(t *testing.T) {
	runs := map[string]*bench.Results{
		"no trial recovered":    runOf(unrecovered("raft", 6)),
		"the time is not known": runOf(leftLeaderless(0, sixOf("raft", 10))),
	}
	for name, run := range runs {
		t.Run(name, func(t *testing.T) {
			_, unjudged := compareBy(t, Leaderless, run, run).Slower(0.2)
			reasons := strings.Join(unjudged, "\n")
			wantText(t, reasons, "no trial that recovered has a time for which partitions were without a leader")
			wantNoText(t, reasons, "no trial left a partition without a leader")
		})
	}
}

func TestALostRecoveryIsARegression(t *testing.T) {
	always := runOf(atRoundTrip(1, sixOf("raft", 10)))
	never := runOf(atRoundTrip(1, unrecovered("raft", 6)))

	if slower, _ := Compare(always, never).Slower(0.2); len(slower) != 1 {
		t.Errorf("a cluster that does not recover any more gives %q", slower)
	}
	if slower, unjudged := Compare(never, never).Slower(0.2); slower != nil || unjudged != nil {
		t.Errorf("a cluster that never did recover gives %q and %q", slower, unjudged)
	}
}
