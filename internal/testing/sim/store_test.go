package sim

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// A faultyTerm fails commits as the seed says, and has the store audited after each.
type faultyTerm struct {
	*memstore.Term
	c *controllerRun
}

func (t *faultyTerm) Confirm(ctx context.Context) error {
	if t.c.w.plant == skipConfirm {
		return nil
	}
	return t.Term.Confirm(ctx)
}

func (t *faultyTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	w := t.c.w
	if t.c.current() {
		b = t.sabotage(b)
	}
	at, err := t.Term.Commit(ctx, b)
	w.note("controller %d commits in epoch %d: at %v, error %v", t.c.id, t.Epoch(), at, err)
	if w.plant == showUncommitted && errors.Is(err, backend.ErrNotApplied) {
		next := backend.Position{Epoch: t.Epoch(), Seq: t.c.state.Position().Seq + 1}
		w.audit.usable(t.c.state.Apply(next, b.Chunks()[0]))
	}
	if w.audit.observe(); err == nil {
		w.audit.acknowledged(at)
	}
	for _, c := range w.clients {
		c.checkTopics()
	}
	return at, err
}

func (t *faultyTerm) sabotage(b backend.Batch) backend.Batch {
	w, id := t.c.w, t.c.id
	switch {
	case w.plant == dropWrites && w.mishap(10):
		return repacked{chunks: b.Chunks()}
	case w.plant == rollBack && w.mishap(10):
		return t.forge(func(img *metadata.Image, forged *metadata.Batch) {
			forged.SetCluster(metadata.Cluster{ID: clusterID, LastBrokerEpoch: img.Cluster().LastBrokerEpoch / 2})
		})
	case w.plant == fenceOnly && w.mishap(10):
		return t.forge(func(img *metadata.Image, forged *metadata.Batch) {
			victim, _ := img.Broker(0)
			victim.Fenced = true
			forged.SetBroker(victim)
		})
	case w.mishap(1):
		w.count("deposed between deciding and committing", id)
		w.store.Depose()
	case w.mishap(4):
		w.count("commit not applied", id)
		w.store.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
	case w.mishap(2):
		w.count("commit's reply lost", id)
		w.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})
	case !w.mishap(6):
	case w.mode == memstore.Keys:
		w.count("keys cut", id)
		groups := len(slices.Collect(b.Groups()))
		w.store.FailNext(memstore.Fault{Outcome: memstore.Partial, Whole: w.random.IntN(groups), Subset: w.random.Uint64()})
	default:
		w.count("log cut", id)
		w.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})
		chunk := b.Chunks()[0]
		for n := 1 + w.random.IntN(len(chunk)-crc32.Size); ; n-- {
			if prefix, ok := firstRecords(t.c.state, chunk, n); ok {
				return prefix
			}
		}
	}
	return b
}

func (t *faultyTerm) forge(write func(*metadata.Image, *metadata.Batch)) (forged *metadata.Batch) {
	t.c.state.Read(func(img *metadata.Image, _ backend.Position) {
		forged = metadata.NewBatch(img)
		write(img, forged)
	})
	return forged
}

// A repacked batch has only the packed view.
type repacked struct{ chunks [][]byte }

func (r repacked) Chunks() [][]byte { return r.chunks }
func (repacked) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(func(iter.Seq[backend.Entry]) bool) {}
}

// firstRecords returns the first n bytes of a chunk as a batch, if they end with a whole record.
// A small batch fits one chunk, but in a large one a chunk may end after any record.
func firstRecords(before *metadata.State, chunk []byte, n int) (backend.Batch, bool) {
	prefix := slices.Clone(chunk[:n])
	prefix = binary.LittleEndian.AppendUint32(prefix, crc32.Checksum(prefix, crc32.MakeTable(crc32.Castagnoli)))
	img, err := metadata.ReadSnapshot(metadata.SnapshotUpdate(before.Snapshot()).Bytes())
	return repacked{[][]byte{prefix}}, err == nil && img.Apply(prefix) == nil
}
