package own

import (
	"slices"
	"testing"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/host/emulated"
)

func TestProblemsNameCausesFirstAndEachKindOnce(t *testing.T) {
	type replies = map[int32]*api.StatusReply
	unreached := []*api.Problem{{Kind: "unreached", Text: "cannot reach a controller"}}

	tests := map[string]struct {
		harm         func(*Status, replies)
		storeProblem string
		want         []string
	}{
		"all is well": {
			harm: func(*Status, replies) {},
		},
		"a disk stalls": {
			harm: func(s *Status, r replies) {
				s.Network = &NetworkStatus{Faults: emulated.Faults{Stalled: []string{"store-1"}}}
				r[9001].Problems = []*api.Problem{{Kind: "hung", Text: "waits for a commit"}}
			},
			want: []string{"the disk of store-1 is stalled", "the controller waits for a commit"},
		},
		"the store is down": {
			harm: func(s *Status, r replies) {
				s.Store[0].State = "stopped"
				s.Controller = nil
				r[1].Problems = unreached
				r[2].Problems = unreached
			},
			storeProblem: "the store has no quorum",
			want: []string{
				"store-1 is stopped",
				"the store has no quorum",
				"no controller is active",
				"node 1 cannot reach a controller (and likewise 2)",
			},
		},
		"nodes have given up": {
			harm: func(s *Status, _ replies) {
				s.Nodes[0] = NodeStatus{ID: 1, State: "stopped", Error: "the disk is full"}
				s.Nodes[1] = NodeStatus{ID: 2, State: "stopped", Error: "the disk is full"}
			},
			want: []string{"node 1 has exited: the disk is full (and likewise 2)"},
		},
		"no broker serves": {
			harm: func(s *Status, r replies) {
				delete(r, 1)
				s.Nodes[1].Broker = "fenced"
				s.Metadata.Offline = 4
			},
			want: []string{
				"node 1 runs, but does not answer",
				"broker 2 runs, but is fenced",
				"there is no leader for 4 of 10 partitions",
			},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			status := Status{
				Controller: &admin.Controller{ID: 9001},
				Nodes: []NodeStatus{
					{ID: 1, State: "running"},
					{ID: 2, State: "running"},
					{ID: 9001, State: "running"},
				},
				Store:    []StoreStatus{{Name: "store-1", State: "running"}},
				Metadata: &Counts{Partitions: 10},
			}
			answers := replies{1: {}, 2: {}, 9001: {}}
			test.harm(&status, answers)

			if got := problemsOf(status, answers, test.storeProblem); !slices.Equal(got, test.want) {
				t.Errorf("the problems are %q, want %q", got, test.want)
			}
		})
	}
}
