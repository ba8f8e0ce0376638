package report

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/perf/benchfmt"

	"github.com/kctl/kctl/bench"
)

func TestAWinnerIsNamedOnlyOnEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		run   *bench.Results
		wants []string
	}{
		"a clear lead": {runOf(sixOf("a", 100), sixOf("b", 20), sixOf("c", 40)), []string{
			"b recovers fastest, in 20.0ms; c takes 2.00 times as long, or 1.02 times with detection.",
			"a 6 100ms 95.0-105ms 75.0ms 0 0 25.0ms 900ms 1.00s 5.00x", "920ms fastest",
		}},
		"overlapping times": {runOf(sixOf("a", 101), sixOf("b", 100), sixOf("c", 400)), []string{
			"no winner can be named among a and b: the lead of the lowest median is not significant.", "~1.01x", "~1.00x", " 4.00x",
		}},
		"five trials": {runOf(sixOf("a", 1000)[:5], sixOf("b", 1)[:5]), []string{
			"no winner can be named: that takes 6", "recovery range", "950ms-1.03s", "1000x?",
		}},
		"a thin runner-up": {runOf(sixOf("a", 1000)[:5], sixOf("b", 1)), []string{"no winner can be named: that takes 6"}},
		"a failing leader": {runOf(sixOf("a", 100), sixOf("b", 20), failure("b", "lost a write")), []string{
			"no winner can be named: b has the lowest median, but some of its trials failed",
		}},
		"one target":   {runOf(sixOf("a", 100)), []string{"a recovers in 100ms; no other target has figures"}},
		"only failure": {runOf(failure("a", "")), []string{"every trial failed", "a 0/1 failed", "trial 1: not verified"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := render(t, Table, c.run)
			wantText(t, got, c.wants...)
			if name != "a clear lead" && strings.Contains(got+render(t, HTML, c.run), "fastest") {
				t.Errorf("a winner is named:\n%s", got)
			}
		})
	}
}

func TestTheIntervalNarrowsWithMoreTrials(t *testing.T) {
	// Of 10 values, the 2nd and the 9th enclose the median with 97.9% confidence.
	run := runOf(trialsOf("a", 1, 20, 30, 40, 50, 60, 70, 80, 90, 900))
	wantText(t, render(t, Table, run), "a 10 55.0ms 20.0-90.0ms")
}

func TestFailedTrialsAreListedButInNoFigure(t *testing.T) {
	run := runOf(sixOf("a", 100), failure("a", "lost a write"), failure("a", "lost a write"))
	run.Trials[0].Flags = []string{"broker 2 expired"}
	wantText(t, render(t, Table, run), "a 6/8* 100ms 95.0-105ms",
		"Failed: failover on a at 10,000 partitions, trials 7 and 8: lost a write", "trial 1: broker 2 expired")
	for _, f := range []Format{Markdown, CSV, Benchstat, HTML} {
		got := render(t, f, run)
		wantText(t, got, "lost a write", "broker 2 expired")
		if strings.Contains(got, "120000") || strings.Contains(got, "120s") {
			t.Errorf("%s shows a failed trial's time", f)
		}
	}
	wantText(t, render(t, SVG, run), troubledKey)
}

func TestTheTableShowsWhatEachScenarioAdds(t *testing.T) {
	targets := madeUpTargets()
	run := madeUpRun([]string{"crash", "zombie"}, []madeUpTarget{targets[1], targets[3], targets[6]}, 1, 10_000)
	for i := range run.Trials {
		run.Trials[i].Brokers, run.Trials[i].StepDownMS = 1000, 4
	}
	wantText(t, render(t, Table, run), "1,000 brokers packed into 5 processes", "Leaderless partitions, at worst: zk 2,000 for up to",
		"left offline, at worst: zk 3, raft 3", "refused: zk 6", "Stepped down in: zk 4.00ms",
		"controller: zk 42 MiB, raft 42 MiB,", "store member: zk 159 MiB, raft in the controller",
		"-> -> ->", "on kafka, load, decide, commit and propagate cannot be told apart",
		"Killing a controller of raft also kills a member of its store", "Left out: message data")
}

func wantFits(t *testing.T, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if width(line) > terminalWidth {
			t.Errorf("%d columns: %s", width(line), line)
		}
	}
}

func TestTablesFitAHundredColumnsAtAnyMagnitude(t *testing.T) {
	wantFits(t, render(t, Table, madeUpSweep(allScenarios()...)))
	for _, name := range []string{"zk:classic", strings.Repeat("名", 70)} {
		for ms := 0.003; ms < 3e10; ms *= 3.17 {
			run := runOf(slices.Repeat(sixOf(name, ms), 20), failure(name, strings.Repeat("x", 900)), sixOf("b", 0.3)[:2], sixOf("c", 999))
			wantFits(t, render(t, Table, run))
			wantFits(t, renderComparison(t, Table, Compare(runOf(slices.Repeat(sixOf(name, 999), 20), sixOf("c", ms)), run)))
		}
	}
}

func TestFindingsFollowTheSizes(t *testing.T) {
	at := func(size int, trials ...[]bench.Trial) []bench.Trial {
		all := slices.Concat(trials...)
		for i := range all {
			all[i].Partitions, all[i].Topics = size, size/100
		}
		return all
	}
	run := runOf(
		at(1000, sixOf("a", 10), sixOf("b", 10)), at(10_000, sixOf("a", 40), sixOf("b", 20)),
		at(100_000, sixOf("a", 400), sixOf("b", 50)), at(1_000_000, sixOf("b", 90)))
	wantText(t, render(t, HTML, run),
		"<h1>b recovers fastest in 2 of 3 comparisons. In 1, no winner can be named.</h1>",
		"At 1,000 partitions</b>, no winner can be named among a and b:",
		"At 2 sizes from 10,000 to 100,000 partitions</b>, b recovers fastest; the next takes 2.00 to 8.00 times as long, or 1.02 to 1.37 times with detection.",
		"At 1,000,000 partitions</b>, b recovers in 90.0ms; no other", "the longest phase is load on a (75%) and b (75%)")
	wantText(t, render(t, SVG, run), ">partitions</text>", ">100k</text>", ">100ms</text>")

	// The same count of partitions in other topics is another cell, and no point on that line.
	other := at(100_000, sixOf("a", 7000))
	for i := range other {
		other[i].Topics = 100_000
	}
	run.Trials = append(run.Trials, other...)
	wantText(t, render(t, SVG, run), "100 partitions a topic", "100,000 partitions in 100,000 topics", ">7.00s</text>")
}

// elementsOf checks that an image is well formed, and returns its elements' names and its text.
func elementsOf(t *testing.T, svg string) (names []string, text string) {
	t.Helper()
	for dec := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			slices.Sort(names)
			return names, text
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			names = appendNew(names, token.Name.Local)
		case xml.CharData:
			text += strings.TrimSpace(string(token))
		}
	}
}

func TestEveryFormatRendersEveryKindOfRun(t *testing.T) {
	saved, err := bench.Read(filepath.Join("testdata", "minimal.json"))
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, render(t, Table, saved), "failover: 10,000 partitions, 5 brokers", "zk:batched 1 330ms - 300ms 0 2.00ms 28.0ms 900ms 1.23s")
	zeros := runOf(sixOf("a", 0), sixOf("b", 5), sixOf("a", 0))
	zeros.Trials[0].Partitions = 5
	for name, run := range map[string]*bench.Results{
		"minimal": saved, "no trials": runOf(), "zeros": zeros, "failures": runOf(failure("a", "x")), "sweep": madeUpSweep("failover"),
	} {
		for _, f := range Formats() {
			got := render(t, f, run)
			if bad := regexp.MustCompile(`NaN|\bInf|%!|ZgotmplZ|\b(src|href)="[^#]`).FindString(got); got == "" || bad != "" {
				t.Errorf("%s as %s: %d bytes, with %q", name, f, len(got), bad)
			}
			if f == SVG {
				_, text := elementsOf(t, got)
				wantText(t, text, "Left out")
			}
		}
	}
	if Write(io.Discard, "pdf", saved) == nil || Write(io.Discard, Table) == nil {
		t.Error("an unknown format, or no run, was accepted")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "=1<b>|*x*\x1b[2J\n[a](b);@c"
	run := runOf(sixOf(text, 10), failure(text, text), sixOf(text, 20))
	for i := range run.Trials {
		run.Trials[i].Scenario, run.Trials[i].Flags = text, []string{text}
	}
	run.Trials[0].Partitions = 7
	run.Manifest = bench.Manifest{
		Version: text, Command: text, Warnings: []string{text}, Machine: bench.Machine{CPU: text},
		Targets: []bench.Target{{Backend: text, Name: text, Embedded: true, Settings: map[string]string{text: text}}},
	}
	comparison := Compare(runOf(sixOf(text, 10)), run)

	if page := render(t, HTML, run); strings.Contains(page, "1<b>") || !strings.Contains(page, "1&lt;b&gt;") {
		t.Error("the page has a user's markup")
	}
	if names, got := elementsOf(t, render(t, SVG, run)); !slices.Equal(names, []string{"g", "path", "svg", "text"}) || !strings.Contains(got, "=1<b>|*x*") {
		t.Errorf("the image has elements %q and text %q", names, got)
	}
	prose, _, _ := strings.Cut(render(t, Markdown, run), "To repeat the run")
	for _, doc := range []string{prose, renderComparison(t, Markdown, comparison)} {
		if strings.Count(doc, "=1") != strings.Count(doc, `=1\<b\>\|\*x\*`+"\ufffd"+`\[2J \[a\](b);\@c`) || !strings.Contains(doc, "=1") {
			t.Errorf("unescaped Markdown:\n%s", doc)
		}
	}
	for _, doc := range []string{render(t, CSV, run), renderComparison(t, CSV, comparison)} {
		rows, err := csv.NewReader(strings.NewReader(doc)).ReadAll()
		if err != nil || len(rows) < 2 {
			t.Fatal(rows, err)
		}
		for _, field := range slices.Concat(rows...) {
			if strings.HasPrefix(field, "=") || strings.Contains(field, ";@") {
				t.Errorf("a spreadsheet would run %q", field)
			}
		}
	}
	if strings.Contains(render(t, Table, run)+render(t, Benchstat, run)+renderComparison(t, Table, comparison), "\x1b") {
		t.Error("a terminal would obey a user's escape code")
	}
}

func TestBenchstatReadsEveryVerifiedTrial(t *testing.T) {
	run := runOf(trialsOf("my store-2", 100, 200), failure("my store-2", "BenchmarkX 1 1 ns/op"))
	run.Manifest.Machine.OS = "linux"
	var got []float64
	r := benchfmt.NewReader(strings.NewReader(render(t, Benchstat, run)), "out")
	for r.Scan() {
		result, ok := r.Result().(*benchfmt.Result)
		if !ok {
			t.Fatal(r.Result())
		}
		wantText(t, result.Name.String()+" "+result.GetConfig("goos"), "/scenario=failover/target=my_store-2/partitions=10000/", "linux")
		for _, unit := range []string{"sec/op", "load-sec/op", "detect-sec/op"} {
			v, _ := result.Value(unit)
			got = append(got, float64(float32(v*1000)))
		}
	}
	if diff := cmp.Diff([]float64{100, 75, 900, 200, 150, 900}, got); diff != "" || r.Err() != nil {
		t.Error(diff, r.Err())
	}
}

func TestJSONOfOneRunIsItsResultsFile(t *testing.T) {
	run, path := madeUpSweep("failover"), filepath.Join(t.TempDir(), "results.json")
	if err := run.Save(path); err != nil {
		t.Fatal(err)
	}
	if saved, err := os.ReadFile(path); err != nil || string(saved) != render(t, JSON, run) {
		t.Errorf("they differ (%v)", err)
	}
}

func TestAnUnfinishedRunSaysSo(t *testing.T) {
	run := madeUpRun([]string{"shutdown"}, madeUpTargets()[:1], 1, 1000)
	if got := render(t, Table, run); strings.Contains(got, "Warning") {
		t.Errorf("a finished run warns:\n%s", got)
	}
	run.Manifest.Complete = false
	wantText(t, render(t, Table, run), "Warning: the run did not finish")
	wantText(t, render(t, Table, runOf(sixOf("a", 1)), run), "did not finish")
}
