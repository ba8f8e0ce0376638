package bench

import (
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/harness/scenario"
)

func TestSlowScenarioLosesTrialsAndTheNextGetsItsOwnAllowance(t *testing.T) {
	slow, fast := scenario.BuiltIn()[0], scenario.BuiltIn()[1]
	a := agenda{pending: []scenario.Scenario{slow, slow, slow, slow, fast, fast}, allowance: 10}
	cuts := []int{a.advance(6), a.advance(6), a.advance(6), a.advance(6)}
	if !slices.Equal(cuts, []int{0, 2, 0, 0}) || len(a.pending) != 0 {
		t.Errorf("cut %v, and left %d", cuts, len(a.pending))
	}
}

func TestWarningTellsDisturbedTrialsFromDisturbancesBetweenThem(t *testing.T) {
	for want, c := range map[string]struct {
		flag      string
		elections int
	}{
		"disturbed 1 of the trials": {"unplanned election of controller 2", 1},
		"only between trials":       {"a controller began a snapshot during the trial", 1},
		"":                          {"a controller began a snapshot during the trial", 0},
	} {
		var got string
		r := runner{
			plan:    &plan{out: t.TempDir(), cells: []cell{{about: &Target{Unplanned: &Unplanned{Elections: c.elections}}}}},
			opts:    Options{Warn: func(warning string) { got += warning }},
			results: &Results{Trials: []Trial{{Verified: true, Flags: []string{c.flag}}}},
		}
		if err := r.finish(); err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("warned %q, %v; want %q", got, err, want)
		}
	}
}
