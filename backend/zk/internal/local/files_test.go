package local

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDirectoryNamesSurviveAPropertiesFile(t *testing.T) {
	const want = `/\u00e9 \u005c\ud83d\ude00\u000a`
	if got := escapeProperty("/é \\😀\n"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPurgeCountsOnlyWholeSnapshotsAndKeepsTheLogsThatTheyNeed(t *testing.T) {
	const (
		whole = "tree\x00\x00\x00\x01/"
		torn  = "tr"
	)
	files := []struct {
		name, content string
		kept          bool
	}{
		{name: "snapshot.0", content: whole},
		{name: "snapshot.9", content: whole},
		{name: "snapshot.20", content: whole, kept: true},
		{name: "snapshot.a0", content: whole, kept: true},
		{name: "snapshot.100", content: whole, kept: true},
		{name: "snapshot.110", content: torn, kept: true},
		{name: "log.1"},
		{name: "log.b", kept: true},
		{name: "log.22", kept: true},
		{name: "log.102", kept: true},
		{name: "currentEpoch", kept: true},
	}
	dir := t.TempDir()
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(dir, f.name), []byte(f.content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	if err := purge(dir); err != nil {
		t.Fatal(err)
	}

	for _, f := range files {
		_, err := os.Stat(filepath.Join(dir, f.name))
		kept := err == nil
		if kept != f.kept {
			t.Errorf("%s is kept: %t, want %t", f.name, kept, f.kept)
		}
	}
}
