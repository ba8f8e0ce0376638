package modes

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// A rereader is a Batch that asks for three keys to be read again.
type rereader struct {
	backend.Batch
	untimed bool
}

func (rereader) Rereads() []string { return []string{"a", "b", "c"} }
func (r rereader) Untimed() bool   { return r.untimed }

func TestClassicRereadsBeforeItWritesUnlessNobodyTimesIt(t *testing.T) {
	s, err := Configure(backend.Config{Mode: Classic}, smallLimits())
	must(t, err)
	cases := []struct {
		untimed     bool
		reads, txns int
	}{
		{untimed: false, reads: 3, txns: 40},
		{untimed: true, reads: 0, txns: 10},
	}
	for _, c := range cases {
		store := newFakeStore()
		term := store.leadNewNode(t, s)
		store.reads = 0
		var txns atomic.Int32
		store.onWrite = func(_ context.Context, _ Txn, land func() error) error {
			txns.Add(1)
			if store.reads != c.reads {
				t.Errorf("untimed %t: a write came after %d reads", c.untimed, store.reads)
			}
			return land()
		}

		batch := rereader{Batch: testcluster.NewBatch(testcluster.Fill("k", 40, 1)), untimed: c.untimed}
		_, err := term.writer.Commit(t.Context(), batch)
		must(t, err)

		if int(txns.Load()) != c.txns {
			t.Errorf("untimed %t: got %d txns", c.untimed, txns.Load())
		}
	}
}
