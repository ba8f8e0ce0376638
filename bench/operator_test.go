package bench_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

func TestClientsFeelEachFaultAtEachTimeout(t *testing.T) {
	t.Parallel()
	const ownFile = "../configs/scenario-second-failure.yaml"
	opts := options(t, "bench.scenarios=failover,crash,"+ownFile, "bench.backends=raft",
		"bench.probe=true", "bench.load=20",
		"bench.failure_timeouts=2s,1500ms", "bench.min_insync_replicas=3", "bench.recovery_timeout=1m")
	trials := run(t, opts)
	if len(trials) != 6 || trials[0].FailureTimeoutMS != 1500 || trials[5].FailureTimeoutMS != 2000 {
		t.Fatalf("the trials are %+v", trials)
	}
	wantScenarioInManifest(t, opts.Set["bench.out"], ownFile)

	for _, trial := range trials {
		switch trial.Scenario {
		case "failover":
			wantFeltAsFailover(t, undisturbed(t, opts, trial))
		case "crash":
			wantFeltAsCrash(t, undisturbed(t, opts, trial))
		default:
			requireClientFigures(t, trial)
		}
	}
}

func wantScenarioInManifest(t *testing.T, out, file string) {
	t.Helper()
	saved, err := bench.Read(out)
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if got := saved.Manifest.Scenarios[0].Text; got != string(text) {
		t.Errorf("the manifest has the scenario\n%s", got)
	}
}

func requireClientFigures(t *testing.T, trial bench.Trial) {
	t.Helper()
	if trial.Client == nil || trial.Load == nil || trial.Load.Writes == 0 || trial.Stuck() {
		t.Fatalf("a figure is missing: %+v", trial)
	}
}

// leastOutageMS holds however slow the machine is, since no client can be served before the fault is detected.
func leastOutageMS(trial bench.Trial) float64 { return trial.Phases.Detect / 2 }

func hasSpan(trial bench.Trial, lane, what string) bool {
	return slices.ContainsFunc(trial.Timeline, func(span bench.Span) bool {
		return span.Lane == lane && strings.HasPrefix(span.What, what)
	})
}

func wantFeltAsFailover(t *testing.T, trial bench.Trial) {
	t.Helper()
	requireClientFigures(t, trial)
	least := leastOutageMS(trial)
	if trial.Client.WriteOutageMS < least || trial.Client.StaleMetadataMS > 0 {
		t.Errorf("a failover felt like %+v", trial.Client)
	}
	if trial.Load.MaxMS < least {
		t.Errorf("a failover held up no write of the load: %+v", trial.Load)
	}
	if !hasSpan(trial, "old controller", "kill") {
		t.Errorf("the timeline lacks the kill: %+v", trial.Timeline)
	}
}

func wantFeltAsCrash(t *testing.T, trial bench.Trial) {
	t.Helper()
	requireClientFigures(t, trial)
	const ledByVictim = 100
	least := leastOutageMS(trial)
	if trial.Client.StaleMetadataMS < least || trial.Client.LeaderlessPartitionSeconds < ledByVictim*least/1000 {
		t.Errorf("a crash felt like %+v", trial.Client)
	}
	if !hasSpan(trial, "client", "stale") {
		t.Errorf("the timeline lacks the stale metadata: %+v", trial.Timeline)
	}
	if trial.PartitionsUnderMinISR != 300 || len(trial.WorstTopics) != 3 || trial.WorstTopics[0].UnderMinISR != 100 {
		t.Errorf("a crash did this harm: %+v", trial)
	}
}
