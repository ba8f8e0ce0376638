package bench_test

import (
	"os"
	"testing"

	"github.com/kctl/kctl/bench"
)

func dryRun(t *testing.T, opts bench.Options) *bench.Plan {
	t.Helper()
	plan, err := bench.DryRun(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestADryRunListsEveryJobWithItsCostsAndLeavesNothing(t *testing.T) {
	opts := options(t, "bench.backends=raft,etcd:log", "bench.trials=6", "bench.rounds=3")
	plan := dryRun(t, opts)

	if len(plan.Jobs) != 6 || plan.Trials != 24 || plan.EstimateS < 10 || plan.MemoryBytes == 0 || plan.DiskBytes == 0 {
		t.Fatalf("the plan is %+v", plan)
	}
	if j := plan.Jobs[2]; j.Round != 2 || j.Backend != "etcd" || j.Mode != "log" || j.Partitions != 300 || j.Trials != 4 {
		t.Errorf("the third job is %+v", j)
	}
	if _, err := os.Stat(opts.Set["bench.out"]); err == nil {
		t.Error("the results directory was made")
	}
}

func TestADryRunLogsInToNoHost(t *testing.T) {
	// Without a PATH there is no ssh, so any login would fail.
	t.Setenv("PATH", "")
	if plan := dryRun(t, options(t, "bench.backends=raft", "hosts=a,b,c")); plan.Jobs[0].Network != "hosts" {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestABudgetTakesTheSameTrialsFromEveryTarget(t *testing.T) {
	plan := dryRun(t, options(t, "bench.backends=raft,etcd", "bench.trials=100", "bench.budget=2m"))

	trials := map[string]int{}
	for _, j := range plan.Jobs {
		trials[j.Backend] += j.Trials
	}
	if plan.EstimateS > 121 || plan.EstimateS < 100 || trials["raft"] != trials["etcd"] || len(plan.Jobs) != 8 {
		t.Errorf("the plan has the trials %v: %+v", trials, plan)
	}
	wantRefusal(t, options(t, "bench.backends=raft,etcd", "bench.budget=1s"), "one trial of each scenario")
	wantRefusal(t, options(t, "bench.backends=raft", "bench.budget=-1s"), "bench.budget")
}
