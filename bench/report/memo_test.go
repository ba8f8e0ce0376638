package report

import (
	"html"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

// wholeTrials has six of a scenario at 2,000 partitions. Leaders move at its total, and the gap is a little longer.
func wholeTrials(mode, scenario string, ms float64) []bench.Trial {
	trials := detectedAfter(0, atSize(2000, inScenario(scenario, sixOfTarget("kafka:"+mode, ms))))
	return edited(trials, func(t *bench.Trial) {
		t.OwnTimers = true
		t.FailureTimeoutMS = wholeTarget(mode).FailureTimeoutMS
		t.Marks = &bench.Marks{LeadersMoved: t.TotalMS}
		t.Producer = &bench.Producer{
			LongestGapMS:      t.TotalMS + 100,
			IntervalMS:        100,
			Sent:              500,
			Acknowledged:      500,
			DeliveryTimeoutMS: 120_000,
		}
	})
}

func wholeTarget(mode string) bench.Target {
	t := bench.Target{Backend: "kafka", Mode: mode, Name: "kafka:" + mode, Partitions: 2000, OwnTimers: true}
	if mode == "zk-full" {
		t.FailureTimeoutMS = 18_000
		t.ControllerTimeoutMS = 18_000
		t.Settings = map[string]string{"version": "3.9.2", "num.replica.fetchers": "4"}
		return t
	}
	t.Embedded = true
	t.FailureTimeoutMS = 9000
	t.ControllerTimeoutMS = 2000
	t.Settings = map[string]string{"version": "4.4.0"}
	return t
}

func wholeRun() *bench.Results {
	run := runOf(
		wholeTrials("zk-full", "crash", 20_000), wholeTrials("full", "crash", 9000),
		wholeTrials("zk-full", "shutdown", 500), wholeTrials("full", "shutdown", 500),
	)
	run.Manifest.Rounds = 6
	run.Manifest.Targets = []bench.Target{wholeTarget("zk-full"), wholeTarget("full")}
	return run
}

func migrationRun() *bench.Results {
	run := wholeRun()
	run.Trials = slices.Concat(run.Trials, sixOfTarget("kafka:zk", 3100), sixOfTarget("kafka:kraft", 100))
	run.Manifest.FailureTimeoutMS = 1000
	run.Manifest.Migration = &bench.Migration{
		Partitions: 10_000, Brokers: 5, WholePartitions: 2000, WholeBrokers: 5, LimitedBy: "cores",
	}
	return run
}

func renderMemo(t *testing.T, f Format, run *bench.Results) string {
	t.Helper()
	var text strings.Builder
	if err := WriteMemo(&text, f, run); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// renderMemos returns the memo in each format, without that format's escapes.
func renderMemos(t *testing.T, run *bench.Results) []string {
	t.Helper()
	return []string{
		renderMemo(t, Table, run),
		strings.ReplaceAll(renderMemo(t, Markdown, run), `\`, ""),
		html.UnescapeString(renderMemo(t, HTML, run)),
	}
}

func TestTheSidesAreComparedThoughTheirTimersDifferAndTheTableSaysHow(t *testing.T) {
	wantText(t, render(t, Table, wholeRun()),
		"crash: leaders moved 20.0s (19.2-20.8s) 9.00s (8.65-9.36s) 11.0s (",
		"crash: producers' gap 20.1s (",
		"Kafka's release 3.9.2 4.4.0 a broker's timeout 18s 9s the controller's timeout 18s 2s",
		"Timeouts: kafka:zk-full 18s, kafka:full 9s (2s for the controller)")

	for _, got := range renderProse(t, wholeRun()) {
		wantText(t, got,
			"the producers' longest gap on KRaft, against ZooKeeper, is not significantly different in shutdown and 11.0s (",
			"at Kafka's stock timers",
			"Of 12,000 acknowledged messages, none was lost, doubled or reordered.",
			"No send would have passed a delivery timeout of 2m0s.")
		wantNoText(t, got, "stand-in", "Left out: message data", "shutdown: exited")
	}
}

func TestStockTimersBesideOtherTimeoutsHaveTablesOfTheirOwn(t *testing.T) {
	atNine := edited(wholeTrials("full", "crash", 7000), func(t *bench.Trial) { t.OwnTimers = false })
	run := runOf(wholeRun().Trials, atNine)
	run.Manifest.FailureTimeoutsMS = []float64{9000}

	got := render(t, Table, run)
	wantText(t, got, "crash (stock timers):", "crash (failure timeout 9s):")
	wantNoText(t, got, "From a failure timeout of")
}

func TestALostMessageIsCountedThoughItsTrialHasFailed(t *testing.T) {
	run := migrationRun()
	lossy := &run.Trials[0]
	lossy.Verified = false
	lossy.Error = "verification failed: 7 were acknowledged and lost"
	lossy.Producer.Lost = 7
	lossy.Producer.TimedOut = 2

	for _, got := range slices.Concat(renderProse(t, run), renderMemos(t, run)) {
		wantText(t, got, "7 were lost, 0 doubled and 0 reordered. 2 sends would have passed", lossy.Error)
		wantNoText(t, got, "none was lost")
	}
	onlyLossy := runOf(run.Trials[:1])
	wantColumn(t, onlyLossy, "producer_lost", "7")
	wantColumn(t, onlyLossy, "leaders_moved_ms", "")
}

func TestWithoutProducersNothingIsSaidOfThem(t *testing.T) {
	run := wholeRun()
	edited(run.Trials, func(t *bench.Trial) { t.Producer = nil })
	for _, got := range renderProse(t, run) {
		wantText(t, got, "shorter in crash (leaders moved)")
		wantNoText(t, strings.ToLower(got), "producers", "acknowledged")
	}
}

func TestAMemoSaysOfEachFigureWhatItWasMeasuredOn(t *testing.T) {
	for _, got := range renderMemos(t, migrationRun()) {
		wantText(t, got,
			"Whole clusters: 2,000 partitions",
			"scaled down from 10,000 partitions on 5 brokers, and no figure is extrapolated",
			"The controller's share at full size: 10,000 partitions",
			"3.10s (", "3.00s (",
			"Larger whole clusters, which were limited by cores",
			"--topology FILE", "--properties FILE", "--network zones", "--kraft-on-3.9")
		wantNoText(t, got, "More rounds")
	}
}

func TestAMemoAsksOnlyForWhatItsRunLacked(t *testing.T) {
	run := migrationRun()
	run.Trials = inRounds(1, run.Trials)
	run.Manifest.Rounds = 1
	run.Manifest.Topology = "mine.txt"
	run.Trials[0].Flags = []string{"a controller began a snapshot during the trial"}
	run.Manifest.Migration.Partitions = 2000
	run.Manifest.Properties = []bench.Properties{{
		File:    "zk.properties",
		Sides:   []string{"ZooKeeper"},
		Taken:   map[string]string{"num.replica.fetchers": "4"},
		Ignored: []string{"listeners", "log.dirs"},
	}}

	wantText(t, renderMemo(t, Table, run), "num.replica.fetchers 4 not set")
	for _, got := range renderMemos(t, run) {
		wantText(t, got,
			"too few rounds to say what KRaft saves",
			"at Kafka's defaults with zk.properties on ZooKeeper and Kafka's stock timers on KRaft",
			"Taken from zk.properties for ZooKeeper: num.replica.fetchers=4. Ignored: listeners, log.dirs.",
			"That is the topology's full size.", "More rounds than 1",
			"crash on kafka:zk-full at 2,000 partitions was flagged in 1 trial, yet counted")
		wantNoText(t, got, "--topology FILE", "--properties FILE", "Larger whole clusters", "shorter")
	}
}

func TestAMemoOfARunThatStoppedEarlyClaimsNothing(t *testing.T) {
	run := migrationRun()
	run.Trials = run.Trials[:1]
	for _, got := range renderMemos(t, run) {
		wantText(t, got, "no figures to compare")
	}
}

func TestUsersTextStaysTextInAMemo(t *testing.T) {
	const markup = "<script>[a](b)\x1b[31m"
	run := migrationRun()
	run.Manifest.Command = markup
	run.Manifest.Migration.LimitedBy = markup
	run.Manifest.Properties = []bench.Properties{{
		File: markup, Sides: []string{"KRaft"}, Taken: map[string]string{markup: markup}, Ignored: []string{markup},
	}}

	wantNoText(t, renderMemo(t, HTML, run), "<script>")
	wantNoText(t, renderMemo(t, Table, run), "\x1b")
	prose, _, _ := strings.Cut(renderMemo(t, Markdown, run), "To repeat the run:")
	wantNoText(t, prose, "<script>", "[a]")
}
