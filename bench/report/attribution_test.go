package report

import (
	"slices"
	"testing"

	"github.com/kctl/kctl/bench"
)

func TestAStoreIsNotCreditedWithWhatADesignDoes(t *testing.T) {
	zk := sixOfTarget("zk:batched", 200)
	etcd := sixOfTarget("etcd:batched", 90)
	raft := sixOfTarget("raft:log", 10)

	t.Run("raft has the only log", func(t *testing.T) {
		wantText(t, render(t, verbose, runOf(zk, etcd, raft)), "The rows differ in design as well as in store")
	})

	t.Run("a log is fast on every store", func(t *testing.T) {
		got := render(t, verbose, runOf(zk, etcd, raft, sixOfTarget("zk:log", 20), sixOfTarget("etcd:log", 10)))
		wantText(t, got,
			"In recovery, design counts for more than store. A log gains at least 9.00x (8.87-9.13) on batched writes, "+
				"and stores with a log differ by at most 2.00x (1.97-2.03).",
			"zk:log/raft:log 2.00x (1.97-2.03) or 1.01x (1.00-1.03) with detection")
		wantNoText(t, got, "The rows differ", "recovers fastest")
	})

	t.Run("a log is fast on every store in one scenario alone", func(t *testing.T) {
		fast := slices.Concat(zk, etcd, raft, sixOfTarget("zk:log", 20), sixOfTarget("etcd:log", 10))
		slow := slices.Concat(zk, etcd, raft, sixOfTarget("zk:log", 100), sixOfTarget("etcd:log", 45))
		wantText(t, render(t, Table, runOf(fast, inScenario("crash", slow))),
			"In recovery from failover, design counts for more than store. There, a log gains at least 9.00x")
	})

	t.Run("a log is fast on raft alone", func(t *testing.T) {
		got := render(t, HTML, runOf(zk, etcd, raft, sixOfTarget("zk:log", 100), sixOfTarget("etcd:log", 45)))
		wantNoText(t, got, "counts for more")
	})
}

func TestDesignsAndStoresArePairedWhateverTheirNames(t *testing.T) {
	mine := sixOfTarget("mine:batched", 200)
	yours := sixOfTarget("yours:batched", 100)
	yourLog := sixOfTarget("yours:log", 10)

	wantText(t, render(t, verbose, runOf(mine, yourLog)), "add mine:log to tell the two apart")

	got := render(t, verbose, runOf(mine, yours, yourLog, sixOfTarget("mine:log", 20)))
	wantText(t, got,
		"mine:batched/mine:log 10.0x", "yours:batched/yours:log 10.0x",
		"mine:batched/yours:batched 2.00x", "mine:log/yours:log 2.00x")
}

func TestDesignIsSaidToCountForMoreOnlyWhereTheRoundsShowIt(t *testing.T) {
	// In each round of the failover, a log gains 2, 3 or 20 times. The median gain is above the stores' gap of 2.
	logs := slices.Concat(sixOfTarget("raft:log", 10)[:3], sixOfTarget("etcd:log", 20)[:3])
	unsteady := edited(trialsOf("etcd", 40, 60, 400), func(t *bench.Trial) {
		t.Mode = "batched"
		t.FailureTimeoutMS = 1000
	})
	failover := slices.Concat(logs, unsteady)
	wantNoText(t, render(t, Table, runOf(failover)), "counts for more")

	shutdown := inScenario("shutdown", logs, sixOfTarget("etcd:batched", 200)[:3])
	wantText(t, render(t, Table, runOf(failover, shutdown)), "In recovery from shutdown, design counts for more")
}
