package main

import (
	"path/filepath"
	"testing"

	"github.com/kctl/kctl/internal/cli"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/testing/generated"
	"github.com/kctl/kctl/internal/testing/reference"
)

const moduleDir = "../.."

func TestTheReferenceMatchesTheCode(t *testing.T) {
	root := cli.Commands(drivers())
	generated.CheckPage(t, filepath.Join(moduleDir, "docs/commands.md"), reference.Commands(root))

	keys, err := config.Keys(drivers())
	if err != nil {
		t.Fatal(err)
	}
	keyTables, err := reference.Keys(keys, root, moduleDir)
	if err != nil {
		t.Fatal(err)
	}
	generated.CheckPage(t, filepath.Join(moduleDir, "docs/config.md"), keyTables)
}
