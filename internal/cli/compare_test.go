package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

// saveRun saves six failovers that took a little more than so many milliseconds, and returns the file's path.
func saveRun(t *testing.T, ms float64) string {
	t.Helper()
	run := bench.Results{Format: bench.Format, Manifest: bench.Manifest{Complete: true}}
	for i := range 6 {
		took := ms + float64(i)
		run.Trials = append(run.Trials, bench.Trial{
			Scenario:   "failover",
			Backend:    "raft",
			Mode:       "log",
			Partitions: 10,
			Brokers:    3,
			Round:      i + 1,
			Verified:   true,
			TotalMS:    took,
			Phases:     bench.Phases{Load: took},
		})
	}
	path := filepath.Join(t.TempDir(), "results.json")
	if err := run.Save(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCompareGatesOnASlowerRun(t *testing.T) {
	before := saveRun(t, 100)
	after := saveRun(t, 150)
	codesByLimit := map[string]int{
		"20%":  exitThreshold,
		"60%":  0,
		"0.2":  exitUsage,
		"NaN%": exitUsage,
	}
	for limit, want := range codesByLimit {
		var out strings.Builder
		code := newApp(&out).run(t.Context(), []string{"compare", before, after, "--fail-if-slower", limit})
		if code != want {
			t.Errorf("%s: exit code %d, want %d:\n%s", limit, code, want, &out)
		}
	}
}
