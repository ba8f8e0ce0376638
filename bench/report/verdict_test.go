package report

import (
	"testing"

	"github.com/kctl/kctl/bench"
)

func TestAClearLeadNamesAWinner(t *testing.T) {
	run := runOf(sixOf("a", 100), sixOf("b", 20), sixOf("c", 40))
	wantText(t, render(t, Table, run),
		"b recovers fastest, in 20.0ms; c takes 2.00 times as long, or 1.02 times with detection.",
		"a 6 100ms 95.0-105ms 75.0ms 0 0 25.0ms 900ms 1.00s 5.00x",
		"920ms fastest")
}

func TestAWinnerIsNamedOnlyOnEvidence(t *testing.T) {
	tests := map[string]struct {
		run  *bench.Results
		want []string
	}{
		"overlapping times": {
			run: runOf(sixOf("a", 101), sixOf("b", 100), sixOf("c", 400)),
			want: []string{
				"no winner can be named among a and b: the lead of the lowest median is not significant.",
				"~1.01x", "~1.00x", " 4.00x",
			},
		},
		"five trials of each": {
			run:  runOf(sixOf("a", 1000)[:5], sixOf("b", 1)[:5]),
			want: []string{"no winner can be named: that takes 6", "recovery range", "950ms-1.03s", "1000x?"},
		},
		"five trials of the runner-up": {
			run:  runOf(sixOf("a", 1000)[:5], sixOf("b", 1)),
			want: []string{"no winner can be named: that takes 6"},
		},
		"a failed trial of the lowest": {
			run:  runOf(sixOf("a", 100), sixOf("b", 20), failure("b", "lost a write")),
			want: []string{"no winner can be named: b has the lowest median, but some of its trials failed"},
		},
		"one target": {
			run:  runOf(sixOf("a", 100)),
			want: []string{"a recovers in 100ms; no other target has figures"},
		},
		"nothing but a failure": {
			run:  runOf(failure("a", "")),
			want: []string{"every trial failed", "a 0/1 failed", "trial 1: not verified"},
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
	wantText(t, render(t, Table, run), "4.50s 360x 4.95x", "zk takes 360 times as long, or 4.95 times with detection.")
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
		"At 1,000 partitions</b>, no winner can be named among a and b:",
		"At 2 sizes from 10,000 to 100,000 partitions</b>, b recovers fastest; "+
			"the next takes 2.00 to 8.00 times as long, or 1.02 to 1.37 times with detection.",
		"At 1,000,000 partitions</b>, b recovers in 90.0ms; no other",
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
	wantText(t, render(t, Table, several), "failover (failure timeout 500ms):", "goes from 510ms to 2.01s on raft.")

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
