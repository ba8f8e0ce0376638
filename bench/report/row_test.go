package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

func TestTheIntervalNarrowsWithMoreRoundsAndNotWithMoreTrials(t *testing.T) {
	wantText(t, render(t, Table, runOf(trialsOf("a", 80, 100, 125))), "a 100ms 57.4-174ms")
	wantText(t, render(t, Table, runOf(trialsOf("a", 80, 100, 125, 80, 100, 125))), "a 100ms 81.1-123ms")
	wantText(t, render(t, Table, runOf(inRounds(3, trialsOf("a", 80, 80, 100, 100, 125, 125)))), "a 100ms 57.4-174ms")
}

func TestTheFileOfAnOlderReleaseGetsTheIntervalOfItsTwoClusters(t *testing.T) {
	// These are zk's failovers in a default run on a busy machine. As six trials they had the interval 100-967ms.
	run := runOf(inRounds(2, trialsOf("zk", 100, 108, 116, 508, 700, 967)), inRounds(2, sixOf("raft", 10)))
	got := render(t, Table, run)
	wantText(t, got, "zk 312ms too wide", "Rounds disagree twofold or more on zk.", "no winner can be named")
	wantText(t, render(t, verbose, run), "Rounds disagree: zk from 108ms to 700ms")
}

func TestFailedTrialsAreListedButInNoFigure(t *testing.T) {
	run := runOf(sixOf("a", 100), failure("a", "lost a write"), failure("a", "lost a write"))
	run.Trials[0].Flags = []string{"broker 2 expired"}

	wantText(t, render(t, verbose, run),
		"a 6/8* 100ms 96.1-104ms",
		"Where n is a fraction", "Marked *",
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
	wantText(t, render(t, verbose, run),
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

	wantText(t, render(t, verbose, run), "Stepped down in: raft 3.00s (not in the time given in 2 of 3)")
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
	wantFitsTerminal(t, render(t, verbose, madeUpSweep(allScenarios()...)))
	wantFitsTerminal(t, render(t, Table, zooKeeperRun(), kraftRun()))

	wideName := strings.Repeat("名", 70)
	longError := strings.Repeat("x", 900)
	for _, name := range []string{"zk:classic", wideName} {
		for ms := 0.003; ms < 3e10; ms *= 3.17 {
			run := runOf(slices.Repeat(sixOf(name, ms), 20), failure(name, longError), sixOf("b", 0.3)[:2], sixOf("c", 999))
			wantFitsTerminal(t, render(t, Table, run))
			wantFitsTerminal(t, render(t, verbose, run))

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

func TestTrialsThatNameNoRoundStandAloneWithAWarning(t *testing.T) {
	run := runOf(edited(trialsOf("a", 80, 100, 125), func(t *bench.Trial) { t.Round = 0 }))
	wantText(t, render(t, Table, run), "a 100ms 57.4-174ms", `Warning: trials that have no "round"`)
}
