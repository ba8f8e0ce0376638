package metadata_test

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

func checkLeaderCounts(t *rapid.T, when string, img *metadata.Image) {
	recount := map[metadata.BrokerID]int{}
	for topic := range img.Topics() {
		for _, p := range topic.Partitions() {
			recount[p.Leader()]++
		}
	}
	if counted := maps.Collect(img.Leaders()); !maps.Equal(counted, recount) {
		t.Fatalf("%s the leaders are counted as %v, but a scan finds %v", when, counted, recount)
	}
}

func TestLeaderCountsEqualARecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		state := metadata.NewState(0)

		for i, chunk := range h.chunks {
			if err := state.Apply(position(i+1), chunk); err != nil {
				t.Fatal(err)
			}
			checkLeaderCounts(t, "after a chunk", imageOf(state))
		}

		if err := state.Restore(backend.Position{}, source(h.img.Snapshot())); err != nil {
			t.Fatal(err)
		}
		checkLeaderCounts(t, "after a snapshot", imageOf(state))

		if err := state.Rebuild(backend.Position{}, entries(h.keys, nil)); err != nil {
			t.Fatal(err)
		}
		checkLeaderCounts(t, "after a load of keys", imageOf(state))
	})
}
