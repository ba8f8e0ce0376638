package report

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kctl/kctl/bench"
)

// failureTimeout also sets the timers that a backend derives from the timeout.
func failureTimeout(ms float64) manifestEdit {
	return func(m *bench.Manifest, target *bench.Target) {
		m.FailureTimeoutMS = ms
		target.FailureTimeoutMS = ms
		target.Settings["lease_ttl"] = exactDuration(ms)
	}
}

func TestTrialsWhoseSettingsDifferAreDifferentCells(t *testing.T) {
	editsByLabel := map[string]manifestEdit{
		"failure timeout 3s":     failureTimeout(3000),
		"failure timeout 1.001s": failureTimeout(1001),

		"controllers 5":     func(m *bench.Manifest, _ *bench.Target) { m.Quorum = 5 },
		"topology mine.txt": func(m *bench.Manifest, _ *bench.Target) { m.Topology = "mine.txt" },
		"cores 64":          func(m *bench.Manifest, _ *bench.Target) { m.Machine.Cores = 64 },
		"kctl version 2":    func(m *bench.Manifest, _ *bench.Target) { m.Version = "2" },
		"bench.victim 2":    func(m *bench.Manifest, _ *bench.Target) { m.Command = "KCTL_BENCH_VICTIM=2 kctl bench" },
		"bench.victim 3": func(m *bench.Manifest, _ *bench.Target) {
			m.Settings = map[string]string{"bench.victim": "3"}
		},

		"etcd's in_flight 1":    func(_ *bench.Manifest, target *bench.Target) { target.Settings["in_flight"] = "1" },
		"etcd's store external": func(_ *bench.Manifest, target *bench.Target) { target.External = true },
		"etcd's effective failure timeout 2s": func(_ *bench.Manifest, target *bench.Target) {
			target.FailureTimeoutMS = 2000
		},
	}
	for label, edit := range editsByLabel {
		t.Run(label, func(t *testing.T) {
			got := render(t, verbose, etcdRun(100), etcdRun(300, edit))
			wantText(t, got, "etcd 6 100ms", "etcd 6 300ms", "failover ("+label+"): 10,000", "runs 1 and 2 are not pooled")
			wantNoText(t, got, "etcd 12", "fastest")
		})
	}
}

func TestRunsOfAScenarioFileThatWasEditedAreNotPooled(t *testing.T) {
	first := runOf(inScenario("mine", sixOf("raft", 10)))
	first.Manifest.Scenarios = []bench.Definition{{Name: "mine", Text: "steps: some"}}
	second := runOf(inScenario("mine", sixOf("raft", 12)))
	second.Manifest.Scenarios = []bench.Definition{{Name: "mine", Text: "steps: other"}}

	wantText(t, render(t, verbose, first, second), "are not pooled", "the file has changed")
}

func TestNoWinnerIsNamedAcrossUnlikeRuns(t *testing.T) {
	a := runOf(sixOf("a", 100))
	b := runOf(sixOf("b", 10))
	wantText(t, render(t, verbose, a, b), "b recovers fastest")

	b.Manifest.Quorum = 1
	wantNoText(t, render(t, verbose, a, b), "fastest", "10.0x")
	wantNoText(t, render(t, HTML, a, b), "fastest", "10.0x")
}

// mergeAndReadBack saves runs as one results file, and reads that file.
func mergeAndReadBack(t *testing.T, runs ...*bench.Results) *bench.Results {
	t.Helper()
	path := filepath.Join(t.TempDir(), "merged.json")
	if err := os.WriteFile(path, []byte(render(t, JSON, runs...)), 0o644); err != nil {
		t.Fatal(err)
	}
	merged, err := bench.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return merged
}

func TestEveryFormatTellsUnlikeRunsApartAlsoAfterSaving(t *testing.T) {
	short := etcdRun(100, failureTimeout(1000))
	long := etcdRun(300, failureTimeout(3000))
	merged := mergeAndReadBack(t, short, long)

	if m := merged.Manifest; m.FailureTimeoutMS != 0 || m.Machine.Cores != 2 {
		t.Errorf("the merged manifest is not what the runs share: %+v", m)
	}
	if last := merged.Trials[11]; last.FailureTimeoutMS != 3000 || last.Run != 2 {
		t.Errorf("the last trial does not say which run it is from: %+v", last)
	}

	labels := map[Format]string{
		Table:     "failover (failure timeout 3s):",
		Markdown:  "### failover (failure timeout 3s):",
		CSV:       ",3000,failure timeout 3s",
		Benchstat: "/settings=failure_timeout_3s/",
		SVG:       ">failure timeout 3s</text>",
		HTML:      "<h2>failover (failure timeout 3s)</h2>",
	}
	for f, label := range labels {
		got := render(t, f, short, long)
		wantText(t, got, label)
		if render(t, f, merged) != got {
			t.Errorf("%s of the merged file is not that of its runs", f)
		}
	}
	wantText(t, render(t, verbose, merged, long), "etcd 6 300ms", "trials of run 2 were given again")
}

func TestOfAMergedFileOnlyTheLikeRunIsCompared(t *testing.T) {
	merged := mergeAndReadBack(t, etcdRun(100, failureTimeout(1000)), etcdRun(300, failureTimeout(3000)))

	got := renderComparison(t, Table, Compare(merged, etcdRun(600, failureTimeout(3000))))
	wantText(t, got, "only in old", "+100%")
	wantNoText(t, got, "+500%", "Warning: the runs differ")
}

func TestRunsThatAreAlikeArePooled(t *testing.T) {
	first := etcdRun(100)
	second := etcdRun(101, func(m *bench.Manifest, _ *bench.Target) {
		m.Seed = 9
		m.Trials = 9
		m.Rounds = 9
	})
	got := render(t, verbose, first, second)
	wantText(t, got, "failover: 10,000", "etcd 12")
	wantNoText(t, got, "Warning")

	second.Manifest.Machine.Load = 8
	got = render(t, verbose, first, second, first)
	wantText(t, got, "etcd 12", "counted once", "load at the start (0.20 against 8.00)")

	if len(first.Trials) != 6 || first.Trials[0].FailureTimeoutMS != 0 {
		t.Errorf("pooling changed a run's trials: %+v", first.Trials)
	}
	if len(first.Manifest.Targets) != 1 || first.Manifest.Warnings != nil {
		t.Errorf("pooling changed a run's manifest: %+v", first.Manifest)
	}
}

func TestATrialCountsOnceBesideACopyOfItsRunThatWasCutShort(t *testing.T) {
	finished := etcdRun(100)
	cutShort := etcdRun(100)
	cutShort.Manifest.Complete = false
	cutShort.Trials = cutShort.Trials[:4]

	// The copy was made before its last trial was run again.
	cutShort.Trials[3].Flags = []string{"unplanned expiry of broker 2"}
	finished.Trials[3].Replaces = &cutShort.Trials[3]
	finished.Trials[3].Replaces.FailureTimeoutMS = 1000

	for _, runs := range [][]*bench.Results{
		{finished, cutShort}, {cutShort, finished}, {mergeAndReadBack(t, cutShort, etcdRun(7, failureTimeout(5))), finished},
	} {
		got := render(t, verbose, runs...)
		wantText(t, got, "etcd 6 100ms", "are counted once")
		wantNoText(t, got, "did not finish")
	}
	wantSentence(t, Compare(cutShort, finished).Warnings(), "some of the very same trials")
}

func TestTwoResumedCopiesOfARunShareOnlyTheirFirstTrials(t *testing.T) {
	first := etcdRun(100)
	second := etcdRun(200)
	copy(second.Trials, first.Trials[:2])
	if merged := mergeAndReadBack(t, first, second); len(merged.Trials) != 10 {
		t.Errorf("there are %d trials", len(merged.Trials))
	}
}
