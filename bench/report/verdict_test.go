package report

import (
	"testing"

	"github.com/kctl/kctl/bench"
)

func TestAClearLeadNamesAWinner(t *testing.T) {
	run := runOf(sixOf("a", 100), sixOf("b", 20), sixOf("c", 40))
	wantText(t, render(t, verbose, run),
		"b recovers fastest; c takes 2.00x (1.97-2.03) as long, or 1.02x (1.01-1.04) with detection.",
		"a 6 100ms 96.1-104ms 5.00x (4.93-5.07) 1.00s",
		"a 900ms 75.0ms 0 0 25.0ms",
		"20.0ms 19.2-20.8ms fastest")
}

func TestTargetsAreComparedWithinRounds(t *testing.T) {
	// The machine's speed varies fivefold, and b takes half as long again as a in every round.
	a := trialsOf("a", 10, 50, 20)
	b := trialsOf("b", 15, 76, 30)
	wantText(t, render(t, Table, runOf(a, b)), "a recovers fastest; b takes 1.50x (1.45-1.56) as long")

	// The rounds of two runs have nothing in common but their numbers.
	wantText(t, render(t, Table, runOf(a), runOf(b)), "cannot tell a and b apart")
}

func TestAWinnerIsNamedOnlyOnEvidence(t *testing.T) {
	tests := map[string]struct {
		run  *bench.Results
		want []string
	}{
		"overlapping times": {
			run:  runOf(sixOf("a", 101), sixOf("b", 100), sixOf("c", 400)),
			want: []string{"the rounds cannot tell a and b apart. Against b, c takes 4.00x (3.94-4.06) as long"},
		},
		"many trials in two rounds": {
			run:  runOf(inRounds(2, sixOf("a", 1000)), inRounds(2, sixOf("b", 1))),
			want: []string{"no winner can be named: that takes 3 rounds", "too little to compare targets"},
		},
		"one round of the runner-up": {
			run:  runOf(inRounds(1, sixOf("a", 1000)), sixOf("b", 1)),
			want: []string{"no winner can be named: that takes 3 rounds", "a 1.00s one round", "Some figures of a have fewer"},
		},
		"a failed trial of the lowest": {
			run:  runOf(sixOf("a", 100), sixOf("b", 20), failure("b", "lost a write")),
			want: []string{"no winner can be named: b has the lowest median, but some of its trials failed"},
		},
		"one target": {
			run:  runOf(sixOf("a", 100)),
			want: []string{"a recovers in 100ms (96.1-104ms); no other target has figures"},
		},
		"nothing but a failure": {
			run:  runOf(failure("a", "")),
			want: []string{"every trial failed", "a failed", "trial 1: not verified"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			table := render(t, Table, test.run)
			wantText(t, table, test.want...)
			wantNoText(t, table, "fastest")
			wantNoText(t, render(t, HTML, test.run), "fastest")
		})
	}
}

func TestRatioOfRecoveryNeverStandsWithoutThatOfTotals(t *testing.T) {
	run := runOf(sixOf("zk", 3600), sixOf("raft", 10))
	wantText(t, render(t, Table, run), "4.50s (4.36-4.64s)",
		"zk takes 360x (355-365) as long, or 4.95x (4.79-5.10) with detection.")
}

func TestAWinnerThatDetectsSlowlyIsNotPassedOffAsBestInAll(t *testing.T) {
	sameDetection := runOf(sixOf("a", 10), sixOf("b", 50))
	wantNoText(t, render(t, Table, sameDetection), "With detection")

	slowerDetection := runOf(detectedAfter(1000, sixOf("a", 10)), sixOf("b", 50))
	wantText(t, render(t, Table, slowerDetection), "a recovers fastest", "With detection, the median is lower on b.")
}

func TestFindingsFollowTheSizes(t *testing.T) {
	run := runOf(
		atSize(1000, sixOf("a", 10), sixOf("b", 10)),
		atSize(10_000, sixOf("a", 40), sixOf("b", 20)),
		atSize(100_000, sixOf("a", 400), sixOf("b", 50)),
		atSize(1_000_000, sixOf("b", 90)),
	)
	wantText(t, render(t, HTML, run),
		"<h1>b recovers fastest in 2 of 3 comparisons. In 1, no winner can be named.</h1>",
		"At 1,000 partitions</b>, no winner: the rounds cannot tell a and b",
		"At 2 sizes from 10,000 to 100,000 partitions</b>, b recovers fastest; "+
			"where it is closest, at 10,000 partitions, a takes 2.00x (1.97-2.03) as long",
		"At 1,000,000 partitions</b>, b recovers in 90.0ms (86.5-93.6ms); no other",
		"the longest phase is load on a (75%) and b (75%)")
	wantText(t, render(t, SVG, run), ">partitions</text>", ">100k</text>", ">100ms</text>")

	// The same count of partitions in more topics is another cell, and no point on the same line.
	smallTopics := edited(atSize(100_000, sixOf("a", 7000)), func(t *bench.Trial) { t.Topics = 100_000 })
	run.Trials = append(run.Trials, smallTopics...)
	wantText(t, render(t, SVG, run), "100 partitions a topic", "100,000 partitions in 100,000 topics", ">7.00s</text>")
}

func TestEachFailureTimeoutOfARunIsACellOfItsOwn(t *testing.T) {
	withTimeout := func(ms float64) []bench.Trial {
		return edited(detectedAfter(ms, sixOf("raft", 10)), func(t *bench.Trial) { t.FailureTimeoutMS = ms })
	}
	several := runOf(withTimeout(500), withTimeout(2000))
	several.Manifest.FailureTimeoutsMS = []float64{500, 2000}
	wantText(t, render(t, Table, several),
		"failover (failure timeout 500ms):", "goes from 510ms (505-515ms) to 2.01s (1.99-2.03s) on raft.")

	// A run with one timeout is compared with the cell that has the same.
	one := runOf(withTimeout(2000))
	one.Manifest.FailureTimeoutMS = 2000
	c := compareBy(t, Total, one, several)
	if len(c.changes) != 2 || c.changes[0].status != statusSame {
		t.Errorf("the changes are %+v", c.changes)
	}
	if slower, unjudged := c.Slower(0); len(slower) > 0 || len(unjudged) > 0 {
		t.Errorf("slower %q, unjudged %q", slower, unjudged)
	}
}
