package bench_test

import (
	"context"
	"iter"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
)

// lossy is etcd, except that it acknowledges each change to a partition 0 without storing it.
// The controller and the brokers all believe in the change, so only a reading of the store can tell.
type lossy struct{ backend.Server }

func newLossy() lossy { return lossy{etcd.Driver().(backend.Server)} }

func (lossy) Describe() backend.Description {
	about := etcd.Driver().Describe()
	about.Name = "lossy"
	return about
}

func (lossy) Configure(c backend.Config) (backend.Store, error) {
	store, err := etcd.Driver().Configure(c)
	return lossyStore{store}, err
}

type lossyStore struct{ backend.Store }

func (s lossyStore) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	c, err := s.Store.Open(ctx, n)
	return lossyCoordinator{c}, err
}

type lossyCoordinator struct{ backend.Coordinator }

func (c lossyCoordinator) Campaign(ctx context.Context) (backend.Term, error) {
	term, err := c.Coordinator.Campaign(ctx)
	return lossyTerm{Term: term, written: map[string]bool{}}, err
}

type lossyTerm struct {
	backend.Term
	// written has the keys of the term's commits so far.
	written map[string]bool
}

func (t lossyTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	return t.Term.Commit(ctx, lossyBatch{Batch: b, written: t.written})
}

type lossyBatch struct {
	backend.Batch
	written map[string]bool
}

func (b lossyBatch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		for group := range b.Batch.Groups() {
			if !yield(b.withoutLost(group)) {
				return
			}
		}
	}
}

// withoutLost lets only the first write of each partition 0 through, which creates it.
func (b lossyBatch) withoutLost(group iter.Seq[backend.Entry]) iter.Seq[backend.Entry] {
	return func(yield func(backend.Entry) bool) {
		for entry := range group {
			isPartitionZero := strings.HasPrefix(entry.Key, "p") && strings.HasSuffix(entry.Key, "_0")
			if isPartitionZero && b.written[entry.Key] {
				continue
			}
			b.written[entry.Key] = true
			if !yield(entry) {
				return
			}
		}
	}
}
