package check

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/internal/input/config"
)

func TestEveryTargetRunsOneSeedBeforeAnyRunsTheNext(t *testing.T) {
	cfg, err := config.Load(config.Input{Drivers: []backend.Driver{raft.Driver(), etcd.Driver()}})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := NewPlan(t.Context(), cfg, func(warning string) { t.Error(warning) })
	if err != nil {
		t.Fatal(err)
	}

	var got []string
	for j := range plan.Jobs(7, 2) {
		got = append(got, fmt.Sprintf("%s, seed %d, %d brokers", j.Target, j.Seed, len(j.Shape.Brokers)))
		if j.Network().Seed != j.Seed {
			t.Errorf("the network of seed %d has the seed %d", j.Seed, j.Network().Seed)
		}
	}
	want := []string{
		"raft, seed 7, 4 brokers", "etcd, seed 7, 4 brokers",
		"raft, seed 8, 4 brokers", "etcd, seed 8, 4 brokers",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
