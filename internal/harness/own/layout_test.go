package own_test

import (
	"slices"
	"testing"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

func TestPackedBrokersAllAppearOnceAndTheVictimIsAlone(t *testing.T) {
	const processes, victim = 8, 17
	// So many brokers take the id that the first controller would have.
	cfg := config.Config{Brokers: 9001}
	nodes := own.Pack(own.Nodes(cfg.Generated(), own.Quorum{Size: 3}), processes, victim)

	var brokers, controllers []int32
	for _, n := range nodes {
		if n.Has(spec.RoleController) {
			controllers = append(controllers, n.ID)
			continue
		}
		brokers = append(brokers, n.ID)
		for _, guest := range n.Guests {
			brokers = append(brokers, guest.ID)
		}
		if n.ID == victim && len(n.Guests) > 0 {
			t.Error("the victim has guests")
		}
	}

	if len(nodes) != processes+3 || !slices.Equal(controllers, []int32{9002, 9003, 9004}) {
		t.Errorf("%d nodes, of which the controllers are %v", len(nodes), controllers)
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(brokers)))
	if len(brokers) != 9001 || len(distinct) != 9001 {
		t.Errorf("%d brokers, with %d different ids", len(brokers), len(distinct))
	}
}

func TestBrokersThatShareAProcessShareARack(t *testing.T) {
	const processes, victim = 4, 1
	cfg := config.Config{Brokers: 30, Racks: []string{"a", "a", "a", "a", "b", "c"}}
	nodes := own.Pack(own.Nodes(cfg.Generated(), own.Quorum{}), processes, victim)
	if len(nodes) != processes {
		t.Fatalf("got %+v", nodes)
	}
	for _, n := range nodes {
		for _, guest := range n.Guests {
			if guest.Rack != n.Rack {
				t.Errorf("broker %d of rack %s runs in a process of rack %s", guest.ID, guest.Rack, n.Rack)
			}
		}
	}
}
