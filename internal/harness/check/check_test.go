package check_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/nats"
	"github.com/kctl/kctl/backend/postgres"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/check"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

// The exit codes of `kctl check`.
const (
	exitPassed       = 0
	exitInconclusive = 1
	exitUsage        = 2
	exitViolated     = 4
	exitInterrupted  = 130
)

// oneEpisode is a duration that leaves time for no episode but the first, which every run has.
const oneEpisode = "1ms"

func TestMain(m *testing.M) {
	sound := []backend.Driver{raft.Driver(), kraft.Driver(), etcd.Driver(), zk.Driver(), postgres.Driver(), nats.Driver()}
	kctltest.Main(m, append(sound, sabotagedDrivers()...)...)
}

// A command is a run of `kctl check` in an empty directory.
type command struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func start(t *testing.T, args ...string) *command {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	c := &command{Cmd: exec.CommandContext(t.Context(), self, append([]string{"check"}, args...)...)}
	c.Dir = t.TempDir()
	c.Stdout = &c.stdout
	c.Stderr = &c.stderr
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	return c
}

// startSeed begins a check of one target with the seed 1.
func startSeed(t *testing.T, target, duration string, flags ...string) *command {
	t.Helper()
	return start(t, append(flags, "--backends", target, "--seed", "1", "--duration", duration, "--format", "json")...)
}

// awaitExit ends the test unless the command exits with a code.
func (c *command) awaitExit(t *testing.T, code int) {
	t.Helper()
	_ = c.Wait()
	if c.ProcessState.ExitCode() != code {
		t.Fatalf("%v, want exit code %d:\n%s%s", c.ProcessState, code, &c.stdout, &c.stderr)
	}
}

// awaitResult is awaitExit for a command of startSeed.
func (c *command) awaitResult(t *testing.T, code int) check.Result {
	t.Helper()
	c.awaitExit(t, code)
	var report struct{ Runs []check.Result }
	if err := json.Unmarshal(c.stdout.Bytes(), &report); err != nil || len(report.Runs) != 1 {
		t.Fatalf("want one run (%v):\n%s%s", err, &c.stdout, &c.stderr)
	}
	t.Log(&c.stderr)
	return report.Runs[0]
}

func (c *command) wantNothingLeft(t *testing.T) {
	t.Helper()
	left, err := os.ReadDir(c.Dir)
	if err != nil || len(left) > 0 {
		t.Errorf("the run left %v (%v)", left, err)
	}
}

// wantLogged looks for a text in the logs of the controllers, among a result's evidence.
func (c *command) wantLogged(t *testing.T, result check.Result, want string) {
	t.Helper()
	logs, _ := filepath.Glob(filepath.Join(c.Dir, result.Evidence, "logs", "900?.log"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		if strings.Contains(string(text), want) {
			return
		}
	}
	t.Errorf("none of %v has %q", logs, want)
}

func wantViolations(t *testing.T, result check.Result, rules ...check.Rule) {
	t.Helper()
	var broken []check.Rule
	for _, v := range result.Violations {
		broken = append(broken, v.Rule)
	}
	for _, rule := range rules {
		if !slices.Contains(broken, rule) {
			t.Errorf("no violation of %q among %+v", rule, result.Violations)
		}
	}
}

func TestClusterThatDoesNotRecoverIsInconclusiveWithItsCauseAndStacks(t *testing.T) {
	need.Slow(t)
	// The check idles for over a minute, so it starts at once and runs beside the tests that follow.
	cmd := startSeed(t, "wedged", oneEpisode)
	t.Parallel()

	result := cmd.awaitResult(t, exitInconclusive)
	if result.Verdict != check.Inconclusive || len(result.Violations) > 0 || result.Timeout == nil {
		t.Fatalf("got %+v, want a timeout and no violation", result)
	}
	timeout := result.Timeout
	if timeout.Rule != check.Converges || !strings.Contains(timeout.Detail, "the last call to fail was to") {
		t.Errorf("got %+v", timeout)
	}
	cmd.wantLogged(t, result, "wedged.Commit")
}

func TestLossInAClusterThatDoesNotRecoverIsStillAViolation(t *testing.T) {
	need.Slow(t)
	// This check idles for as long as the one above.
	cmd := startSeed(t, "forgetful-then-wedged", oneEpisode)
	t.Parallel()

	result := cmd.awaitResult(t, exitViolated)
	wantViolations(t, result, check.Durable)
	if result.Verdict != check.Violated || result.Timeout == nil {
		t.Errorf("got %+v, want a violation beside a timeout", result)
	}
}

func TestSoundBackendsPassAndLeaveNothing(t *testing.T) {
	for _, target := range []string{"raft", "etcd", "zk", "postgres", "nats:log"} {
		t.Run(target, func(t *testing.T) {
			if target != "raft" {
				need.Slow(t)
			}
			need.Backend(t, target)
			cmd := startSeed(t, target, "6s")
			result := cmd.awaitResult(t, exitPassed)
			if result.Verdict != check.Passed || result.Faults == 0 || result.Elections < 2 {
				t.Errorf("got %+v, want a pass through faults and a failover", result)
			}
			cmd.wantNothingLeft(t)
		})
	}
}

func TestBackendThatSkipsFencingIsCaught(t *testing.T) {
	cmd := startSeed(t, "unfenced", oneEpisode)
	result := cmd.awaitResult(t, exitViolated)
	wantViolations(t, result, check.Fenced)
	cmd.wantLogged(t, result, landed)
}

func TestBackendThatDropsACommitIsCaughtWithEvidence(t *testing.T) {
	cmd := startSeed(t, "forgetful", oneEpisode)
	result := cmd.awaitResult(t, exitViolated)
	wantViolations(t, result, check.Durable, check.Linearizable)
	if !strings.Contains(result.Replay, " check --backends forgetful --seed 1 --duration 1ms") {
		t.Errorf("the command to replay it is %q", result.Replay)
	}

	evidence := map[string]string{
		"result.json":   `"seed": 1`,
		"schedule.json": `"action": "freeze"`,
		"history.json":  `"format": 1`,
		"history.html":  "configure kept-",
		"trace.jsonl":   `"elected"`,
		"logs/9001.log": "started",
	}
	for file, want := range evidence {
		text, err := os.ReadFile(filepath.Join(cmd.Dir, result.Evidence, file))
		if !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v)", file, want, err)
		}
	}
}

func TestNodeThatExitsByItselfIsCaught(t *testing.T) {
	result := startSeed(t, "fragile", oneEpisode).awaitResult(t, exitViolated)
	wantViolations(t, result, check.StaysUp)
}

func TestBadExitStatusOnSIGTERMIsCaught(t *testing.T) {
	result := startSeed(t, "unclean", oneEpisode).awaitResult(t, exitViolated)
	wantViolations(t, result, check.StaysUp)
	if !strings.Contains(result.Violations[0].Detail, "status 1 when it was told to stop: not flushed") {
		t.Errorf("got %+v", result.Violations)
	}
}

func TestQuorumOfOneProvesNothing(t *testing.T) {
	t.Setenv("KCTL_QUORUM", "1")
	result := startSeed(t, "raft", oneEpisode).awaitResult(t, exitInconclusive)
	doubts := strings.Join(result.Doubts, "; ")
	if result.Verdict != check.Inconclusive || !strings.Contains(doubts, "fencing is untested") {
		t.Errorf("got %+v", result)
	}
}

func TestBadUsageIsNamedAndStartsNothing(t *testing.T) {
	refusals := map[string]string{
		"--backends raft,ectd":            `did you mean "etcd"`,
		"--backends raft:classic":         `has no mode "classic"`,
		"--backends kafka":                "a reference for benches",
		"--duration 0s":                   "--duration must be above 0",
		"--seeds 0":                       "--seeds must be at least 1",
		"--backends raft --out /dev/null": "choose another with --out",
	}
	for args, want := range refusals {
		cmd := start(t, strings.Fields(args)...)
		cmd.awaitExit(t, exitUsage)
		if !strings.Contains(cmd.stderr.String(), want) {
			t.Errorf("%s: got %q, want %q", args, &cmd.stderr, want)
		}
		cmd.wantNothingLeft(t)
	}
}
