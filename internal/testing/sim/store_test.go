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
	c *controllerProcess
}

func (t *faultyTerm) Confirm(ctx context.Context) error {
	if t.c.w.bug == skipConfirm {
		return nil
	}
	return t.Term.Confirm(ctx)
}

func (t *faultyTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	w := t.c.w
	if t.c.holdsTerm() {
		b = t.prepare(b)
	}
	at, err := t.Term.Commit(ctx, b)
	w.note("controller %d commits in epoch %d: at %v, error %v", t.c.id, t.Epoch(), at, err)

	if w.bug == showUncommitted && errors.Is(err, backend.ErrNotApplied) {
		next := backend.Position{Epoch: t.Epoch(), Seq: t.c.state.Position().Seq + 1}
		w.audit.checkUsable(t.c.state.Apply(next, b.Chunks()[0]))
	}

	w.audit.observe()
	if err == nil {
		w.audit.acknowledged(at)
	}
	for _, c := range w.clients {
		c.checkTopics()
	}
	return at, err
}

// prepare may set up a fault for the next commit, and returns the batch that the store is to get in place of b.
func (t *faultyTerm) prepare(b backend.Batch) backend.Batch {
	if wrong := t.batchOfBug(b); wrong != nil {
		return wrong
	}

	w := t.c.w
	switch {
	case w.chance(1):
		w.count("deposed between deciding and committing", t.c.id)
		w.store.Depose()
	case w.chance(4):
		w.count("commit not applied", t.c.id)
		w.store.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
	case w.chance(2):
		w.count("commit's reply lost", t.c.id)
		w.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})
	case w.chance(6):
		return t.cutShort(b)
	}
	return b
}

// cutShort lets only a part of a batch land.
func (t *faultyTerm) cutShort(b backend.Batch) backend.Batch {
	w := t.c.w
	if w.mode == memstore.Keys {
		w.count("keys cut", t.c.id)
		groups := len(slices.Collect(b.Groups()))
		w.store.FailNext(memstore.Fault{Outcome: memstore.Partial, Whole: w.random.IntN(groups), Subset: w.random.Uint64()})
		return b
	}

	w.count("log cut", t.c.id)
	w.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})
	chunk := b.Chunks()[0]
	size := 1 + w.random.IntN(len(chunk)-crc32.Size)
	for {
		if prefix, ok := firstRecords(t.c.state, chunk, size); ok {
			return prefix
		}
		size--
	}
}

// batchOfBug returns, now and then, the batch that the world's bug commits in place of b. Otherwise it returns nil.
func (t *faultyTerm) batchOfBug(b backend.Batch) backend.Batch {
	w := t.c.w
	img := imageOf(t.c.state)
	switch {
	case w.bug == dropWrites && w.chance(10):
		// A store of keys keeps nothing of this batch, but the controller applies it.
		return onlyChunks(b.Chunks())
	case w.bug == rollBack && w.chance(10):
		wrong := metadata.NewBatch(img)
		wrong.SetCluster(metadata.Cluster{ID: clusterID, LastBrokerEpoch: img.Cluster().LastBrokerEpoch / 2})
		return wrong
	case w.bug == fenceOnly && w.chance(10):
		fenced, _ := img.Broker(0)
		fenced.Fenced = true
		wrong := metadata.NewBatch(img)
		wrong.SetBroker(fenced)
		return wrong
	}
	return nil
}

// onlyChunks is a batch that has no keys and values.
type onlyChunks [][]byte

func (b onlyChunks) Chunks() [][]byte { return b }

func (onlyChunks) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(func(iter.Seq[backend.Entry]) bool) {}
}

// firstRecords returns the first bytes of a chunk as a batch, if they end with a whole record.
// The batches here fit one chunk, but in a large batch a chunk may end after any record.
func firstRecords(before *metadata.State, chunk []byte, size int) (backend.Batch, bool) {
	prefix := slices.Clone(chunk[:size])
	checksum := crc32.Checksum(prefix, crc32.MakeTable(crc32.Castagnoli))
	prefix = binary.LittleEndian.AppendUint32(prefix, checksum)

	// The bytes end with a whole record if a copy of the image takes them.
	img, err := metadata.ReadSnapshot(metadata.SnapshotUpdate(before.Snapshot()).Bytes())
	if err != nil {
		return nil, false
	}
	if err := img.Apply(prefix); err != nil {
		return nil, false
	}
	return onlyChunks{prefix}, true
}
