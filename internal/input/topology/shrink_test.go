package topology_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kctl/kctl/internal/input/topology"
)

// roundRobin has brokers from 1 in the racks in turn, and topics that all begin on the first broker.
func roundRobin(brokers, racks, replicas int, sizes ...int) *topology.Topology {
	t := &topology.Topology{}
	for i := range brokers {
		t.Brokers = append(t.Brokers, topology.Broker{ID: int32(i + 1), Rack: fmt.Sprint("rack-", i%racks)})
	}
	for i, size := range sizes {
		topic := topology.Topic{Name: fmt.Sprintf("topic-%04d", i), MinISR: 2}
		for partition := range size {
			var list []int32
			for replica := range replicas {
				list = append(list, int32((partition+replica)%brokers+1))
			}
			topic.Assignment.Append(list...)
		}
		t.Topics = append(t.Topics, topic)
	}
	return t
}

func TestAShrunkTopologyKeepsEachTopicsShare(t *testing.T) {
	shrunk := roundRobin(24, 1, 3, 5000, 1000, 3, 3997).Shrink(4, 1000)
	sizes := map[string]int{}
	for _, topic := range shrunk.Topics {
		sizes[topic.Name] = topic.Assignment.Len()
	}
	if diff := cmp.Diff(map[string]int{"topic-0000": 500, "topic-0001": 100, "topic-0003": 400}, sizes); diff != "" {
		t.Error(diff)
	}
}

func TestAShrunkTopologyKeepsItsRacksAndItsEvenLeaders(t *testing.T) {
	shrunk := roundRobin(24, 3, 3, slices.Repeat([]int{12}, 2500)...).Shrink(6, 2400)

	led := map[int32]int{}
	for _, topic := range shrunk.Topics {
		for index, replicas := range topic.Assignment.All() {
			led[replicas[0]]++
			racks := map[string]bool{}
			for _, id := range replicas {
				racks[shrunk.Brokers[id-1].Rack] = true
			}
			if len(racks) != 3 {
				t.Fatalf("%s/%d is on %v, in the racks %v", topic.Name, index, replicas, racks)
			}
		}
	}
	if diff := cmp.Diff(map[int32]int{1: 400, 2: 400, 3: 400, 4: 400, 5: 400, 6: 400}, led); diff != "" {
		t.Error(diff)
	}
}

func TestShrinkingToTheSameSizeChangesNothing(t *testing.T) {
	full := roundRobin(7, 3, 2, 5, 1, 30)
	if diff := cmp.Diff(full, full.Shrink(7, 36)); diff != "" {
		t.Error(diff)
	}
}

func TestAnyShrunkTopologyCanBeCreated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := rapid.IntRange(1, 12).Draw(t, "brokers")
		replicas := rapid.IntRange(1, brokers).Draw(t, "replicas")
		sizes := rapid.SliceOfN(rapid.IntRange(1, 40), 1, 8).Draw(t, "sizes")
		full := roundRobin(brokers, rapid.IntRange(1, brokers).Draw(t, "racks"), replicas, sizes...)
		kept := rapid.IntRange(replicas, brokers).Draw(t, "kept")
		partitions := rapid.IntRange(1, full.Partitions()).Draw(t, "partitions")

		shrunk := full.Shrink(kept, partitions)
		if len(shrunk.Brokers) != kept || shrunk.Partitions() != partitions {
			t.Fatalf("got %d partitions on %v", shrunk.Partitions(), shrunk.Brokers)
		}
		for _, topic := range shrunk.Topics {
			for _, list := range topic.Assignment.All() {
				hosts := slices.DeleteFunc(slices.Clone(shrunk.Brokers), func(b topology.Broker) bool {
					return !slices.Contains(list, b.ID)
				})
				if len(list) != replicas || len(hosts) != replicas {
					t.Fatalf("a partition is on %v of %v", list, shrunk.Brokers)
				}
			}
		}
	})
}
