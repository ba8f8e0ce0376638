package bench_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/testing/need"
)

// scenarioFile writes a user's scenario, and returns its path.
func scenarioFile(t *testing.T, name, steps string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name+".yaml")
	if err := os.WriteFile(path, []byte("steps: ["+steps+"]"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLeaderlessTimeAgreesWithTheProbeWhateverTheMilestones(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	scenarios := []string{
		"restart",
		"../configs/scenario-second-failure.yaml",
		scenarioFile(t, "pause", "{do: pause, who: victim, until: steady}"),
		scenarioFile(t, "other-order", "{do: kill, who: [controller, victim], until: [fenced, new-controller]}"),
		scenarioFile(t, "too-early", "{do: kill, who: victim}, {do: kill, who: controller, until: new-controller}"),
	}
	opts := options(t, "bench.scenarios="+strings.Join(scenarios, ","),
		"bench.backends=raft", "bench.probe=true", "bench.recovery_timeout=1m")

	const ledByVictim = 100
	for _, trial := range run(t, opts) {
		requireLeaderless(t, trial, ledByVictim)
		// A probe that was held up sees each change late, and says so.
		if len(trial.Flags) > 0 {
			t.Logf("%s is not compared with its probe: %q", trial.Scenario, trial.Flags)
			continue
		}
		traced, probed := trial.LeaderlessPartitionSeconds, trial.Client.LeaderlessPartitionSeconds
		if math.Abs(traced-probed) > 0.3*probed {
			t.Errorf("%s: the events give %.0f partition-seconds, and the probe %.0f", trial.Scenario, traced, probed)
		}
	}
}

func requireLeaderless(t *testing.T, trial bench.Trial, atLeast int) {
	t.Helper()
	if trial.Stuck() || trial.PartitionsLeaderless < atLeast || trial.LeaderlessPartitionSeconds <= 0 {
		t.Fatalf("want a recovery after %d or more were leaderless: %+v", atLeast, trial)
	}
}

func TestClusterThatLosesItsQuorumOrEveryBrokerHasNotRecovered(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	scenarios := []string{
		scenarioFile(t, "quorum", "{do: kill, who: store-follower}, {do: kill, who: store-follower, until: steady}"),
		scenarioFile(t, "brokers", "{do: kill, who: brokers, until: fenced}"),
	}
	opts := options(t, "bench.scenarios="+strings.Join(scenarios, ","),
		"bench.backends=raft", "bench.recovery_timeout=8s")

	for _, trial := range run(t, opts) {
		if !trial.Stuck() {
			t.Errorf("%s recovered in %.0f ms", trial.Scenario, trial.TotalMS)
		}
		if trial.Scenario == "brokers" && trial.PartitionsLeaderless != trial.Partitions {
			t.Errorf("without a broker, %d partitions were leaderless", trial.PartitionsLeaderless)
		}
	}
}
