package metadata_test

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

func checkLeaderCounts(t *rapid.T, when string, img *metadata.Image) {
	scanned := map[metadata.BrokerID]int{}
	for topic := range img.Topics() {
		for _, p := range topic.Partitions() {
			scanned[p.Leader()]++
		}
	}
	if counted := maps.Collect(img.Leaders()); !maps.Equal(counted, scanned) {
		t.Fatalf("%s the leaders are counted as %v, but a scan finds %v", when, counted, scanned)
	}
}

func TestLeaderCountsEqualARecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t)
		state := metadata.NewState(0)

		for i, chunk := range s.chunks {
			if err := state.Apply(position(i+1), chunk); err != nil {
				t.Fatal(err)
			}
			checkLeaderCounts(t, "after a chunk", imageOf(state))
		}

		if err := state.Restore(backend.Position{}, source(s.img.Snapshot())); err != nil {
			t.Fatal(err)
		}
		checkLeaderCounts(t, "after a snapshot", imageOf(state))

		if err := state.Rebuild(backend.Position{}, entries(s.keys)); err != nil {
			t.Fatal(err)
		}
		checkLeaderCounts(t, "after a load of keys", imageOf(state))
	})
}
