package report

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

func crashes(partitionSeconds float64, trials []bench.Trial) []bench.Trial {
	return edited(inScenario("crash", trials), func(t *bench.Trial) { t.LeaderlessPartitionSeconds = partitionSeconds })
}

// rollingRestarts has brokers that take three times as long to rejoin as to leave.
func rollingRestarts(leavingMS float64, trials []bench.Trial) []bench.Trial {
	return edited(inScenario("rolling", trials), func(t *bench.Trial) {
		t.LeavingMS = leavingMS
		t.RejoiningMS = 3 * leavingMS
	})
}

func zooKeeperRun() *bench.Results {
	return runOf(
		sixOfTarget("kafka:zk", 3100),
		crashes(8000, sixOfTarget("kafka:zk", 2100)),
		rollingRestarts(400, sixOfTarget("kafka:zk", 9000)),
	)
}

func kraftRun() *bench.Results {
	return runOf(
		sixOfTarget("kafka:kraft", 100),
		crashes(2000, sixOfTarget("kafka:kraft", 600)),
		rollingRestarts(50, sixOfTarget("kafka:kraft", 900)),
	)
}

func TestAReportWithBothOfKafkasControllersOpensWithTheMigration(t *testing.T) {
	run := describedRunOf(zooKeeperRun().Trials, kraftRun().Trials, sixOfTarget("zk:classic", 2000))

	wantText(t, render(t, verbose, run),
		"failover: until brokers hear the new controller 4.00s (3.88-4.12s) 1.00s (990ms-1.01s) 3.00s (2.88s to 3.12s)",
		"crash: leaderless partition-seconds 8,000 (7,916-8,084) 2,000 (1,979-2,021) 6,000 (",
		"rolling: a broker's leaving 400ms (396-404ms) 50.0ms (49.5-50.5ms) 350ms (",
		"rolling: its rejoining 1.20s (",
		"rolling: its wait to be registered 380ms (",
		"kafka:zk/zk:classic 1.55x (")
	wantText(t, render(t, Markdown, run),
		"the controller's share on KRaft, against ZooKeeper, is 1.50s (1.44s to 1.56s) shorter in crash, "+
			"3.00s (2.88s to 3.12s) shorter in failover")

	for _, got := range renderProse(t, run) {
		wantText(t, got, "failure timeout of 1s", "Left out: all that real brokers do", "Not run: shutdown.")

		migrationTable := strings.Index(got, "From ZooKeeper to KRaft")
		firstOtherTable := strings.Index(got, "recovers fastest")
		if migrationTable < 0 || migrationTable > firstOtherTable {
			t.Errorf("another table comes first:\n%.2000s", got)
		}
	}
}

func TestWhatHoldsForEverySizeIsSaidOnce(t *testing.T) {
	atEach := func(partitions int) []bench.Trial {
		return atSize(partitions,
			sixOfTarget("kafka:zk", 1800), sixOfTarget("kafka:kraft", 100),
			sixOfTarget("zk:classic", 900), sixOfTarget("raft:log", 10))
	}
	got := flattened(render(t, Table, runOf(atEach(10_000), atEach(100_000))))
	for _, note := range []string{"This is not what a migration gains", "The rows differ in design"} {
		if count := strings.Count(got, note); count != 1 {
			t.Errorf("%q is there %d times:\n%s", note, count, got)
		}
	}
}

func TestAMigrationOnOneClusterClaimsNoInterval(t *testing.T) {
	trials := slices.Concat(sixOfTarget("kafka:zk", 1800), sixOfTarget("kafka:kraft", 100))
	got := render(t, Table, runOf(edited(trials, func(t *bench.Trial) { t.Round = 1 })))
	wantText(t, got, "What is saved can be told only from two rounds")
	wantNoText(t, got, "95%")
}

func TestAMigrationNeedsBothControllersUnderTheSameSettings(t *testing.T) {
	wantNoText(t, render(t, Table, zooKeeperRun()), "From ZooKeeper to KRaft")

	longerTimeout := runOf(edited(kraftRun().Trials, func(t *bench.Trial) { t.FailureTimeoutMS = 3000 }))
	wantNoText(t, render(t, Table, zooKeeperRun(), longerTimeout), "From ZooKeeper to KRaft")
}

func TestNoFormatGivesARatioBetweenKafkasControllers(t *testing.T) {
	run := runOf(
		atSize(10_000, sixOfTarget("kafka:zk", 1800), sixOfTarget("kafka:kraft", 100)),
		atSize(100_000, sixOfTarget("kafka:zk", 9000), sixOfTarget("kafka:kraft", 200)),
	)
	ratio := regexp.MustCompile(`[ >]\d[\d.]*x\b|times as long|times with detection`)

	for _, got := range renderProse(t, run) {
		if found := ratio.FindString(got); found != "" {
			t.Errorf("there is a ratio, %q, in:\n%.3000s", found, got)
		}
		wantText(t, got, "This is not what a migration gains")
	}
	wantText(t, render(t, Table, run), "kafka:zk takes 1.70s (1.63s to 1.77s) longer.")
	wantText(t, render(t, HTML, run),
		"where it is closest, at 10,000 partitions, kafka:zk takes 1.70s (1.63s to 1.77s) longer.")
}

func TestEveryFormatSaysWhatStandInsLeaveOutOfAFailover(t *testing.T) {
	run := runOf(sixOfTarget("kafka:zk", 1800))
	for _, format := range []Format{verbose, Markdown, HTML, Benchstat} {
		got := html.UnescapeString(render(t, format, run))
		wantText(t, got, "the times are the controller's share", "the controller is also a broker")
	}
}

func TestSavingIsClaimedOnlyOnEvidence(t *testing.T) {
	tests := map[string]struct {
		kraft        []bench.Trial
		row, finding string
	}{
		"a loss": {
			kraft:   sixOfTarget("kafka:kraft", 600),
			row:     "-500ms (-523ms to -477ms)",
			finding: "500ms (477ms to 523ms) longer in failover.",
		},
		"a tie": {
			kraft:   sixOfTarget("kafka:kraft", 99),
			row:     "1.00ms (-14.1ms to 15.9ms)",
			finding: "not significantly different in failover.",
		},
		"one trial": {
			kraft:   sixOfTarget("kafka:kraft", 20)[:1],
			row:     "919ms -",
			finding: "there are too few rounds to say what KRaft saves.",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			run := runOf(sixOfTarget("kafka:zk", 100), test.kraft)
			wantText(t, render(t, Table, run), test.row)
			wantText(t, render(t, Markdown, run), test.finding)
		})
	}
}
