package config

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/spec"
)

func TestAHostsDirMayStartAtTheHomeThere(t *testing.T) {
	for dir, want := range map[string]string{
		"": "", "x": "x", "/mnt/x": "/mnt/x", "./~": "./~",
		"~": ".", "~/": ".", "~/x": "x", "~//x": "x", "$HOME": ".", "${HOME}/x/y": "x/y",
	} {
		c := &Config{Hosts: []spec.Host{{Address: "a", Dir: dir}}}
		if got := c.Remote().List[0].Dir; got != want || checkHostDir(dir) != nil {
			t.Errorf("%q gives %q and %v, want %q", dir, got, checkHostDir(dir), want)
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
