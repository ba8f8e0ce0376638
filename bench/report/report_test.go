package report

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/perf/benchfmt"

	"github.com/kctl/kctl/bench"
)

// minimalRun has one trial with few fields, and an empty manifest.
func minimalRun(t *testing.T) *bench.Results {
	t.Helper()
	run, err := bench.Read(filepath.Join("testdata", "minimal.json"))
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestAFileWithFewFieldsHasItsRow(t *testing.T) {
	wantText(t, render(t, verbose, minimalRun(t)),
		"failover: 10,000 partitions, 5 brokers",
		"zk:batched 1 330ms one trial - 1.23s one trial -",
		"zk:batched 900ms 300ms 0 2.00ms 28.0ms")
}

func TestEveryFormatRendersEveryKindOfRun(t *testing.T) {
	zeros := runOf(sixOf("a", 0), sixOf("b", 5), sixOf("a", 0))
	zeros.Trials[0].Partitions = 5
	runs := map[string]*bench.Results{
		"minimal":   minimalRun(t),
		"no trials": runOf(),
		"zeros":     zeros,
		"failures":  runOf(failure("a", "x")),
		"sweep":     madeUpSweep("failover"),
	}
	// This finds a division by zero, a mistake in a format or a template, and a link to outside the page.
	defect := regexp.MustCompile(`NaN|\bInf|%!|ZgotmplZ|\b(src|href)="[^#]`)

	for name, run := range runs {
		for _, f := range append(Formats(), verbose) {
			got := render(t, f, run)
			if got == "" {
				t.Errorf("%s as %s is empty", name, f)
			}
			if found := defect.FindString(got); found != "" {
				t.Errorf("%s as %s has %q", name, f, found)
			}
			if f == SVG {
				_, text := parseSVG(t, got)
				wantText(t, text, "Left out")
			}
		}
	}
}

func TestWriteNeedsAKnownFormatAndARun(t *testing.T) {
	if err := Write(io.Discard, "pdf", minimalRun(t)); err == nil {
		t.Error("an unknown format was accepted")
	}
	if err := Write(io.Discard, Table); err == nil {
		t.Error("a report of no run was written")
	}
}

func TestBenchstatReadsEveryVerifiedTrial(t *testing.T) {
	run := runOf(trialsOf("my store-2", 100, 200), failure("my store-2", "BenchmarkX 1 1 ns/op"))
	run.Manifest.Machine.OS = "linux"

	var gotMS []float32
	reader := benchfmt.NewReader(strings.NewReader(render(t, Benchstat, run)), "out")
	for reader.Scan() {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			t.Fatal(reader.Result())
		}
		wantText(t, result.Name.String(), "/scenario=failover/target=my_store-2/partitions=10000/")
		wantText(t, result.GetConfig("goos"), "linux")
		for _, unit := range []string{"sec/op", "load-sec/op", "detect-sec/op"} {
			seconds, _ := result.Value(unit)
			gotMS = append(gotMS, float32(seconds*1000))
		}
	}
	if err := reader.Err(); err != nil {
		t.Error(err)
	}
	if diff := cmp.Diff([]float32{100, 75, 900, 200, 150, 900}, gotMS); diff != "" {
		t.Error(diff)
	}
}

func TestJSONOfOneRunIsItsResultsFile(t *testing.T) {
	run := madeUpSweep("failover")
	path := filepath.Join(t.TempDir(), "results.json")
	if err := run.Save(path); err != nil {
		t.Fatal(err)
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(saved) != render(t, JSON, run) {
		t.Error("the saved file and the report differ")
	}
}

func TestAnUnfinishedRunSaysSo(t *testing.T) {
	run := madeUpRun([]string{"shutdown"}, madeUpTargets("zk:classic"), 1, 1000)
	wantNoText(t, render(t, verbose, run), "Warning")

	run.Manifest.Complete = false
	wantText(t, render(t, Table, run), "Warning: the run did not finish")
	wantText(t, render(t, verbose, runOf(sixOf("a", 1)), run), "did not finish")
}
