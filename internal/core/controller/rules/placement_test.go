package rules_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
)

// drawBrokers returns brokers whose ids are their indexes. The first is active.
func drawBrokers(t *rapid.T) []metadata.Broker {
	brokers := []metadata.Broker{{ID: 0, Rack: "a"}}
	for i := range rapid.Int32Range(0, 11).Draw(t, "more brokers") {
		state := rapid.SampledFrom([]string{"active", "active", "fenced", "draining"}).Draw(t, "state")
		brokers = append(brokers, metadata.Broker{
			ID:       i + 1,
			Rack:     rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "rack"),
			Fenced:   state == "fenced",
			Draining: state == "draining",
		})
	}
	return brokers
}

func countRacks(brokers []metadata.Broker) int {
	racks := map[string]bool{}
	for _, b := range brokers {
		racks[b.Rack] = true
	}
	return len(racks)
}

func TestPlacementSpreadsOverRacksAndPrefersUnfencedBrokers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := drawBrokers(t)
		usable := slices.DeleteFunc(slices.Clone(brokers), func(b metadata.Broker) bool { return b.Draining })
		replicas := rapid.IntRange(1, len(usable)).Draw(t, "replicas")

		placer := rules.NewPlacer(brokers)
		if placer.Check(replicas) != nil || placer.Check(len(usable)+1).GetCode() != api.InvalidReplicationFactor {
			t.Fatalf("%d brokers are usable, but the placer thinks otherwise", len(usable))
		}

		topic := metadata.TopicID(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "id"))
		for _, list := range placer.Place(topic, 0, 30, replicas) {
			var placed []metadata.Broker
			for place, id := range list {
				checkReplica(t, list, place, brokers)
				placed = append(placed, brokers[id])
			}
			if len(list) != replicas || countRacks(placed) != min(replicas, countRacks(usable)) {
				t.Fatalf("%v covers %d of %d racks", list, countRacks(placed), countRacks(usable))
			}
		}
	})
}

func checkReplica(t *rapid.T, list []int32, place int, brokers []metadata.Broker) {
	b := brokers[list[place]]
	repeated := slices.Contains(list[:place], b.ID)
	fencedLeader := place == 0 && b.Fenced
	if b.Draining || repeated || fencedLeader {
		t.Fatalf("%v has %+v in place %d", list, b, place)
	}

	if !b.Fenced {
		return
	}
	for _, other := range brokers {
		if other.Active() && other.Rack == b.Rack && !slices.Contains(list, other.ID) {
			t.Fatalf("%v has the fenced broker %d rather than %d", list, b.ID, other.ID)
		}
	}
}

func TestPlacementOnEqualRacksIsEvenAndRepeatable(t *testing.T) {
	for racks := 1; racks <= 4; racks++ {
		for brokersEach := 1; brokersEach <= 4; brokersEach++ {
			checkEvenPlacement(t, racks, brokersEach)
		}
	}
}

func checkEvenPlacement(t *testing.T, racks, brokersEach int) {
	const partitionsPerBroker = 1000
	var brokers []metadata.Broker
	for id := range racks * brokersEach {
		brokers = append(brokers, metadata.Broker{ID: int32(id), Rack: fmt.Sprint(id % racks)})
	}
	replicas := min(3, len(brokers))
	placer := rules.NewPlacer(brokers)

	// Which broker of a rack leads is even only on average, so the topic's id is fixed.
	placeAll := func() []int32 {
		var all []int32
		for _, list := range placer.Place(metadata.TopicID{1}, 0, int32(partitionsPerBroker*len(brokers)), replicas) {
			all = append(all, list...)
		}
		return all
	}
	all := placeAll()
	if !slices.Equal(all, placeAll()) {
		t.Fatal("the same topic was placed in two ways")
	}

	leads := map[int32]int{}
	holds := map[int32]int{}
	for list := range slices.Chunk(all, replicas) {
		leads[list[0]]++
		for _, id := range list {
			holds[id]++
		}
	}
	for _, b := range brokers {
		if leads[b.ID] < partitionsPerBroker*8/10 || holds[b.ID] < partitionsPerBroker*replicas*9/10 {
			t.Fatalf("on %d racks the brokers lead %v and hold %v", racks, leads, holds)
		}
	}
}
