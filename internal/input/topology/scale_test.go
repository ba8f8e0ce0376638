package topology

import (
	"math"
	"strings"
	"testing"
)

// awkwardlyNamedTopology has five partitions. The name of a.b's first copy is taken,
// and two names are so long that their copies are shortened to the same.
func awkwardlyNamedTopology(t *testing.T) *Topology {
	t.Helper()
	long := strings.Repeat("n", 248)
	text := describeRow("a.b", 0, "2,1") +
		describeRow("a.b", 1, "2") +
		describeRow("a_b-x2", 0, "1") +
		describeRow(long+"1", 0, "3") +
		describeRow(long+"2", 0, "2,3")
	return mustLoadText(t, text).Topology
}

func TestScaleKeepsTheSkewUnderNamesThatDoNotCollide(t *testing.T) {
	const scale = 12
	original := awkwardlyNamedTopology(t)
	before := assignmentText(original)

	scaled, err := original.Scale(scale)
	if err != nil {
		t.Fatal(err)
	}
	wantCreatable(t, scaled)

	originalLoads := original.loads()
	for i, got := range scaled.loads() {
		load := originalLoads[i]
		if got.Replicas != scale*load.Replicas || got.Leaderships != scale*load.Leaderships {
			t.Errorf("%+v is not %d times %+v", got, scale, load)
		}
	}
	if got := assignmentText(scaled); !strings.HasPrefix(got, "a.b=2:1,2 a.b-x10=2:1,2 ") {
		t.Errorf("the scaled topology starts with %.80s", got)
	}
	if assignmentText(original) != before {
		t.Error("the original has changed")
	}
}

func TestAScaleOutsideTheLimitsIsRefused(t *testing.T) {
	errorsByScale := map[int]string{
		0:           "at least 1",
		2_000_001:   "the most is 2000000",
		math.MaxInt: "more than the limit",
	}
	for scale, want := range errorsByScale {
		_, err := awkwardlyNamedTopology(t).Scale(scale)
		wantInputError(t, err, want)
	}
}
