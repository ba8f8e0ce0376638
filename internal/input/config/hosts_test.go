package config

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/spec"
)

func TestAHostsDirMayStartAtTheHomeThere(t *testing.T) {
	dirs := map[string]string{
		"": "", "x": "x", "/mnt/x": "/mnt/x", "./~": "./~",
		"~": ".", "~/": ".", "~/x": "x", "~//x": "x", "$HOME": ".", "${HOME}/x/y": "x/y",
	}
	for dir, want := range dirs {
		if err := checkHostDir(dir); err != nil {
			t.Error(err)
		}
		c := &Config{Hosts: []spec.Host{{Address: "a", Dir: dir}}}
		if got := c.Remote().List[0].Dir; got != want {
			t.Errorf("%q gives %q, want %q", dir, got, want)
		}
	}
}

func TestAHostsDirThatNeedsAShellIsRefused(t *testing.T) {
	for _, dir := range []string{"~bob/x", "/scratch/$USER", "$HOMEDIR", "~/${USER}"} {
		if err := checkHostDir(dir); err == nil || !strings.Contains(err.Error(), "write the path out") {
			t.Errorf("%q gives %v", dir, err)
		}
	}
}
