package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/nats"
	"github.com/kctl/kctl/backend/postgres"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// namedTarget is a target of which only the name is used.
type namedTarget struct {
	harness.Target
	name string
}

func (t namedTarget) String() string { return t.name }

func cellOf(target string, partitions int, scenarios ...string) cell {
	c := cell{
		target: namedTarget{name: target},
		shape:  harness.Shape{Config: new(config.Default()), Partitions: partitions},
	}
	for _, name := range scenarios {
		c.scenarios = append(c.scenarios, scenario.Scenario{Name: name})
	}
	return c
}

// spell gives each job a line: its round, target, partitions, round trip, failure timeout and trials.
func spell(jobs []job.Job) []string {
	var lines []string
	for _, j := range jobs {
		line := fmt.Sprintf("%d %s %d %v %v:", j.Round, j.Target, j.Shape.Partitions, j.Network().RTT, j.Timeout())
		for _, series := range j.Trials {
			line += fmt.Sprintf(" %d %s", series.Count, series.Scenario.Name)
		}
		lines = append(lines, line)
	}
	return lines
}

func wantJobs(t *testing.T, jobs []job.Job, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, spell(jobs)); diff != "" {
		t.Error(diff)
	}
}

func setOf(settings []string) map[string]string {
	set := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		set[key] = value
	}
	return set
}

// planned makes a real plan, which starts nothing, from settings given as "key=value".
func planned(t *testing.T, settings ...string) *plan {
	t.Helper()
	return plannedWith(t, []backend.Driver{etcd.Driver(), raft.Driver()}, settings...)
}

func plannedWith(t *testing.T, drivers []backend.Driver, settings ...string) *plan {
	t.Helper()
	opts := Options{Drivers: drivers, Set: setOf(settings)}
	if opts.Set["bench.out"] == "" {
		opts.Set["bench.out"] = filepath.Join(t.TempDir(), "out")
	}
	cfg, err := opts.loadConfig()
	if err != nil {
		t.Fatal(err)
	}
	p, err := newPlan(t.Context(), cfg, opts.withListeners(), targets.DefaultModes)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func listJobs(cells []cell, networks []spec.Network, trialsByRound []int) []job.Job {
	var jobs []job.Job
	for i, trials := range trialsByRound {
		jobs = append(jobs, listRound(cells, networks, i+1, trials)...)
	}
	return jobs
}

func jobsOf(p *plan) []job.Job { return listJobs(p.cells, p.networks, p.askedRounds()) }

var onLoopback = []spec.Network{{}}

func TestEachRoundCoversEverySizeAndBeginsWithAnotherTarget(t *testing.T) {
	cells := []cell{
		cellOf("a", 10, "crash"), cellOf("b", 10, "crash"), cellOf("c", 10, "crash"),
		cellOf("a", 99, "crash"), cellOf("b", 99, "crash"),
	}
	wantJobs(t, listJobs(cells, onLoopback, []int{2, 1}),
		"1 a 10 0s 1s: 2 crash",
		"1 b 10 0s 1s: 2 crash",
		"1 c 10 0s 1s: 2 crash",
		"1 a 99 0s 1s: 2 crash",
		"1 b 99 0s 1s: 2 crash",

		"2 b 10 0s 1s: 1 crash",
		"2 c 10 0s 1s: 1 crash",
		"2 a 10 0s 1s: 1 crash",
		"2 b 99 0s 1s: 1 crash",
		"2 a 99 0s 1s: 1 crash")
}

func TestEveryTargetRunsOnOneNetworkBeforeAnyOnTheNext(t *testing.T) {
	cells := []cell{cellOf("a", 10, "crash"), cellOf("b", 10, "crash")}
	networks := []spec.Network{{Preset: "zones", RTT: time.Millisecond}, {Preset: "zones", RTT: time.Second}}
	jobs := listJobs(cells, networks, []int{1})
	wantJobs(t, jobs,
		"1 a 10 1ms 1s: 1 crash",
		"1 b 10 1ms 1s: 1 crash",
		"1 a 10 1s 1s: 1 crash",
		"1 b 10 1s 1s: 1 crash")

	near, far := jobs[0].Shape, jobs[2].Shape
	if far.WaitLimit <= near.WaitLimit || far.RecoveryLimit <= near.RecoveryLimit {
		t.Errorf("a longer round trip did not lengthen the limits: %+v and %+v", near, far)
	}
}

func TestTargetThatCanPlayNothingGetsNoCluster(t *testing.T) {
	cells := []cell{cellOf("a", 10), cellOf("b", 10, "crash", "zombie")}
	jobs := listJobs(cells, onLoopback, []int{3})
	wantJobs(t, jobs, "1 b 10 0s 1s: 3 crash 3 zombie")
	if count := job.CountTrials(jobs[0].Trials); count != 6 {
		t.Errorf("the plan counts %d trials", count)
	}
}

func TestTargetsOfOneRoundDrawTheSamePausesAndRoundsDiffer(t *testing.T) {
	jobs := listJobs([]cell{cellOf("a", 10, "crash"), cellOf("b", 10, "crash")}, onLoopback, []int{1, 1})
	var draws []uint64
	for _, j := range jobs {
		draws = append(draws, j.Random().Uint64())
	}
	if draws[0] != draws[1] || draws[2] != draws[3] || draws[0] == draws[2] {
		t.Errorf("the jobs %q draw %v", spell(jobs), draws)
	}
}

func TestSettingsBecomeOneJobForEachRoundSizeTimeoutAndTarget(t *testing.T) {
	p := planned(t, "bench.backends=raft,etcd", "bench.partitions=200,100", "bench.limits=etcd=100",
		"bench.failure_timeouts=2s,1s", "bench.scenarios=crash", "bench.trials=3", "bench.rounds=2")
	wantJobs(t, jobsOf(p),
		"1 raft 100 0s 1s: 1 crash",
		"1 etcd 100 0s 1s: 1 crash",
		"1 raft 100 0s 2s: 1 crash",
		"1 etcd 100 0s 2s: 1 crash",
		"1 raft 200 0s 1s: 1 crash",
		"1 raft 200 0s 2s: 1 crash",

		"2 etcd 100 0s 1s: 2 crash",
		"2 raft 100 0s 1s: 2 crash",
		"2 etcd 100 0s 2s: 2 crash",
		"2 raft 100 0s 2s: 2 crash",
		"2 raft 200 0s 1s: 2 crash",
		"2 raft 200 0s 2s: 2 crash")
}

func TestAllScenariosLeaveOutWhatATargetRefusesAndWarnOnce(t *testing.T) {
	p := planned(t, "bench.backends=raft", "bench.scenarios=all", "bench.partitions=10,20", "bench.broker_processes=2")
	for _, line := range spell(jobsOf(p)) {
		if strings.Contains(line, "rolling") || !strings.Contains(line, "shutdown") {
			t.Errorf("a job is %q", line)
		}
	}
	if count := strings.Count(strings.Join(p.warnings, "\n"), "rolling is left out on raft"); count != 1 {
		t.Errorf("the warnings are %q", p.warnings)
	}
}

func TestTrialsAreSpreadOverAsManyRoundsAsTheyAllow(t *testing.T) {
	tests := map[string][]int{
		"":                               {1, 1, 1},
		"bench.trials=1":                 {1},
		"bench.trials=6":                 {1, 1, 2, 2},
		"bench.rounds=1":                 {3},
		"bench.rounds=5":                 {1, 1, 1, 1, 1},
		"bench.rounds=5 bench.trials=2":  {1, 1},
		"bench.rounds=3 bench.trials=12": {4, 4, 4},
	}
	for settings, want := range tests {
		got := planned(t, strings.Fields(settings)...).askedRounds()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %s", settings, diff)
		}
	}
}

func TestOnlyATargetThatWritesOneByOneIsGivenTheTimeForThat(t *testing.T) {
	jobs := jobsOf(planned(t, "bench.backends=etcd:classic,etcd"))
	oneByOne, batched := jobs[0].Shape.RecoveryLimit, jobs[1].Shape.RecoveryLimit
	if oneByOne != 20*time.Second || batched != 11*time.Second {
		t.Errorf("the limits are %v and %v", oneByOne, batched)
	}
}

func TestAStoreWithAFixedElectionIsGivenTheTimeForTwo(t *testing.T) {
	jobs := jobsOf(plannedWith(t, []backend.Driver{raft.Driver(), nats.Driver()}, "bench.backends=nats"))
	if limit := jobs[0].Shape.RecoveryLimit; limit != 29*time.Second {
		t.Errorf("the limit is %v", limit)
	}
}

func TestAllBackendsMeansEveryModeOfEachThatCanRun(t *testing.T) {
	drivers := []backend.Driver{raft.Driver(), postgres.Driver(), nats.Driver()}
	p := plannedWith(t, drivers, "bench.backends=nats:log,all", "postgres.bin_dir="+t.TempDir())
	var got []string
	for _, c := range p.cells {
		got = append(got, c.target.String())
	}
	if want := []string{"raft", "nats:classic", "nats", "nats:log"}; !slices.Equal(got, want) {
		t.Errorf("the targets are %v, want %v", got, want)
	}
}

func TestAClusterThatItsStartHasWarmedNeedsAWarmUpOnlyBeforeATakeover(t *testing.T) {
	for first, want := range map[string]string{"shutdown": "", "failover": "handover"} {
		sc, err := scenario.Find(first)
		if err != nil {
			t.Fatal(err)
		}
		c := cell{scenarios: []scenario.Scenario{sc}, needs: harness.Needs{WarmUp: "handover", StartWarmsWrites: true}}
		if got := c.warmUp(); got != want {
			t.Errorf("before %s the warm-up is %q", first, got)
		}
	}
}
