package report

import "testing"

func TestAStoreIsNotCreditedWithWhatADesignDoes(t *testing.T) {
	zk := sixOfTarget("zk:batched", 200)
	etcd := sixOfTarget("etcd:batched", 90)
	raft := sixOfTarget("raft:log", 10)

	t.Run("raft has the only log", func(t *testing.T) {
		wantText(t, render(t, Table, runOf(zk, etcd, raft)), "The rows differ in design as well as in store")
	})

	t.Run("a log is fast on every store", func(t *testing.T) {
		got := render(t, Table, runOf(zk, etcd, raft, sixOfTarget("zk:log", 20), sixOfTarget("etcd:log", 10)))
		wantText(t, got,
			"In recovery, design counts for more than store. On the same store, batched writes take 9.00 to 10.0 times as long",
			"the slowest store takes 2.00 times as long",
			"zk:log/raft:log 2.00x (totals 1.01x), etcd:log/raft:log ~1.00x",
			"With detection, the first is 1.09 to 1.20 times and the second 1.01.")
		wantNoText(t, got, "The rows differ", "recovers fastest")
	})

	t.Run("a log is fast on raft alone", func(t *testing.T) {
		got := render(t, Table, runOf(zk, etcd, raft, sixOfTarget("zk:log", 100), sixOfTarget("etcd:log", 45)))
		wantText(t, got, "batched writes take 2.00 times as long", "the slowest store takes 10.0 times as long")
		wantNoText(t, got, "design counts for more", "Design counts for more")
	})
}
