package topology

import (
	"math"
	"strings"
	"testing"
)

func TestScaleKeepsTheSkewUnderNamesThatDoNotCollide(t *testing.T) {
	long := strings.Repeat("n", 248)
	text := describeRow("a.b", 0, "2,1") + describeRow("a.b", 1, "2") + describeRow("a_b-x2", 0, "1")
	l, err := loadText(t, text+describeRow(long+"1", 0, "3")+describeRow(long+"2", 0, "2,3"))
	if err != nil {
		t.Fatal(err)
	}
	before := brief(l.Topology)
	scaled, err := l.Topology.Scale(12)
	if err != nil {
		t.Fatal(err)
	}
	wantCreatable(t, scaled)
	for i, got := range scaled.loads() {
		if one := l.Topology.loads()[i]; got.Replicas != 12*one.Replicas || got.Leaderships != 12*one.Leaderships {
			t.Errorf("%+v is not 12 times %+v", got, one)
		}
	}
	if got := brief(scaled); !strings.HasPrefix(got, "a.b=2:1,2 a.b-x10=2:1,2 ") || brief(l.Topology) != before {
		t.Errorf("got %.80s, or the original changed", got)
	}

	for n, want := range map[int]string{0: "at least 1", 2_000_001: "the most is 2000000", math.MaxInt: "more than the limit"} {
		_, err := l.Topology.Scale(n)
		wantInputError(t, err, want)
	}
}
