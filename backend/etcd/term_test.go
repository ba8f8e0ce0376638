package etcd

import (
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestPausedHolderIsRefusedByTheStore(t *testing.T) {
	t.Parallel()
	setK := func(value string) testcluster.Group { return testcluster.Group{testcluster.Put("k", value)} }
	for _, mode := range []string{modes.Batched, modes.LogMode} {
		t.Run(mode, func(t *testing.T) {
			c := start(t, testcluster.Config{Mode: mode})
			testcluster.Open(t, c.Controllers...)
			old := testcluster.Elect(t, c.Controllers[0])
			lease := old.Term.(*term).lease
			want := testcluster.Data{}

			// As after a pause, the client has given the lease up. While the lease lasts, etcd still takes the write.
			lease.End(client.ErrCutOff)
			commit(t, old, want, setK("while the lease lasts"))

			revoke(t, admin(t, c), lease)
			successor := testcluster.Elect(t, c.Controllers[1])
			commit(t, successor, want, setK("from the successor"))

			_, err := old.Commit(testcluster.Context(t), testcluster.NewBatch(setK("too late")))
			wantError(t, err, backend.ErrFenced)
			must(t, stored(t, c.Store).Diff(want))
		})
	}
}

func TestWriteThatArrivesAfterABarrierDoesNotLand(t *testing.T) {
	t.Parallel()
	current := electFirst(t, start(t, testcluster.Config{})).Term.(*term)
	ctx := testcluster.Context(t)
	write := current.fencedTxn(current.node.layout.root, modes.Txn{Ops: []backend.Entry{testcluster.Put("late", "x")}})

	for _, wantLanded := range []bool{true, false} {
		reply, err := current.node.client.TryTxn(ctx, write)
		must(t, err)
		if reply.Succeeded != wantLanded {
			t.Fatalf("the write landed: %t, want %t", reply.Succeeded, wantLanded)
		}
		must(t, current.Barrier(ctx))
	}
}
