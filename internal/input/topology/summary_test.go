package topology

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTheBusiestBrokerIsTheFirstReplicaOfTheMost(t *testing.T) {
	for text, want := range map[string]int32{
		describeRow("a", 0, "7,1") + describeRow("a", 1, "7,1") + describeRow("b", 0, "1,7") + describeRow("b", 1, "2,1"): 7,
		describeRow("a", 0, "7,0") + describeRow("a", 1, "3,0"):                                                           3,
	} {
		if l, err := loadText(t, text); err != nil || l.Topology.Busiest() != want {
			t.Errorf("got %+v, %v; want %d", l, err, want)
		}
	}
	if got := new(Topology).Busiest(); got != -1 {
		t.Errorf("no brokers: got %d", got)
	}
}

func TestTheSummaryKeepsItsJSONNamesAndShowsTheSameAsText(t *testing.T) {
	l, err := loadText(t, ` broker 0 at a:1 (rack: east) (controller)
 broker 4 at b:1
 topic "a" with 2 partitions:
  partition 0, leader 0, replicas: 4,0, isrs: 0
  partition 1, leader -1, replicas: 4, isrs: 4
`)
	if err != nil {
		t.Fatal(err)
	}
	const wantJSON = `{"format":"kcat","topics":1,"partitions":2,"brokers":[0,4],"leaderless":1,"under_replicated":1,` +
		`"racks":{"east":[0]},"replication_factors":{"1":1,"2":1},"per_broker":[` +
		`{"id":0,"rack":"east","replicas":1,"leaderships":0,"sole_replicas":0},{"id":4,"replicas":2,"leaderships":2,"sole_replicas":1}],` +
		`"busiest_broker":4,"warnings":[]}`
	if got, err := json.Marshal(l.Summary()); err != nil || string(got) != wantJSON {
		t.Errorf("got %s, %v", got, err)
	}
	const wantText = `Format:              kcat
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
	if err := l.Summary().WriteText(&got); err != nil || got.String() != wantText {
		t.Errorf("got %v\n%s", err, &got)
	}
}
