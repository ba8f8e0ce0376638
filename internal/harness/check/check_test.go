package check_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/check"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

func TestMain(m *testing.M) {
	kctltest.Main(m, raft.Driver(), kraft.Driver(), etcd.Driver(), zk.Driver(),
		sabotage("unfenced", func(t backend.Term, s backend.State, c backend.Config) backend.Term { return unfenced{t, s, c} }),
		sabotage("forgetful", func(t backend.Term, _ backend.State, _ backend.Config) backend.Term { return forgetful{t} }),
		sabotage("fragile", func(t backend.Term, _ backend.State, _ backend.Config) backend.Term { return fragile{t} }),
		sabotage("wedged", func(t backend.Term, _ backend.State, _ backend.Config) backend.Term { return wedged{t, "kept-"} }),
		sabotage("forgetful-then-wedged", func(t backend.Term, _ backend.State, _ backend.Config) backend.Term {
			return wedged{forgetful{t}, "kept-2"}
		}),
		unclean{sabotage("unclean", func(t backend.Term, _ backend.State, _ backend.Config) backend.Term { return t })})
}

// command returns `kctl check` in an empty directory.
func command(t *testing.T, args ...string) (*exec.Cmd, *strings.Builder) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd, stderr := exec.CommandContext(t.Context(), self, append([]string{"check"}, args...)...), &strings.Builder{}
	cmd.Dir, cmd.Stderr = t.TempDir(), stderr
	return cmd, stderr
}

// runCheck runs one seed, which must end with an exit code.
func runCheck(t *testing.T, target, duration string, code int, flags ...string) (result check.Result, dir string) {
	t.Helper()
	return startCheck(t, target, duration, code, flags...)()
}

func startCheck(t *testing.T, target, duration string, code int, flags ...string) (finish func() (check.Result, string)) {
	t.Helper()
	cmd, stderr := command(t, append(flags, "--backends", target, "--seed", "1", "--duration", duration, "--format", "json")...)
	stdout := &bytes.Buffer{}
	cmd.Stdout = stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return func() (check.Result, string) {
		t.Helper()
		_ = cmd.Wait() // the exit code is tested below
		var report struct{ Runs []check.Result }
		if err := json.Unmarshal(stdout.Bytes(), &report); err != nil || len(report.Runs) != 1 || cmd.ProcessState.ExitCode() != code {
			t.Fatalf("%v, want exit code %d and one run:\n%s%s", cmd.ProcessState, code, stdout, stderr)
		}
		t.Log(stderr)
		return report.Runs[0], cmd.Dir
	}
}

func wantViolations(t *testing.T, result check.Result, rules ...check.Rule) {
	t.Helper()
	for _, rule := range rules {
		if !slices.ContainsFunc(result.Violations, func(v check.Violation) bool { return v.Rule == rule }) {
			t.Errorf("no violation of %q among %+v", rule, result.Violations)
		}
	}
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the run left %v (%v)", left, err)
	}
}

func TestClusterThatDoesNotRecoverIsInconclusiveWithItsCauseAndStacks(t *testing.T) {
	need.Slow(t)
	finish := startCheck(t, "wedged", "1ms", 1) // it idles for over a minute, beside the tests that follow
	t.Parallel()
	result, dir := finish()
	if result.Verdict != check.Inconclusive || len(result.Violations) > 0 || result.Timeout == nil {
		t.Fatalf("got %+v, want a timeout and no violation", result)
	}
	if got := result.Timeout; got.Rule != check.Converges || !strings.Contains(got.Detail, "the last call to fail was to") {
		t.Errorf("got %+v", got)
	}
	wantLogged(t, filepath.Join(dir, result.Evidence), "wedged.Commit")
}

func TestLossInAClusterThatDoesNotRecoverIsStillAViolation(t *testing.T) {
	need.Slow(t)
	finish := startCheck(t, "forgetful-then-wedged", "1ms", 4) // it idles too
	t.Parallel()
	result, _ := finish()
	wantViolations(t, result, check.Durable)
	if result.Verdict != check.Violated || result.Timeout == nil {
		t.Errorf("got %+v, want a violation beside a timeout", result)
	}
}

func TestSoundBackendsPassAndLeaveNothing(t *testing.T) {
	for _, target := range []string{"raft", "etcd", "zk"} {
		t.Run(target, func(t *testing.T) {
			if target != "raft" {
				need.Slow(t)
			}
			need.Backend(t, target)
			result, dir := runCheck(t, target, "6s", 0)
			if result.Verdict != check.Passed || result.Faults == 0 || result.Elections < 2 {
				t.Errorf("got %+v, want a pass through faults and a failover", result)
			}
			wantEmpty(t, dir)
		})
	}
}

func TestBackendThatSkipsFencingIsCaught(t *testing.T) {
	result, dir := runCheck(t, "unfenced", "1ms", 4)
	wantViolations(t, result, check.Fenced)
	wantLogged(t, filepath.Join(dir, result.Evidence), landed)
}

func wantLogged(t *testing.T, evidence, want string) {
	t.Helper()
	logs, _ := filepath.Glob(filepath.Join(evidence, "logs", "900?.log"))
	if !slices.ContainsFunc(logs, func(path string) bool {
		text, _ := os.ReadFile(path)
		return strings.Contains(string(text), want)
	}) {
		t.Errorf("none of %v has %q", logs, want)
	}
}

func TestBackendThatDropsACommitIsCaughtWithEvidence(t *testing.T) {
	result, dir := runCheck(t, "forgetful", "1ms", 4)
	wantViolations(t, result, check.Durable, check.Linearizable)
	if !strings.Contains(result.Replay, " check --backends forgetful --seed 1 --duration 1ms") {
		t.Errorf("the command to replay it is %q", result.Replay)
	}
	for file, want := range map[string]string{
		"result.json": `"seed": 1`, "schedule.json": `"action": "freeze"`, "history.json": `"format": 1`,
		"history.html": "configure kept-", "trace.jsonl": `"elected"`, "logs/9001.log": "started",
	} {
		if text, err := os.ReadFile(filepath.Join(dir, result.Evidence, file)); !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v)", file, want, err)
		}
	}
}

func TestNodeThatExitsByItselfIsCaught(t *testing.T) {
	result, _ := runCheck(t, "fragile", "1ms", 4)
	wantViolations(t, result, check.StaysUp)
}

func TestBadExitStatusOnSIGTERMIsCaught(t *testing.T) {
	result, _ := runCheck(t, "unclean", "1ms", 4)
	wantViolations(t, result, check.StaysUp)
	if !strings.Contains(result.Violations[0].Detail, "status 1 when it was told to stop: not flushed") {
		t.Errorf("got %+v", result.Violations)
	}
}

func TestQuorumOfOneProvesNothing(t *testing.T) {
	t.Setenv("KCTL_QUORUM", "1")
	if result, _ := runCheck(t, "raft", "1ms", 1); result.Verdict != check.Inconclusive || !strings.Contains(strings.Join(result.Doubts, ""), "fencing is untested") {
		t.Errorf("got %+v", result)
	}
}

func TestSignalLeavesNoProcess(t *testing.T) {
	signalLeavesNoProcess(t, "loopback")
}

func signalLeavesNoProcess(t *testing.T, network string) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			cmd, stderr := command(t, "--backends", "raft", "--duration", "10m", "--network", network)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			processes := awaitPaused(t, cmd.Dir)
			dirs, _ := filepath.Glob(filepath.Join(cmd.Dir, "kctl-results", "*"))
			if host.RunsWith(dirs[0]) != (network != "loopback") {
				t.Errorf("on %s, the supervisor is missing or needless", network)
			}
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait() // the exit code is tested below
			eventually(t, func() error {
				if i := slices.IndexFunc(processes, func(p host.Process) bool { return p.State() != host.Gone }); i >= 0 {
					return fmt.Errorf("process %d outlives the check", processes[i].ID().PID)
				}
				if host.RunsWith(dirs[0]) {
					return errors.New("the supervisor, which holds the namespaces, outlives the check")
				}
				return nil
			})
			if signal == syscall.SIGINT {
				wantEmpty(t, cmd.Dir)
				if cmd.ProcessState.ExitCode() != 130 {
					t.Errorf("%v, want exit code 130:\n%s", cmd.ProcessState, stderr)
				}
			}
		})
	}
}

// awaitPaused returns a check's processes once one is paused, which is the hardest kind to get rid of.
func awaitPaused(t *testing.T, dir string) (processes []host.Process) {
	t.Helper()
	eventually(t, func() error {
		processes = kctltest.Processes(filepath.Join(dir, "kctl-results", "*"))
		if !slices.ContainsFunc(processes, func(p host.Process) bool { return p.State() == host.Paused }) {
			return errors.New("no process is paused")
		}
		return nil
	})
	return processes
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if err := wait.Until(ctx, 20*time.Millisecond, condition); err != nil {
		t.Fatal(err)
	}
}

func TestBadUsageIsNamedAndStartsNothing(t *testing.T) {
	for args, want := range map[string]string{
		"--backends raft,ectd":            `did you mean "etcd"`,
		"--backends raft:classic":         `has no mode "classic"`,
		"--backends kafka":                "a reference for benches",
		"--duration 0s":                   "--duration must be above 0",
		"--seeds 0":                       "--seeds must be at least 1",
		"--backends raft --out /dev/null": "choose another with --out",
	} {
		cmd, stderr := command(t, strings.Fields(args)...)
		_ = cmd.Run()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: %v, %q; want exit code 2 and %q", args, cmd.ProcessState, stderr, want)
		}
		wantEmpty(t, cmd.Dir)
	}
}
