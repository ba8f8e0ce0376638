package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kctl/kctl/bench"
)

// The files are real runs. Never replace one: when the format changes, add a folder beside it.
func TestResultsOfEveryReleasedFormatOpenWhole(t *testing.T) {
	files, _ := filepath.Glob("testdata/format*/results.json")
	if len(files) != bench.Format {
		t.Fatalf("found %v, for %d formats", files, bench.Format)
	}
	for _, file := range files {
		results, err := bench.Read(file)
		if err != nil {
			t.Fatal(err)
		}
		if len(results.Trials) == 0 {
			t.Fatalf("%s has no trials", file)
		}
		stored, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		written, err := json.Marshal(results)
		if err != nil {
			t.Fatal(err)
		}

		// What is written again may have more fields, and a later format.
		kept := valuesByPath(t, written)
		for path, want := range valuesByPath(t, stored) {
			if path != ".format" && kept[path] != want {
				t.Errorf("%s: %s was %s, and is now %q", file, path, want, kept[path])
			}
		}
	}
}

func TestEarlierResultsAreToldWhatTheirBackendsWere(t *testing.T) {
	results, err := bench.Read("testdata/format1/results.json")
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for _, target := range results.Manifest.Targets {
		for _, driver := range drivers() {
			about := driver.Describe()
			if about.Name != target.Backend {
				continue
			}
			compared++
			if target.Title != about.Title || target.Liveness != about.Liveness {
				t.Errorf("%s is %q with liveness %q", target.Name, target.Title, target.Liveness)
			}
		}
	}
	if compared == 0 {
		t.Error("the file has no target of kctl's own")
	}
}

// valuesByPath returns each number, string and boolean of a JSON document, by a path such as ".trials[3].round".
func valuesByPath(t *testing.T, document []byte) map[string]string {
	t.Helper()
	var root any
	if err := json.Unmarshal(document, &root); err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	collectValues(values, "", root)
	return values
}

func collectValues(values map[string]string, path string, node any) {
	switch node := node.(type) {
	case map[string]any:
		for key, field := range node {
			collectValues(values, path+"."+key, field)
		}
	case []any:
		for i, item := range node {
			collectValues(values, fmt.Sprintf("%s[%d]", path, i), item)
		}
	default:
		values[path] = fmt.Sprintf("%#v", node)
	}
}
