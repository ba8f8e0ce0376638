package kctl_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

const module = "github.com/kctl/kctl"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outsideModule copies the example into a module of its own, where internal packages are out of reach.
func outsideModule(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("examples/files")))

	// The new module has kctl's own requirements, and takes kctl from this checkout.
	checkout, err := os.Getwd()
	must(t, err)
	kctlMod, err := os.ReadFile("go.mod")
	must(t, err)
	mod := strings.Replace(string(kctlMod), module, "example.com/files", 1)
	mod += fmt.Sprintf("\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %[2]q\n", module, checkout)
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(mod), 0o600))

	sums, err := os.ReadFile("go.sum")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	return dir
}

// output runs a program that must succeed. It works in a test's clean-up too, when the test's context has ended.
func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func TestABackendInAnotherModuleGetsEveryCommand(t *testing.T) {
	source := outsideModule(t)
	binary := filepath.Join(t.TempDir(), "kctl-files")
	output(t, source, "go", "build", "-buildvcs=false", "-o", binary)

	t.Run("conformance", func(t *testing.T) { passesConformance(t, source) })
	t.Run("bench", func(t *testing.T) { verifiesEveryScenario(t, binary) })
	t.Run("check", func(t *testing.T) { passesCheck(t, binary) })
	t.Run("cluster", func(t *testing.T) { keepsAClusterAcrossARestart(t, binary) })
}

func passesConformance(t *testing.T, source string) {
	need.Slow(t)
	got := output(t, source, "go", "test", "-vet=off", "-v", "-run", "TestStore|TestConformance")
	if !strings.Contains(got, "--- PASS: TestStore (") || !strings.Contains(got, "--- PASS: TestConformance (") {
		t.Errorf("the suite did not run:\n%s", got)
	}
}

func verifiesEveryScenario(t *testing.T, binary string) {
	need.Slow(t)
	printed := output(t, t.TempDir(), binary,
		"bench", "all", "--backends", "files:log", "--partitions", "100", "--brokers", "4", "--trials", "1",
		"--format", "json")
	verified := map[string]bool{}
	for _, trial := range decode[bench.Results](t, printed).Trials {
		verified[trial.Scenario] = trial.Verified && trial.Backend == "files"
	}

	for _, s := range bench.Scenarios() {
		if s.Name == "store-failover" {
			continue // A directory has no leader to lose.
		}
		if !verified[s.Name] {
			t.Errorf("%s has no verified trial", s.Name)
		}
	}
}

func passesCheck(t *testing.T, binary string) {
	got := output(t, t.TempDir(), binary, "check", "--duration", "4s", "--seed", "1")
	if !strings.HasPrefix(got, "files ") || !strings.Contains(got, "passed") {
		t.Errorf("check printed %q", got)
	}
}

func keepsAClusterAcrossARestart(t *testing.T, binary string) {
	dir := t.TempDir()
	kctl := func(args ...string) string { return output(t, dir, binary, args...) }
	purged := func() bool {
		_, err := os.Stat(filepath.Join(dir, ".kctl"))
		return errors.Is(err, fs.ErrNotExist)
	}
	t.Cleanup(func() {
		if !purged() {
			kctl("cluster", "down", "--purge")
		}
	})

	kctl("cluster", "up", "--brokers", "3")
	kctltest.HoldPorts(t, filepath.Join(dir, ".kctl"))
	kctl("topic", "create", "orders", "--partitions", "6", "--replicas", "3")
	kctl("cluster", "down")
	kctl("cluster", "up")

	type clusterStatus struct {
		Backend  string
		Metadata struct{ Topics, Partitions int }
	}
	status := decode[clusterStatus](t, kctl("cluster", "status", "--format", "json"))
	if status.Backend != "files" || status.Metadata.Topics != 1 || status.Metadata.Partitions != 6 {
		t.Errorf("after a restart the status is %+v, want the one topic of 6 partitions on files", status)
	}

	kctl("cluster", "down", "--purge")
	if !purged() {
		t.Error("the cluster's directory outlived its purge")
	}
}
