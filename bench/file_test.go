package bench

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const minimalResults = `{"format": 1, "manifest": {},
 "trials": [{"scenario": "failover", "backend": "zk", "mode": "batched", "partitions": 10000, "brokers": 5,
   "total_ms": 1230.0, "phases_ms": {"detect": 900.0, "load": 300.0, "decide": 0.0, "commit": 2.0, "propagate": 28.0},
   "partitions_changed": 0, "epoch_before": 1, "epoch_after": 2, "stale_rejected": 0,
   "controller_peak_rss_bytes": 0, "verified": true, "error": ""}]}`

func readResultsText(t *testing.T, text string) (*Results, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestReadAcceptsMinimalFilesAndUnknownFields(t *testing.T) {
	withByteOrderMark := "\ufeff" + minimalResults
	withUnknownField := strings.Replace(minimalResults, `"brokers"`, `"later": {"a": [1]}, "brokers"`, 1)
	failedWithNegativeTime := strings.NewReplacer("true", "false", "300.0", "-1").Replace(minimalResults)
	for _, text := range []string{minimalResults, withByteOrderMark, withUnknownField, failedWithNegativeTime} {
		r, err := readResultsText(t, text)
		if err != nil || len(r.Trials) != 1 || r.Trials[0].Phases.Propagate != 28 {
			t.Errorf("got %+v, %v from %s", r, err, text)
		}
	}
}

func TestReadNamesTheFileAndWhatIsWrongWithIt(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(minimalResults, old, replacement, 1) }
	cases := []struct{ text, want string }{
		{" \n", "empty"},
		{"<html>", "not a results file"},
		{`{"version": 1}`, `no "format"`},
		{`{"format": 1}`, `no "trials"`},
		{`{"format": 2, "trials": "elsewhere"}`, "upgrade kctl"},
		{minimalResults[:200], "damaged at line 3"},
		{minimalResults + minimalResults, "damaged at line 5"},
		{edit("10000", `"10k"`), "line 2: trials.partitions cannot be a JSON string"},
		{edit("10000", "0"), "no partitions"},
		{edit("10000", "-4"), "negative"},
		{edit("300.0", "-300"), "trial 1: phases_ms.load is -300"},
		{edit("300.0", "1e300"), "impossible"},
		{edit("1230.0", "5"), "phases add up to 1230 ms"},
		{edit(`"brokers"`, `"run": 2, "brokers"`), `trial 1 is of run 2, and "runs" has 0`},
		{edit(`"manifest"`, `"runs": [{}, {}], "manifest"`), `trial 1 is of run 0, and "runs" has 2`},
		{`{"format": 1, "trials": [null]}`, `needs a "scenario"`},
	}
	for _, c := range cases {
		_, err := readResultsText(t, c.text)
		if err == nil || !strings.Contains(err.Error(), "mine.json: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestSavedResultsAreReadBackAndSurviveAFailedSave(t *testing.T) {
	want, err := readResultsText(t, minimalResults)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, r := range []*Results{{Format: Format}, want} {
		if err := r.Save(dir); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(filepath.Join(dir, "results.json")); err != nil {
			t.Fatal(err)
		}
	}

	unsavable := &Results{Trials: []Trial{{TotalMS: math.NaN()}}}
	if err := unsavable.Save(dir); err == nil {
		t.Error("saved a time that JSON cannot hold")
	}
	got, err := Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory holds %v", entries)
	}
}
