package report

import (
	"testing"

	"github.com/kctl/kctl/bench"
)

// countedRun is from a release that counts unplanned elections and expiries.
func countedRun(counts bench.Unplanned) *bench.Results {
	return etcdRun(100, func(_ *bench.Manifest, target *bench.Target) { target.Unplanned = &counts })
}

func TestAWarningOfLoadIsShownOnlyIfTheRunWasDisturbed(t *testing.T) {
	const warning = "load alone can end sessions; if trials are flagged, use --failure-timeout 3s"
	calm := countedRun(bench.Unplanned{})
	calm.Manifest.Warnings = []string{warning, "the disk is slow"}
	wantText(t, render(t, Table, calm), "the disk is slow")
	wantNoText(t, render(t, Table, calm), warning)

	disturbed := countedRun(bench.Unplanned{Expiries: 1})
	disturbed.Manifest.Warnings = []string{warning}
	wantText(t, render(t, Table, disturbed), warning)
}

func TestNothingUnplannedIsClaimedOnlyWhereItWasCounted(t *testing.T) {
	const (
		nothingUnplanned = "No unplanned election or expiry, in or between trials, on etcd."
		notCounted       = "not counted over the whole run on etcd."
	)
	flagged := countedRun(bench.Unplanned{})
	flagged.Trials[0].Flags = []string{"broker 2 expired"}
	unfinished := countedRun(bench.Unplanned{})
	unfinished.Manifest.Complete = false

	tests := map[string]struct {
		runs []*bench.Results
		want string
	}{
		"none counted": {
			runs: []*bench.Results{countedRun(bench.Unplanned{})},
			want: nothingUnplanned,
		},
		"some counted": {
			runs: []*bench.Results{countedRun(bench.Unplanned{Elections: 47, Expiries: 2})},
			want: "etcd at 10,000 partitions had 47 unplanned elections and 2 unplanned expiries",
		},
		"a flagged trial":   {runs: []*bench.Results{flagged}, want: "broker 2 expired"},
		"an older release":  {runs: []*bench.Results{etcdRun(100)}, want: notCounted},
		"an unfinished run": {runs: []*bench.Results{unfinished}, want: notCounted},
		"pooled with an older release": {
			runs: []*bench.Results{etcdRun(101), countedRun(bench.Unplanned{})},
			want: notCounted,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			for _, f := range []Format{verbose, Markdown, HTML, Benchstat} {
				got := render(t, f, test.runs...)
				wantText(t, got, test.want)
				if test.want != nothingUnplanned {
					wantNoText(t, got, nothingUnplanned, "none was disturbed")
				}
			}
		})
	}
}

func TestEpochsShowElectionsThatAFileDoesNotFlag(t *testing.T) {
	type epochs struct{ before, after int64 }
	tests := map[string]struct {
		backend, mode, scenario string
		trials                  [2]epochs
		wantFlag                string
	}{
		"many elections in a failover": {
			backend: "raft", scenario: "failover", trials: [2]epochs{{44, 45}, {45, 93}},
			wantFlag: "trial 2: the epoch went from 45 to 93, where one election was planned",
		},
		"an election in a shutdown": {
			backend: "raft", scenario: "shutdown", trials: [2]epochs{{2, 3}, {3, 3}},
			wantFlag: "trial 1: the epoch went from 2 to 3, where no election",
		},
		"elections between two trials": {
			backend: "raft", scenario: "shutdown", trials: [2]epochs{{45, 45}, {93, 93}},
			wantFlag: "trial 2: the epoch went from 45 to 93 just before it",
		},
		"ZooKeeper skips no epoch": {
			backend: "zk", scenario: "failover", trials: [2]epochs{{1, 3}, {3, 4}},
			wantFlag: "trial 1: the epoch went from 1 to 3",
		},
		"raft may skip an epoch": {
			backend: "raft", scenario: "failover", trials: [2]epochs{{1, 3}, {3, 4}},
		},
		"a rolling restart takes in the controller of a whole cluster on ZooKeeper": {
			backend: "kafka", mode: "zk-full", scenario: "rolling", trials: [2]epochs{{2, 3}, {3, 5}},
		},
		"Kafka's leader is moved between trials": {
			backend: "kafka", scenario: "failover", trials: [2]epochs{{1, 2}, {5, 6}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			run := runOf(inScenario(test.scenario, inRounds(1, trialsOf(test.backend, 1, 2))))
			for i, e := range test.trials {
				run.Trials[i].Mode = test.mode
				run.Trials[i].EpochBefore = e.before
				run.Trials[i].EpochAfter = e.after
			}

			got := render(t, verbose, describedRunOf(run.Trials))
			if test.wantFlag == "" {
				wantNoText(t, got, "Flagged")
			} else {
				wantText(t, got, test.wantFlag)
			}
		})
	}
}

func TestADisturbedTrialIsListedButInNoMedianUnlessItIsAllThereIs(t *testing.T) {
	const cause = "unplanned election of controller 2"
	disturbed := func(backend string, ms ...float64) []bench.Trial {
		return edited(trialsOf(backend, ms...), func(t *bench.Trial) { t.Flags = []string{cause} })
	}
	runAgain := trialsOf("again", 10, 10, 10)
	runAgain[1].Replaces = &disturbed("again", 7000)[0]
	run := runOf(trialsOf("some", 20, 20, 20), disturbed("some", 500, 500, 500, 500), disturbed("all", 300), runAgain)

	wantText(t, render(t, verbose, run),
		"some 3/7 20.0ms", "all 1* 300ms", "again 3 10.0ms",
		"trials 4, 5, 6 and 7: "+cause,
		"Run again: failover on again at 10,000 partitions, trial 2: the first attempt took 7.90s in all, with: "+cause)
	wantText(t, render(t, Table, run),
		"and in no median: some in 4 trials, again in 1 trial", "yet counted (--verbose says why): all in 1 trial")
}
