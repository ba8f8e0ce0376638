package logline

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mark(kind Kind, numbers ...int32) Mark { return Mark{Kind: kind, Numbers: numbers} }

func TestALineSaysWhatHappenedToWhom(t *testing.T) {
	lines := map[string][]Mark{
		"[Controller id=1] Currently active brokers in the cluster: HashSet(1, 3, 4)": {mark(Loaded, 1, 3, 4)},
		"[Controller id=1] Currently active brokers in the cluster: Set()":            {mark(Loaded)},
		"[Controller id=1] Currently shutting brokers in the cluster: HashSet()":      nil,
		"[Controller id=1] Resigned": {mark(Resigned)},

		"Newly added brokers: 4, deleted brokers: 2,3, bounced brokers: , all live brokers: 1,4": {
			mark(Fencing, 2, 3), mark(Unfencing, 4),
		},
		"Newly added brokers: , deleted brokers: , bounced brokers: 2, all live brokers: 1,2": {
			mark(Fencing, 2), mark(Unfencing, 2),
		},

		"Completed transition to ResignedState(localId=9002, epoch=3, voters=[9001]) from Leader(epoch=3)": {
			mark(Resigned, 3),
		},
		"Attempting durable transition to Leader(localVoterNode=VoterNode(id=9001), epoch=4)": nil,
		"Completed transition to Leader(localId=9001, epoch=4) from CandidateState(epoch=3)":  {mark(Elected, 4)},
		"Fencing broker 12 at epoch 10 because its session has timed out.":                    {mark(Fencing, 12)},
	}
	for line, want := range lines {
		if diff := cmp.Diff(want, Parse(line)); diff != "" {
			t.Errorf("%s: %s", line, diff)
		}
	}
}
