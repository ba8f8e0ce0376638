package generated

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update-docs", false, "rewrite what is generated, as `make docs` and `make results` do")

// CheckPage fails if a page's generated parts are stale. With -update-docs it rewrites them instead.
func CheckPage(t *testing.T, path string, sections Sections) {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	fresh, err := sections.Fill(string(page))
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	CheckFile(t, path, fresh)
}

// CheckFile is CheckPage for a file that is generated whole.
func CheckFile(t *testing.T, path, fresh string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(fresh), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}

	saved, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(saved), "\n"), strings.Split(fresh, "\n")); diff != "" {
		t.Errorf("%s is stale; run `make docs results`:\n%.4000s", path, diff)
	}
}
