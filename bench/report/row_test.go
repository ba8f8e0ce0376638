package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

func TestTheIntervalNarrowsWithMoreTrials(t *testing.T) {
	// Of 10 values, the 2nd and the 9th enclose the median with 97.9% confidence.
	run := runOf(trialsOf("a", 1, 20, 30, 40, 50, 60, 70, 80, 90, 900))
	wantText(t, render(t, Table, run), "a 10 55.0ms 20.0-90.0ms")
}

func TestFailedTrialsAreListedButInNoFigure(t *testing.T) {
	run := runOf(sixOf("a", 100), failure("a", "lost a write"), failure("a", "lost a write"))
	run.Trials[0].Flags = []string{"broker 2 expired"}

	wantText(t, render(t, Table, run),
		"a 6/8* 100ms 95.0-105ms",
		"Failed: failover on a at 10,000 partitions, trials 7 and 8: lost a write",
		"trial 1: broker 2 expired")
	for _, f := range []Format{Markdown, CSV, Benchstat, HTML} {
		got := render(t, f, run)
		wantText(t, got, "lost a write", "broker 2 expired")
		wantNoText(t, got, "120000", "120s")
	}
	wantText(t, render(t, SVG, run), ringMeaning)
}

func TestTheTableShowsWhatEachScenarioAdds(t *testing.T) {
	run := madeUpRun([]string{"crash", "zombie"}, madeUpTargets("zk", "raft", "kafka"), 1, 10_000)
	edited(run.Trials, func(t *bench.Trial) {
		t.Brokers = 1000
		t.StepDownMS = 4
	})
	wantText(t, render(t, Table, run),
		"1,000 brokers packed into 5 processes",
		"Leaderless partitions, at worst: zk 2,000 for up to",
		"left offline, at worst: zk 3, raft 3",
		"refused: zk 6",
		"Stepped down in: zk 4.00ms",
		"controller: zk 42 MiB, raft 42 MiB,",
		"store member: zk 159 MiB, raft in the controller",
		"-> -> ->",
		"on kafka, load, decide, commit and propagate cannot be told apart",
		"Killing a controller of raft also kills a member of its store",
		"Left out: message data")
}

func TestStepDownThatWasNotSeenIsNotTakenForZero(t *testing.T) {
	run := runOf(sixOf("raft", 10)[:3])
	run.Trials[0].StepDownMS = 3000

	wantText(t, render(t, Table, run), "Stepped down in: raft 3.00s (not in the time given in 2 of 3)")
	wantColumn(t, run, "step_down_ms", "3000", "", "")
	wantColumn(t, run, "store_peak_rss_bytes", "", "", "")
}

func TestASmallRatioKeepsTwoDigits(t *testing.T) {
	tests := map[float64]string{24.2 / 5740: "0.0042", 0.05: "0.050", 0.1: "0.10", 0.88: "0.88", 237: "237"}
	for ratio, want := range tests {
		if got := factor(ratio); got != want {
			t.Errorf("%v is shown as %s, want %s", ratio, got, want)
		}
	}
}

func TestTablesFitAHundredColumnsAtAnyMagnitude(t *testing.T) {
	wantFitsTerminal(t, render(t, Table, madeUpSweep(allScenarios()...)))

	wideName := strings.Repeat("名", 70)
	longError := strings.Repeat("x", 900)
	for _, name := range []string{"zk:classic", wideName} {
		for ms := 0.003; ms < 3e10; ms *= 3.17 {
			run := runOf(slices.Repeat(sixOf(name, ms), 20), failure(name, longError), sixOf("b", 0.3)[:2], sixOf("c", 999))
			wantFitsTerminal(t, render(t, Table, run))

			earlier := runOf(slices.Repeat(sixOf(name, 999), 20), sixOf("c", ms))
			wantFitsTerminal(t, renderComparison(t, Table, Compare(earlier, run)))
		}
	}
}

func wantFitsTerminal(t *testing.T, text string) {
	t.Helper()
	for l := range strings.Lines(text) {
		if width(l) > terminalWidth {
			t.Errorf("%d columns: %s", width(l), l)
		}
	}
}
