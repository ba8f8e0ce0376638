package report

import (
	"strings"
	"testing"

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
