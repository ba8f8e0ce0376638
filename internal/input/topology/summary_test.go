package topology

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTheBusiestBrokerIsTheFirstReplicaOfTheMost(t *testing.T) {
	clearLead := describeRow("a", 0, "7,1") +
		describeRow("a", 1, "7,1") +
		describeRow("b", 0, "1,7") +
		describeRow("b", 1, "2,1")
	if got := mustLoadText(t, clearLead).Topology.Busiest(); got != 7 {
		t.Errorf("got %d, want 7, which leads two partitions", got)
	}

	tie := describeRow("a", 0, "7,0") + describeRow("a", 1, "3,0")
	if got := mustLoadText(t, tie).Topology.Busiest(); got != 3 {
		t.Errorf("got %d, want 3, the lower of the two that lead one partition", got)
	}

	if got := new(Topology).Busiest(); got != -1 {
		t.Errorf("got %d, want -1 for no brokers", got)
	}
}

func smallSummary(t *testing.T) Summary {
	t.Helper()
	return mustLoadText(t, textOf(
		" broker 0 at a:1 (rack: east) (controller)",
		" broker 4 at b:1",
		` topic "a" with 2 partitions:`,
		"  partition 0, leader 0, replicas: 4,0, isrs: 0",
		"  partition 1, leader -1, replicas: 4, isrs: 4",
	)).Summary()
}

func TestTheSummaryKeepsItsJSONNames(t *testing.T) {
	const want = `{"format":"kcat","topics":1,"partitions":2,"brokers":[0,4],"leaderless":1,"under_replicated":1,` +
		`"racks":{"east":[0]},"replication_factors":{"1":1,"2":1},"per_broker":[` +
		`{"id":0,"rack":"east","replicas":1,"leaderships":0,"sole_replicas":0},` +
		`{"id":4,"replicas":2,"leaderships":2,"sole_replicas":1}],` +
		`"busiest_broker":4,"warnings":[]}`

	got, err := json.Marshal(smallSummary(t))
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestTheSummaryShowsTheSameAsText(t *testing.T) {
	const want = `Format:              kcat
Topics:              1
Partitions:          2
Brokers:             2 in 1 rack
Replication factor:  1 (1 partition), 2 (1 partition)
Health when listed:  1 leaderless, 1 under-replicated
Busiest broker:      4

BROKER  RACK  REPLICAS  LEADERSHIPS  SOLE REPLICAS
0       east  1         0            0
4       -     2         2            1
`
	var got strings.Builder
	if err := smallSummary(t).WriteText(&got); err != nil {
		t.Fatal(err)
	}
	if got.String() != want {
		t.Errorf("got:\n%s", &got)
	}
}
