package config_test

import (
	"slices"
	"testing"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

func strays(t *testing.T) []config.Stray {
	t.Helper()
	found, err := config.Strays(fakeDrivers())
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestAMisspeltVariableIsFoundWithWhatWasMeant(t *testing.T) {
	for name, meant := range map[string]string{
		"KCTL_DIRR":       "KCTL_DIR",
		"KCTL_DIRECTORY":  "KCTL_DIR",
		"KCTL__DIR":       "KCTL_DIR",
		"kctl_dir":        "KCTL_DIR",
		"KCTL_dir":        "KCTL_DIR",
		"KCTLDIR":         "KCTL_DIR",
		"KTCL_DIR":        "KCTL_DIR",
		"KCTL_TRIALS":     "KCTL_BENCH_TRIALS",
		"KCTL_ZK.PREFIX":  "KCTL_ZK_PREFIX",
		"kctl_zk_pasword": "KCTL_ZK_PASSWORD",
		"KCTL_FOO":        "",
	} {
		t.Run(name, func(t *testing.T) {
			setVariables(t, name+"=x")
			want := config.Stray{Name: name}
			if meant != "" {
				want.Hint = `; did you mean "` + meant + `"?`
			}
			if got := strays(t); !slices.Equal(got, []config.Stray{want}) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestSettingsAndOtherProgramsVariablesAreNoStrays(t *testing.T) {
	t.Chdir(t.TempDir())
	pairs := []string{"KCTL_NETWORK=lan", "KCTL_DIRR=", "KCTL=bin/kctl", "KCL_BROKERS=x", "KUBECTL_DIR=x"}
	for _, s := range load(t, input(t, "a.yaml", "quorum: 1")).Settings() {
		pairs = append(pairs, spec.Variable(s.Key)+"=x")
	}
	setVariables(t, pairs...)
	if got := strays(t); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}
