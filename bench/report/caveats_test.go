package report

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/bench"
)

func TestEveryTableSaysWhatItsRowsAre(t *testing.T) {
	const rows = "Kafka's real controller on KRaft (kafka), with stand-in brokers that keep no messages: " +
		"the times are the controller's share. Otherwise kctl's own controller, not Kafka's, " +
		"with a write per partition to ZooKeeper (zk:classic), a KRaft-style log on hashicorp/raft (raft) " +
		"and its metadata in backend mine:log (mine)."

	mine := madeUpTarget{name: "mine", backend: "mine", mode: "log", maxPartitions: 1000, fixedMS: 1, perPartitionMS: 1}
	targets := append(madeUpTargets("zk:classic", "raft", "kafka"), mine)
	scenarios := []string{"shutdown", "failover"}
	run := madeUpRun(scenarios, targets, 1, 1000)

	// The first screen says it once, below all its tables.
	withTables := renderProse(t, run)[1:]
	withTables = append(withTables,
		renderComparison(t, Table, Compare(run, run)),
		renderComparison(t, Markdown, Compare(run, run)))
	for _, got := range withTables {
		if strings.Count(flattened(got), "Rows: "+rows) < len(scenarios) {
			t.Errorf("a table does not say what its rows are:\n%.3000s", got)
		}
		wantText(t, got,
			"zk:classic is a model of Kafka's ZooKeeper controller. No ratio here is what a Kafka migration gains.")
	}

	wantText(t, render(t, Table, run),
		"Kafka's real controller runs in kafka, with stand-in brokers", "The other rows are kctl's own controller")
	wantText(t, render(t, Benchstat, run), rows)
	_, imageText := parseSVG(t, render(t, SVG, run))
	wantText(t, imageText, "stand-in")
}

func TestReportsSayWhoseLivenessTheyTime(t *testing.T) {
	run := describedRunOf(sixOfTarget("etcd:log", 10), sixOfTarget("postgres:log", 20))
	for _, got := range renderProse(t, run) {
		wantText(t, got,
			"Liveness is the store's own sessions or leases on etcd; kctl's renewed keys, not the store's, on postgres.",
			"The store of postgres has no election")
	}
}

func TestAStoreIsNotRankedWhereItLostItsPrimary(t *testing.T) {
	etcd := sixOfTarget("etcd:log", 30)
	raft := sixOfTarget("raft:log", 20)
	lucky := edited(sixOfTarget("postgres:log", 5), func(t *bench.Trial) { t.LostPrimary = true })

	got := render(t, verbose, describedRunOf(inScenario("zone", etcd, raft, lucky)))
	wantText(t, got, "raft:log recovers fastest",
		"Not ranked, for the loss of a primary that no election replaces: postgres:log.")
	wantNoText(t, got, "/postgres")

	got = render(t, verbose, describedRunOf(etcd, raft, sixOfTarget("postgres:log", 5)))
	wantText(t, got, "postgres:log recovers fastest")
}

func TestAWarningOfTheUsersStoreStandsBesideItsFigures(t *testing.T) {
	const warning = "These servers do not sync each write."
	run := etcdRun(100, func(_ *bench.Manifest, target *bench.Target) {
		target.External = true
		target.Caveats = []backend.Caveat{{Text: warning}, {Scenario: "stall", Text: "Of another scenario."}}
	})
	for _, got := range append(renderProse(t, run), render(t, Benchstat, run)) {
		wantText(t, got, warning)
		wantNoText(t, got, "Of another scenario.")
	}
}

func TestAnExternalStoreHasOnlyTheFiguresThatAreKnown(t *testing.T) {
	run := etcdRun(100, func(_ *bench.Manifest, target *bench.Target) {
		target.External = true
		target.Settings["api_version"] = "3.7.4"
	})
	wantText(t, render(t, verbose, run), "an external etcd of unknown size (etcd)", "store member: etcd not measured")
	wantText(t, render(t, CSV, run), "41943040,,,0,,0,0,0,,")

	page := render(t, HTML, run)
	wantText(t, page,
		"<td>40 MiB</td><td>not measured</td>",
		"<dt>store members</dt><dd>not known</dd>",
		"<dt>client version</dt>")
	wantNoText(t, page, "quorum")

	run.Manifest.Targets[0].StoreMembers = 1
	wantText(t, render(t, Table, run), "an external etcd of 1 member")
}
