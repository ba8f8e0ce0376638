package modes

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/snapshots"
)

// mostDeletesPerTxn keeps the Txns that trim short, for the sake of the commits that queue behind them.
const mostDeletesPerTxn = 128

// takeSnapshots keeps the log short for as long as the term lasts. Commits never wait for it.
func (w *Writer) takeSnapshots() {
	var newest *manifest // nil until it has been read, and after a failure
	for {
		select {
		case <-w.appended:
		case <-w.life.Done():
			return
		}

		var err error
		newest, err = w.snapshotIfDue(w.life, newest)
		if err != nil && w.life.Err() == nil {
			w.replica.log.Warn("cannot take a snapshot; the next commit tries again", "error", err)
		}
	}
}

// snapshotIfDue takes the newest manifest, or nil if that is not known, and returns what is then the newest.
func (w *Writer) snapshotIfDue(ctx context.Context, newest *manifest) (*manifest, error) {
	if newest == nil {
		stored, err := w.reader.manifest(ctx)
		if err != nil {
			return nil, err
		}
		newest = &stored
	}

	appended := w.logBytes.Load() - newest.LogBytes
	if appended < snapshots.Threshold(w.reader.settings.SnapshotBytes, newest.Size) {
		return newest, nil
	}

	taken, err := w.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return &taken, nil
}

// snapshot stores the state and returns the manifest that is then the newest.
func (w *Writer) snapshot(ctx context.Context) (manifest, error) {
	// A manifest of unknown outcome must not land after its chunks have been trimmed away.
	if err := w.fence.settle(ctx); err != nil {
		return manifest{}, err
	}
	previous, err := w.reader.manifest(ctx)
	if err != nil {
		return manifest{}, err
	}
	// Trimming first stops terms that die in the middle of a snapshot from piling up chunks.
	if err := w.trim(ctx, previous); err != nil {
		return manifest{}, err
	}

	logBytes := w.logBytes.Load()
	at, chunks := w.reader.state.Snapshot()
	if at.Seq <= previous.At.Seq {
		// The previous snapshot has everything, so only the count towards the next one starts again.
		previous.LogBytes = logBytes
		return previous, nil
	}

	m := manifest{
		At:       at,
		Writer:   w.term.Epoch(),
		Chunks:   int64(len(chunks)),
		LogBytes: logBytes,
		Previous: previous.At.Seq,
	}
	for _, chunk := range chunks {
		m.Size += int64(len(chunk))
	}
	if err := w.writeSnapshot(ctx, m, chunks); err != nil {
		return manifest{}, err
	}
	w.replica.log.Info("took a snapshot", "position", m.At, "bytes", m.Size)
	return m, w.trim(ctx, m)
}

// writeSnapshot writes the chunks and then the manifest. It sends one at a time, so that a commit
// never finds more than one chunk ahead of it in the store.
func (w *Writer) writeSnapshot(ctx context.Context, m manifest, chunks [][]byte) error {
	for i, chunk := range chunks {
		name := m.chunkName(i)
		value := encodeValue(chunkHeader{At: m.At, Index: int64(i)}, chunk)
		if err := w.put(ctx, Snapshots, name, value); err != nil {
			return fmt.Errorf("writing %s/%s: %w", Snapshots, name, err)
		}
	}
	if err := w.put(ctx, Heads, manifestName, encodeValue(m, nil)); err != nil {
		return fmt.Errorf("writing the manifest: %w", err)
	}
	return nil
}

func (w *Writer) put(ctx context.Context, space Space, name string, value []byte) error {
	return w.fence.write(ctx, Txn{Space: space, Ops: []backend.Entry{{Key: name, Value: value}}})
}

// trim deletes every snapshot but keep. It deletes the log only up to the snapshot before keep,
// so that a standby that is a little behind need not start again.
func (w *Writer) trim(ctx context.Context, keep manifest) error {
	prefix := keep.chunkPrefix()
	ofAnotherSnapshot := func(name string) bool { return !strings.HasPrefix(name, prefix) }
	if err := w.deleteWhere(ctx, Snapshots, ofAnotherSnapshot); err != nil {
		return err
	}

	return w.deleteWhere(ctx, Log, func(name string) bool {
		seq, ok := entrySeq(name)
		return ok && seq <= keep.Previous
	})
}

func (w *Writer) deleteWhere(ctx context.Context, space Space, stale func(name string) bool) error {
	names, err := w.reader.list(ctx, space)
	if err != nil {
		return err
	}
	var deletions []backend.Entry
	for _, name := range names {
		if stale(name) {
			deletions = append(deletions, backend.Entry{Key: name})
		}
	}

	limits := w.reader.settings.Limits
	limits.Ops = min(limits.Ops, mostDeletesPerTxn)
	groups := []iter.Seq[backend.Entry]{slices.Values(deletions)}
	for packed := range pack(slices.Values(groups), limits) {
		if err := w.fence.write(ctx, Txn{Space: space, Ops: packed.ops}); err != nil {
			return fmt.Errorf("trimming %s: %w", space, err)
		}
	}
	return nil
}
