package backend_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kctl/kctl/backend"
)

func TestAJavaProgramIsFoundInItsHomeOrSaysHowToFetchIt(t *testing.T) {
	home := t.TempDir()
	err := os.CopyFS(home, fstest.MapFS{
		"bin/java":             {Data: []byte("#!/bin/sh\necho 'openjdk version \"17.0.15\"' >&2\n"), Mode: 0o700},
		"lib/my-store-1.2.jar": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("JAVA_HOME", home)
	program := backend.JavaProgram{
		Name:       "my-store",
		Version:    "1.2",
		MinJava:    17,
		HomeOption: "home",
		MainJar:    `^my-store-([0-9.]+)\.jar$`,
	}

	java, classpath, err := program.Find(t.Context(), backend.Options{"home": home})
	if err != nil || java != filepath.Join(home, "bin", "java") || !strings.Contains(classpath, home) {
		t.Errorf("found %q with the classpath %q: %v", java, classpath, err)
	}
	_, _, err = program.Find(t.Context(), nil)
	if err == nil || !strings.Contains(err.Error(), "kctl setup my-store") {
		t.Errorf("without a home it returned %v", err)
	}
}
