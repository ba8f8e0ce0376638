package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/cli"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/testing/reference"
)

const moduleDir = "../.."

var updateDocs = flag.Bool("update-docs", false, "rewrite the generated parts of the docs, as `make docs` does")

func TestTheReferenceMatchesTheCode(t *testing.T) {
	root := cli.Commands(drivers())
	checkPage(t, "docs/commands.md", reference.Commands(root))

	keys, err := config.Keys(drivers())
	if err != nil {
		t.Fatal(err)
	}
	keyTables, err := reference.Keys(keys, root, moduleDir)
	if err != nil {
		t.Fatal(err)
	}
	checkPage(t, "docs/config.md", keyTables)
}

// checkPage fails the test if a page's generated parts are stale. With -update-docs it rewrites them instead.
func checkPage(t *testing.T, name string, sections reference.Sections) {
	t.Helper()
	path := filepath.Join(moduleDir, name)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	fresh, err := sections.Fill(string(page))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}

	if *updateDocs {
		if err := os.WriteFile(path, []byte(fresh), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}
	if diff := cmp.Diff(strings.Split(string(page), "\n"), strings.Split(fresh, "\n")); diff != "" {
		t.Errorf("%s is stale; run `make docs`:\n%s", name, diff)
	}
}
