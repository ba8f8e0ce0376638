package remote_test

import (
	"testing"

	"github.com/kctl/kctl/internal/testing/need"
)

func TestKafkaRunsOnHostsOnlyWhenTheUserAllowsPlaintext(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	need.ZooKeeper(t)
	h := startHosts(t)
	const flags = "HOSTS --backends kafka:zk,kafka --partitions 300 --brokers 3 --trials 1 --failure-timeout 3s"
	h.kctl(2, "bench "+flags, "--insecure")

	trials := h.bench("out", flags+" --insecure").Trials
	for _, trial := range trials {
		// If the clocks were not corrected, a time between two hosts would be minutes.
		if !trial.Verified || trial.TotalMS <= 0 || trial.TotalMS > 60_000 {
			t.Errorf("got %+v", trial)
		}
	}
	if len(trials) != 4 {
		t.Errorf("got %d trials, want 4", len(trials))
	}
	h.must(h.checkNothingLeft())
}

func TestAWholeClusterIsWatchedAndWrittenToThroughSSH(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	h := startHosts(t)

	const flags = "HOSTS --backends kafka:full --partitions 30 --brokers 3 --trials 1 --insecure"
	trial := h.bench("out", "crash "+flags).Trials[0]
	// If the clocks were not corrected, a time between two hosts would be minutes.
	if moved := trial.Marks.LeadersMoved; moved <= 0 || moved > 60_000 || trial.Producer.Acknowledged == 0 {
		t.Errorf("got %+v and %+v", trial.Marks, trial.Producer)
	}
	h.must(h.checkNothingLeft())
}
