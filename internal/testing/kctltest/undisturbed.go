package kctltest

import (
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// Undisturbed repeats a trial until one has no unplanned election or expiry, which a stall of a busy machine can
// cause and which changes what the trial counts. If every attempt has one, the machine is not to blame, and the test
// ends. play returns the flags of an attempt, which is numbered from 0.
func Undisturbed(t *testing.T, play func(attempt int) (flags []string)) {
	t.Helper()
	const attempts = 4
	for attempt := range attempts {
		flags := play(attempt)
		if !slices.ContainsFunc(flags, measure.IsUnplanned) {
			return
		}
		t.Logf("attempt %d was disturbed: %.300s", attempt+1, strings.Join(flags, "; "))
	}
	t.Fatalf("each of %d attempts had an unplanned election or expiry", attempts)
}

// UndisturbedTrial is [Undisturbed] for a scenario on a test cluster. A trial that fails ends the test.
func UndisturbedTrial(t *testing.T, cluster *harness.TestCluster, sc scenario.Scenario) *record.Record {
	t.Helper()
	var r *record.Record
	Undisturbed(t, func(int) []string {
		var err error
		r, err = cluster.Trial(t.Context(), sc, 0)
		if err != nil {
			t.Fatal(err)
		}
		return measure.Flags(r)
	})
	return r
}
