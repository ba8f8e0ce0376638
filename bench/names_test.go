package bench_test

import "testing"

func TestNameThatTheClusterLacksIsRefusedBeforeItStarts(t *testing.T) {
	for step, want := range map[string]string{
		"{do: kill, who: 4, until: steady}":         "there is no node 4; the brokers' ids are from 1 to 3",
		"{do: kill, who: store-4, until: steady}":   "the store's members are store-1 to store-3",
		"{do: kill, who: zone:a, until: steady}":    "give --network zones",
		"{do: kill, who: 9001, until: fenced}":      "only a broker is fenced",
		"{do: kill, who: 2, until: new-controller}": "needs the controller among who",
	} {
		file := scenarioFile(t, "mine", step)
		wantRefusal(t, options(t, "bench.backends=raft", "bench.scenarios="+file), want)
	}
}

func TestFileNamesABrokerAndAMemberWhereTheControllersAreTheStore(t *testing.T) {
	t.Parallel()
	file := scenarioFile(t, "mine", "{do: kill, who: [2, store-3], until: [fenced, steady]}")
	trial := run(t, options(t, "bench.backends=raft", "bench.scenarios="+file, "bench.recovery_timeout=2m"))[0]
	if !trial.Verified || trial.Stuck() || trial.PartitionsChanged < 300 {
		t.Errorf("got %+v", trial)
	}
}
