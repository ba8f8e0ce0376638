package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/bench"
)

func TestTheGateNeverPassesInSilence(t *testing.T) {
	base := runOf(sixOf("a", 100))
	unfinished := runOf(sixOf("a", 100))
	unfinished.Manifest.Started = time.Unix(1, 0)

	// A test that wants neither sentence expects the gate to pass.
	tests := map[string]struct {
		before, after    *bench.Results
		slower, unjudged string
	}{
		"within the limit": {before: base, after: runOf(sixOf("a", 115))},
		"faster":           {before: base, after: runOf(sixOf("a", 10))},
		"noise":            {before: base, after: runOf(trialsOf("a", 10, 20, 90, 200, 300, 400))},
		"only detection":   {before: base, after: runOf(detectedAfter(9000, sixOf("a", 100)))},
		"a new target":     {before: base, after: runOf(sixOf("a", 100), sixOf("b", 900))},

		"slower": {
			before: base,
			after:  runOf(sixOf("a", 125)),
			slower: "recovery went from 100ms to 125ms (+25%, p=0.000)",
		},
		"slower from nothing": {before: runOf(sixOf("a", 0)), after: base, slower: "from 0 to 100ms"},

		"many trials on one cluster": {
			before:   base,
			after:    runOf(inRounds(1, sixOf("a", 900))),
			unjudged: "6 old and 1 new rounds are too few; use --trials 4 --rounds 4",
		},
		"two rounds that disagree": {
			before:   runOf(inRounds(2, trialsOf("a", 100, 101, 102, 150, 151, 152))),
			after:    runOf(inRounds(2, trialsOf("a", 160, 161, 162, 300, 301, 302))),
			unjudged: "2 old and 2 new rounds are too few",
		},
		"two rounds that agree": {
			before: runOf(inRounds(2, sixOf("a", 100))),
			after:  runOf(inRounds(2, sixOf("a", 300))),
			slower: "from 100ms to 300ms",
		},
		"two rounds within the limit": {
			before: runOf(inRounds(2, sixOf("a", 100))),
			after:  runOf(inRounds(2, sixOf("a", 110))),
		},
		"a drift that the trials of one cluster share": {
			before: runOf(inRounds(3, trialsOf("a", 80, 81, 82, 100, 101, 102, 130, 131, 132))),
			after:  runOf(inRounds(3, trialsOf("a", 105, 106, 107, 140, 141, 142, 170, 171, 172))),
		},
		"a new failure": {
			before:   base,
			after:    runOf(sixOf("a", 100), failure("a", "x")),
			unjudged: "1 trial failed in the new run",
		},
		"an old failure": {
			before:   runOf(sixOf("a", 100), failure("a", "x")),
			after:    base,
			unjudged: "failed in the old run",
		},
		"a new target that fails": {
			before:   base,
			after:    runOf(sixOf("a", 100), failure("b", "x")),
			unjudged: "on b at 10,000 partitions: 1 trial failed",
		},
		"a lost target": {
			before:   runOf(sixOf("a", 100), sixOf("b", 1)),
			after:    base,
			unjudged: "the new run lacks it",
		},
		"nothing in common": {before: base, after: runOf(sixOf("b", 100)), unjudged: "in common"},
		"no trials":         {before: runOf(), after: runOf(), unjudged: "in common"},
		"unfinished":        {before: base, after: unfinished, unjudged: "did not finish"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			slower, unjudged := Compare(test.before, test.after).Slower(0.2)
			wantSentence(t, slower, test.slower)
			wantSentence(t, unjudged, test.unjudged)
		})
	}
}

// wantSentence checks that some sentence has a text, or if that is empty, that there is no sentence.
func wantSentence(t *testing.T, sentences []string, want string) {
	t.Helper()
	if want == "" && len(sentences) > 0 {
		t.Errorf("got %q, want nothing", sentences)
	}
	wantText(t, strings.Join(sentences, "\n"), want)
}

func TestTheGateSeesOnlyItsOwnMetric(t *testing.T) {
	// Slower detection lengthens the total and the time without a leader, but not the recovery.
	crash := func(detectMS float64) *bench.Results {
		return runOf(edited(detectedAfter(detectMS, sixOf("raft", 10)), func(t *bench.Trial) {
			t.PartitionsLeaderless = 100
			t.LeaderlessMS = detectMS
		}))
	}
	wantSlower := map[Metric]int{Recovery: 0, Total: 1, Leaderless: 1}
	for metric, want := range wantSlower {
		slower, unjudged := compareBy(t, metric, crash(900), crash(2700)).Slower(0.2)
		if len(slower) != want || unjudged != nil {
			t.Errorf("by %s: slower %q, unjudged %q", metric, slower, unjudged)
		}
	}
}

func TestAGateThatCannotFailDoesNotPass(t *testing.T) {
	c := compareBy(t, Leaderless, runOf(sixOf("raft", 10)), runOf(sixOf("raft", 11)))
	_, unjudged := c.Slower(0.2)
	if len(unjudged) != 1 {
		t.Errorf("unjudged: %q", unjudged)
	}
	wantSentence(t, unjudged, "no trial left a partition without a leader")
}

// mixedComparison has five changes: faster, not significant, too few trials, only in old and only in new.
func mixedComparison() Comparison {
	before := runOf(sixOf("a", 100), sixOf("b", 100), sixOf("c", 100), sixOf("gone", 1))
	before.Manifest.Targets = []bench.Target{{Backend: "a", Settings: map[string]string{"in_flight": "10"}}}
	before.Manifest.Machine.FsyncMS = 1

	after := runOf(sixOf("a", 50), sixOf("b", 101), sixOf("c", 300)[:1], failure("added", "timed out"))
	after.Manifest.Targets = []bench.Target{{Backend: "a", Settings: map[string]string{"in_flight": "1"}}}
	after.Manifest.Machine.FsyncMS = 1.5

	return Compare(before, after)
}

func TestAComparisonShowsEachChangeWithItsSignificance(t *testing.T) {
	const warning = "the runs differ in a's in_flight (10 against 1): " +
		"another store, or one tuned otherwise, has another speed"
	c := mixedComparison()

	if got := c.Warnings(); len(got) != 1 || got[0] != warning {
		t.Errorf("warnings: %q", got)
	}
	wantText(t, renderComparison(t, Table, c),
		"a 100ms (96.1-104ms) 50.0ms (48.0-52.0ms) -50% -52% to -48% faster",
		"not significant",
		"- too few trials",
		"only in old",
		"added - failed - - only in new",
		"trial 1: timed out",
		warning)
	wantText(t, renderComparison(t, Markdown, c), "| -50% | -52% to -48% | faster |", "10 against 1")
	wantText(t, renderComparison(t, CSV, c), `,-0.5,0,faster,"`+warning)

	if err := c.Write(io.Discard, SVG); err == nil {
		t.Error("a comparison was written as an image")
	}
}

func TestJSONOfAComparisonHasNullForAFigureThatDoesNotExist(t *testing.T) {
	var got struct {
		Changes []struct {
			Partitions int
			Change, P  *float64
		}
	}
	if err := json.Unmarshal([]byte(renderComparison(t, JSON, mixedComparison())), &got); err != nil {
		t.Fatal(err)
	}
	if len(got.Changes) != 5 {
		t.Fatalf("the changes are %+v", got.Changes)
	}

	if faster := got.Changes[0]; faster.Partitions != 10_000 || *faster.Change != -0.5 {
		t.Errorf("the first change is %+v", faster)
	}
	if tooFew := got.Changes[2]; tooFew.P != nil {
		t.Errorf("one trial gives p = %v", *tooFew.P)
	}
	if onlyOld := got.Changes[3]; onlyOld.Change != nil {
		t.Errorf("a cell that the new run lacks has changed by %v", *onlyOld.Change)
	}
}

func TestCompareWarnsOnlyOfWhatMatters(t *testing.T) {
	// Each run on an external store has a seed and a scratch directory of its own.
	onExternalStore := func(recoveryMS float64, servers, directory string) *bench.Results {
		return etcdRun(recoveryMS, func(m *bench.Manifest, target *bench.Target) {
			m.Seed = int64(recoveryMS)
			target.External = true
			target.Settings = map[string]string{
				"prefix":  "/kctl/scratch/" + directory,
				"connect": servers + "/" + directory,
			}
		})
	}
	base := onExternalStore(100, "a:1", "x")
	base.Manifest.Machine.Load = 18.6
	base.Manifest.Machine.FsyncMS = 0.1

	alike := onExternalStore(101, "a:1", "y")
	alike.Manifest.Machine.Load = 17.4
	alike.Manifest.Machine.FsyncMS = 0.3
	if got := Compare(base, alike).Warnings(); len(got) > 0 {
		t.Errorf("warnings: %q", got)
	}

	unlike := onExternalStore(101, "b:1", "y")
	unlike.Manifest.Machine.Load = 1
	unlike.Manifest.Machine.FsyncMS = 5
	wantText(t, strings.Join(Compare(base, unlike).Warnings(), "\n"),
		"etcd's connect (a:1 against b:1): another store",
		"(0.10ms against 5.00ms): every commit waits",
		"(18.6 against 1.00): busy cores")
}

func TestTimersThatFollowFromTheFailureTimeoutGetNoWarningOfTheirOwn(t *testing.T) {
	c := Compare(etcdRun(100, failureTimeout(1000)), etcdRun(101, failureTimeout(3000)))
	if got := c.Warnings(); len(got) != 1 {
		t.Errorf("one cause gave the warnings %q", got)
	}
}

func TestAChangeThatIsSignificantAloneIsNotAmongManyCells(t *testing.T) {
	before := trialsOf("a", 90, 100, 110, 120)
	after := trialsOf("a", 115, 128, 140, 153)
	if slower, _ := Compare(runOf(before), runOf(after)).Slower(0.2); len(slower) != 1 {
		t.Errorf("alone: %q", slower)
	}

	var unchanged []bench.Trial
	for i := range 30 {
		unchanged = append(unchanged, trialsOf(fmt.Sprint("other-", i), 90, 100, 110, 120)...)
	}
	slower, unjudged := Compare(runOf(before, unchanged), runOf(after, unchanged)).Slower(0.2)
	if len(slower) > 0 || len(unjudged) > 0 {
		t.Errorf("among many: slower %q, unjudged %q", slower, unjudged)
	}
}
