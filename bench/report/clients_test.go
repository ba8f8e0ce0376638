package report

import (
	"testing"

	"github.com/kctl/kctl/bench"
)

func TestClientsTopicsAndLanesAreShownAsText(t *testing.T) {
	run := runOf(edited(sixOf("raft", 10), func(t *bench.Trial) {
		t.Scenario = "<mine>"
		t.Client = &bench.Client{WriteOutageMS: 915, IntervalMS: 20}
		t.Load = &bench.Load{Writes: 100, Failed: 1, P50MS: 2, P90MS: 3, P99MS: 4, MaxMS: 5}
		t.PartitionsUnderMinISR = 7
		t.WorstTopics = []bench.TopicHit{{Topic: "orders", Leaderless: 3, UnderMinISR: 7}}
		t.Timeline = []bench.Span{
			{Lane: "old controller", What: "<kill>", ToMS: 910},
			{Lane: "store", What: "detect", ToMS: 900},
			{Lane: "controller", What: "load", FromMS: 900, ToMS: 910},
		}
	}))
	run.Manifest.Scenarios = []bench.Definition{{Name: "<mine>", Text: "steps: <script>"}}

	wantText(t, render(t, Table, run),
		"Clients' write outage: raft 915ms",
		"raft 2.00ms/3.00ms/4.00ms/5.00ms",
		"raft 6 of 600",
		"under min.insync.replicas, at worst: raft 7",
		"orders (3 leaderless, 7 under the minimum)")
	wantText(t, render(t, CSV, run), ",7,915,0,0,100,1,2,3,4,5")

	page := render(t, HTML, run)
	wantText(t, page, "new controller", "the recovery, magnified", "steps: &lt;script&gt;")
	wantNoText(t, page, "<kill>", "<mine>")
}
