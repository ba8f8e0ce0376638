package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/testcert"
)

// noRaceSleep keeps the race detector from sleeping for a second at the end of every kctl that a test runs.
const noRaceSleep = "GORACE=atexit_sleep_ms=0"

func TestMain(m *testing.M) {
	// To see whether networks can be emulated, need.Emulation starts this binary as kctl, under the binary's own name.
	if len(os.Args) > 1 && os.Args[1] == emulated.Command {
		main()
		return
	}
	testscript.Main(m, map[string]func(){"kctl": main})
}

func TestScripts(t *testing.T) {
	runScripts(t, "testdata/script")
}

// The same story must hold on every backend.
func TestEachBackend(t *testing.T) {
	for _, name := range []string{"raft", "kraft", "etcd", "zk", "postgres", "nats"} {
		t.Run(name, func(t *testing.T) {
			if name == "postgres" || name == "nats" {
				need.Slow(t)
			}
			need.Backend(t, name)
			runScripts(t, "testdata/backend", "KCTL_BACKEND="+name)
		})
	}
}

func TestExternalStores(t *testing.T) {
	for _, name := range []string{"etcd", "zk"} {
		t.Run(name, func(t *testing.T) {
			need.Backend(t, name)
			runScripts(t, "testdata/external", "KCTL_BACKEND="+name)
		})
	}
}

// runScripts runs each script in a directory, with some NAME=VALUE pairs added to its environment.
func runScripts(t *testing.T, dir string, vars ...string) {
	t.Helper()
	vars = append(vars, commonVariables(t)...)
	setup := func(env *testscript.Env) error {
		env.Vars = append(env.Vars, vars...)
		env.Values[testKey{}] = env.T()
		// Clusters outlive the command that starts them, so they are killed however the script ends.
		env.Defer(func() {
			killClusters(t, env.WorkDir)
			checkNoNodeCrashed(t, env.WorkDir)
		})
		return nil
	}

	params := testscript.Params{Dir: dir, Cmds: scriptCommands(), RequireExplicitExec: true, Setup: setup}
	if deadline, ok := t.Deadline(); ok {
		const timeToKillClusters = 30 * time.Second
		params.Deadline = deadline.Add(-timeToKillClusters)
	}
	testscript.Run(t, params)
}

// commonVariables returns the environment that every script has.
func commonVariables(t *testing.T) []string {
	t.Helper()
	configs, err := filepath.Abs("../../configs")
	if err != nil {
		t.Fatal(err)
	}
	certs := testcert.New(t)
	otherAuthority := testcert.New(t)
	vars := []string{
		"CONFIGS=" + configs,
		"CA=" + certs.CA,
		"CERT=" + certs.Cert,
		"KEY=" + certs.Key,
		"OTHER_CERT=" + otherAuthority.Cert,
		"OTHER_KEY=" + otherAuthority.Key,
		noRaceSleep,
	}

	// kctl finds Java and ZooKeeper through these.
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "JAVA_HOME", "ZOOKEEPER_HOME"} {
		vars = append(vars, name+"="+os.Getenv(name))
	}
	return vars
}

// killClusters kills every cluster whose directory lies directly in a script's working directory.
func killClusters(t *testing.T, workDir string) {
	dirs, _ := filepath.Glob(filepath.Join(workDir, "*"))
	for _, dir := range dirs {
		fleet := harness.NewFleet(dir, &host.Loopback{})
		fleet.Attach()
		if err := fleet.End(context.Background(), syscall.SIGKILL, fleet.Dir.Names()...); err != nil {
			t.Error(err)
		}
		if err := fleet.StopNetwork(); err != nil {
			t.Error(err)
		}
	}
}

var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

func checkNoNodeCrashed(t *testing.T, workDir string) {
	everyCluster := datadir.Dir(filepath.Join(workDir, "*"))
	logs, _ := filepath.Glob(everyCluster.Log("*"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		if match := crashReport.FindIndex(text); match != nil {
			t.Errorf("%s:\n%.4000s", path, text[match[0]:])
		}
	}
}
