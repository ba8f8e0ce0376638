package bench

// This file brings the results of earlier releases up to date. Their targets carry no description of the backend.

import (
	"cmp"
	"strings"

	"github.com/kctl/kctl/backend"
)

func (r *Results) describeEarlierTargets() {
	for _, m := range append([]Manifest{r.Manifest}, r.Runs...) {
		for i := range m.Targets {
			if t := &m.Targets[i]; t.Title == "" && t.Caveats == nil {
				t.describeEarlierBackend()
				t.addEarlierCaveats()
			}
		}
	}
}

// describeEarlierBackend knows the four backends that those releases had.
func (t *Target) describeEarlierBackend() {
	switch t.Backend {
	case "zk":
		t.Title = "ZooKeeper"
		t.Liveness = backend.StoreLiveness
		if t.Mode == "classic" {
			t.ModelOf = backend.KafkaOnZooKeeper
		}
	case "etcd":
		t.Title = "etcd"
		t.Liveness = backend.StoreLiveness
	case "raft":
		t.Title = "hashicorp/raft"
		t.Liveness = backend.VoterLiveness
		t.ModelOf = backend.KafkaOnKRaft
	case "kraft":
		t.Title = "kctl's voters of KRaft's protocol"
		t.Liveness = backend.VoterLiveness
		t.ModelOf = backend.KafkaOnKRaft
	}
}

// addEarlierCaveats adds those that follow from the settings which the run has recorded.
func (t *Target) addEarlierCaveats() {
	if strings.HasPrefix(t.Settings["compaction"], "after each burst") {
		text := "This etcd compacts only between bursts of writes, as no stock one does."
		t.Caveats = append(t.Caveats, backend.Caveat{Text: text})
	}
	if ticks := cmp.Or(t.Settings["syncLimit"], t.Settings["ensemble.syncLimit"]); ticks != "" {
		text := "A killed ZooKeeper leader resets its connections, so its followers elect at once. " +
			"For one that goes silent, as it can in zone, they wait out syncLimit (" + ticks + " ticks)."
		t.Caveats = append(t.Caveats, backend.Caveat{Scenario: "store-failover", Text: text})
	}
}
