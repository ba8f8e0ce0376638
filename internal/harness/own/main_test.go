package own_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
)

func drivers() []backend.Driver {
	return []backend.Driver{zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver()}
}

func TestMain(m *testing.M) { kctltest.Main(m, drivers()...) }

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestPackedBrokersAllAppearOnceAndTheVictimIsAlone(t *testing.T) {
	nodes := own.Pack(own.Nodes((&config.Config{Brokers: 9001}).Generated(), 3, false), 8, 17)
	var brokers, controllers []int32
	for _, n := range nodes {
		if n.Has(spec.RoleController) {
			controllers = append(controllers, n.ID)
			continue
		}
		if brokers = append(brokers, n.ID); n.ID == 17 && len(n.Guests) > 0 {
			t.Error("the victim has guests")
		}
		for _, guest := range n.Guests {
			brokers = append(brokers, guest.ID)
		}
	}
	slices.Sort(brokers)
	if len(nodes) != 8+3 || len(slices.Compact(brokers)) != 9001 || !slices.Equal(controllers, []int32{9002, 9003, 9004}) {
		t.Errorf("%d nodes, %d brokers, controllers %v", len(nodes), len(brokers), controllers)
	}
}

func TestBrokersThatShareAProcessShareARack(t *testing.T) {
	brokers := (&config.Config{Brokers: 30, Racks: []string{"a", "a", "a", "a", "b", "c"}}).Generated()
	nodes := own.Pack(own.Nodes(brokers, 0, false), 4, 1)
	for _, n := range nodes {
		for _, guest := range n.Guests {
			if len(nodes) != 4 || guest.Rack != n.Rack {
				t.Fatalf("got %+v", nodes)
			}
		}
	}
}
