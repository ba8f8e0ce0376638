package bench_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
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
	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

func drivers() []backend.Driver {
	return []backend.Driver{
		zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver(), postgres.Driver(), nats.Driver(), newLossy(),
	}
}

func TestMain(m *testing.M) { kctltest.Main(m, drivers()...) }

// options are for a small run, with settings given as "key=value". An empty value leaves the key unset.
func options(t *testing.T, settings ...string) bench.Options {
	set := map[string]string{
		"bench.out":        filepath.Join(t.TempDir(), "out"),
		"bench.trials":     "1",
		"bench.partitions": "300",
		"brokers":          "3",
		"failure_timeout":  "2s",
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if value == "" {
			delete(set, key)
		} else {
			set[key] = value
		}
	}
	return bench.Options{Drivers: drivers(), Set: set}
}

// run runs a bench that must succeed and leave only its results, and returns the trials as they were saved.
func run(t *testing.T, opts bench.Options) []bench.Trial {
	t.Helper()
	_, dir, runErr := bench.Run(kctltest.Context(t), opts)
	saved, readErr := bench.Read(dir)
	if err := errors.Join(runErr, readErr); err != nil {
		t.Fatalf("%v\n%+v", err, saved)
	}
	left, _ := os.ReadDir(dir)
	if len(left) != 1 || !saved.Manifest.Complete {
		t.Errorf("the run left %v, and complete is %v", left, saved.Manifest.Complete)
	}
	return saved.Trials
}

// wantRefusal runs a bench that must end in a usage error with some text, before it has made its directory.
func wantRefusal(t *testing.T, opts bench.Options, want string) {
	t.Helper()
	_, _, err := bench.Run(t.Context(), opts)
	_, isUsage := errors.AsType[*config.Error](err)
	if !isUsage || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want a usage error with %q", opts.Set, err, want)
	}
	if _, err := os.Stat(opts.Set["bench.out"]); err == nil {
		t.Errorf("%v: the results directory was made", opts.Set)
	}
}

// undisturbed returns a trial of a run, or a repetition of it if it had an unplanned election or expiry.
// Each repetition doubles the failure timeout.
func undisturbed(t *testing.T, opts bench.Options, trial bench.Trial) bench.Trial {
	t.Helper()
	opts.Set = maps.Clone(opts.Set)
	kctltest.Undisturbed(t, func(attempt int) []string {
		if attempt > 0 {
			opts.Set["bench.out"] = filepath.Join(t.TempDir(), "out")
			opts.Set["bench.scenarios"] = trial.Scenario
			opts.Set["bench.failure_timeouts"] = fmt.Sprintf("%.0fms", 2*trial.FailureTimeoutMS)
			trial = run(t, opts)[0]
		}
		return trial.Flags
	})
	return trial
}

func TestEveryScenarioIsVerifiedOnEachBackend(t *testing.T) {
	for _, target := range []string{"raft", "kraft", "etcd", "zk:log"} {
		t.Run(target, func(t *testing.T) {
			need.Backend(t, target)
			t.Parallel()
			opts := options(t, "bench.scenarios=all", "bench.backends="+target)
			trials := run(t, opts)
			if len(trials) != len(bench.Scenarios()) {
				t.Fatalf("%d trials", len(trials))
			}
			for _, trial := range trials {
				trial = undisturbed(t, opts, trial)
				if problem := implausible(trial); problem != "" {
					t.Errorf("%s: %+v", problem, trial)
				}
			}
		})
	}
}

func TestAStoreWithoutAnElectionDoesNotRecoverFromTheLossOfItsPrimaryAlone(t *testing.T) {
	need.Slow(t)
	need.PostgreSQL(t)
	t.Parallel()
	trials := run(t, options(t, "bench.scenarios=store-failover", "bench.backends=postgres", "bench.recovery_timeout=4s"))
	if trial := trials[0]; !trial.Stuck() || !trial.LostPrimary {
		t.Errorf("got %+v, want a verified trial that did not recover, for the loss of its primary", trial)
	}
	trials = run(t, options(t, "bench.scenarios=restart", "bench.backends=postgres:log"))
	if trial := trials[0]; !trial.Verified || trial.Stuck() || trial.LostPrimary {
		t.Errorf("got %+v, want a recovery like any other store's", trial)
	}
}

func TestEveryModeOfEtcdAndZooKeeperCanBeMeasured(t *testing.T) {
	need.Slow(t)
	for _, target := range spec.Targets([]backend.Driver{etcd.Driver(), zk.Driver()}) {
		t.Run(target.String(), func(t *testing.T) {
			need.Backend(t, target.String())
			t.Parallel()
			// The 300 partitions are more than a stock etcd takes in one txn.
			opts := options(t, "bench.scenarios=shutdown", "bench.backends="+target.String(), "quorum=1")
			trial := undisturbed(t, opts, run(t, opts)[0])
			if problem := implausible(trial); problem != "" {
				t.Errorf("%s: %+v", problem, trial)
			}
		})
	}
}

// implausible says what is wrong with a trial of 300 partitions, each on all 3 brokers.
func implausible(trial bench.Trial) string {
	isOneOf := func(scenarios ...string) bool { return slices.Contains(scenarios, trial.Scenario) }
	phases := trial.Phases
	used := trial.Resources
	hasNewController := phases.Load > 0 && trial.EpochAfter > trial.EpochBefore
	hadLeaderless := trial.PartitionsLeaderless > 0 && trial.LeaderlessMS > 0
	switch {
	case !trial.Verified:
		return "not verified"
	case math.Abs(phases.Detect+phases.Recovery()-trial.TotalMS) > 1e-6:
		return "the phases do not add up"
	case trial.ControllerPeakRSSBytes == 0 || used.BrokerBytesSent == 0 || used.StoreBytesWritten == 0:
		return "resources are missing"
	case isOneOf("zombie") && (trial.StaleRejected == 0 || trial.StepDownMS <= 0):
		return "the zombie was not refused"
	case phases.Detect <= 0 || phases.Recovery() <= 0:
		return "a phase is missing"
	case hasNewController != isOneOf("failover", "handover", "zombie", "double", "store-failover", "restart"):
		return "the wrong scenarios have a new controller"
	case isOneOf("shutdown", "crash", "double", "create") && trial.PartitionsChanged != 300:
		return "not every partition changed"
	case hadLeaderless != isOneOf("crash", "double", "restart"):
		return "the wrong scenarios have leaderless partitions"
	}
	return ""
}

func TestLostWriteFailsTheTrialAndKeepsTheLogs(t *testing.T) {
	t.Parallel()
	opts := options(t, "bench.scenarios=shutdown", "bench.backends=lossy", "quorum=1", "failure_timeout=5s")
	results, dir, err := bench.Run(kctltest.Context(t), opts)
	if !errors.Is(err, bench.ErrTrialsFailed) || !errors.Is(err, bench.ErrViolation) || len(results.Trials) != 1 {
		t.Fatalf("%v, with %+v", err, results)
	}
	trial := results.Trials[0]
	if trial.Verified || !strings.Contains(trial.Error, "lost 3 of 600 acknowledged changes") {
		t.Errorf("got %+v", trial)
	}
	logs, _ := filepath.Glob(filepath.Join(dir, "logs", "*", "9001.log"))
	if len(logs) != 1 {
		t.Errorf("the controller's logs are %v", logs)
	}
}

func TestClusterThatDoesNotStartFailsItsWholeJobWithOneWarning(t *testing.T) {
	t.Parallel()
	opts := options(t, "bench.scenarios=shutdown,crash", "bench.backends=raft", "bench.trials=2", "bench.rounds=1",
		"bench.trial_timeout=1ms")
	failures := 0
	opts.Warn = func(warning string) { failures += strings.Count(warning, "failed on raft") }

	results, _, err := bench.Run(kctltest.Context(t), opts)
	if !errors.Is(err, bench.ErrTrialsFailed) || len(results.Trials) != 4 || failures != 1 {
		t.Fatalf("%v, with %d warnings and %+v", err, failures, results)
	}
	for _, trial := range results.Trials {
		if trial.Verified || !strings.Contains(trial.Error, "the cluster did not start") {
			t.Errorf("got %+v", trial)
		}
	}
}

func TestBrokersCanShareProcesses(t *testing.T) {
	t.Parallel()
	opts := options(t, "bench.scenarios=shutdown,failover", "bench.backends=raft,etcd", "brokers=30",
		"bench.broker_processes=3")
	for _, trial := range run(t, opts) {
		if trial.Brokers != 30 || trial.BrokerProcesses != 3 {
			t.Errorf("got %+v", trial)
		}
	}
}

func TestRollingGivesEachBrokerAProcessUnlessToldHowMany(t *testing.T) {
	t.Parallel()
	opts := options(t, "bench.scenarios=rolling", "bench.backends=raft", "quorum=1", "brokers=9", "bench.partitions=9",
		"cluster_id=mine")
	var warnings string
	opts.Warn = func(warning string) { warnings += warning }

	trial := run(t, opts)[0]
	if trial.BrokerProcesses != 9 {
		t.Errorf("got %+v", trial)
	}
	if !strings.Contains(warnings, "cluster_id: has no effect in a bench") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestEveryRoundCoversEverySize(t *testing.T) {
	t.Parallel()
	opts := options(t, "bench.scenarios=shutdown", "bench.backends=raft", "quorum=1", "bench.partitions=100,200",
		"bench.trials=2")
	var sizes []int
	for _, trial := range run(t, opts) {
		sizes = append(sizes, trial.Partitions)
	}
	if !slices.Equal(sizes, []int{100, 200, 100, 200}) {
		t.Errorf("the sizes ran in the order %v", sizes)
	}
}

func TestPartitionsThatGoOfflineWithTheVictimAreReported(t *testing.T) {
	t.Parallel()
	opts := options(t, "bench.scenarios=shutdown,crash", "bench.backends=raft", "topology=-", "scale=3",
		"bench.partitions=", "brokers=")
	opts.Stdin = strings.NewReader(`{"version": 1, "partitions": [
		{"topic": "a", "partition": 0, "replicas": [9001]},
		{"topic": "a", "partition": 1, "replicas": [9001, 0]},
		{"topic": "b", "partition": 0, "replicas": [0, 7, 9001]}]}`)
	for _, trial := range run(t, opts) {
		if trial.Partitions != 9 || trial.PartitionsOffline != 3 {
			t.Errorf("got %+v", trial)
		}
	}
}

func TestImpossibleSettingsAreRefusedBeforeAnythingStarts(t *testing.T) {
	refused := func(want string, settings ...string) {
		t.Helper()
		wantRefusal(t, options(t, settings...), want)
	}
	refused("4 replicas do not fit on 3 brokers", "bench.replicas=4")
	refused("bench.partitions", "bench.partitions=0")
	refused(`did you mean "raft"`, "bench.backends=rafd")
	refused(`did you mean "failover"`, "bench.scenarios=failvoer")
	refused("there is no broker 4", "bench.victim=4")
	refused("a quorum of 1 has no standby", "quorum=1")
	refused("more than controller.max_partitions", "bench.partitions=11m")
	refused("each broker needs a process", "bench.scenarios=rolling", "bench.broker_processes=2")
	refused("never signals it", "bench.scenarios=store-failover", "bench.backends=etcd", "etcd.endpoints=127.0.0.1:1")
	refused("real Kafka runs only shutdown, crash", "bench.scenarios=zombie", "bench.backends=kafka")
	refused("each needs its own process", "combined=true")
	refused("of memory, and", "bench.backends=raft", "bench.partitions=10m", "brokers=5000", "bench.broker_processes=5000")
}

func TestMissingZooKeeperIsLeftOutUnlessAskedFor(t *testing.T) {
	t.Parallel()
	opts := options(t, "bench.scenarios=create", "quorum=1", "zk.home="+t.TempDir())
	opts.Drivers = []backend.Driver{zk.Driver(), raft.Driver()}
	var warnings []string
	opts.Warn = func(warning string) { warnings = append(warnings, warning) }

	trials := run(t, opts)
	if len(trials) != 1 || trials[0].Backend != "raft" || !strings.HasPrefix(warnings[0], "zk is left out") {
		t.Errorf("got %+v, with the warnings %q", trials, warnings)
	}

	opts.Set["bench.backends"] = "zk,raft"
	_, _, err := bench.Run(t.Context(), opts)
	if err == nil || !strings.Contains(err.Error(), "zk cannot run") {
		t.Errorf("asked for by name: %v", err)
	}
}
