package modes

import (
	"context"
	"fmt"
	"iter"

	"github.com/kctl/kctl/backend"
)

// chunkReads bounds the reads of chunks in flight, and so the memory that they hold.
const chunkReads = 8

// getChunks yields entries of the log, or chunks of a snapshot, in order.
func (r reader) getChunks(ctx context.Context, keys keyRange) iter.Seq2[backend.Entry, error] {
	return r.getMany(ctx, keys, min(r.settings.Limits.Reads, chunkReads))
}

// tail reads where the log ends.
func (r reader) tail(ctx context.Context) (tail, error) {
	value, err := r.get(ctx, Heads, TailName)
	if err != nil {
		return tail{}, err
	}
	if value != nil {
		return parseTail(value)
	}

	// A log that has lost its tail must not pass for an empty one.
	entries, err := r.list(ctx, Log)
	if err != nil {
		return tail{}, err
	}
	if len(entries) == 0 {
		return tail{}, nil
	}

	// The first append may have landed between the two reads.
	value, err = r.get(ctx, Heads, TailName)
	if err != nil {
		return tail{}, err
	}
	if value == nil {
		return tail{}, damaged(Heads, TailName, "is missing, though the log has entries")
	}
	return parseTail(value)
}

// manifest returns the manifest of the newest snapshot, which is zero if there is no snapshot.
func (r reader) manifest(ctx context.Context) (manifest, error) {
	value, err := r.get(ctx, Heads, manifestName)
	if err != nil || value == nil {
		return manifest{}, err
	}
	m, _, err := decodeValue[manifest](Heads, backend.Entry{Key: manifestName, Value: value})
	return m, err
}

// catchUp brings the state to end, or past it if a newer snapshot is all that there is to read.
func (r reader) catchUp(ctx context.Context, end tail) error {
	// An empty state starts from the newest snapshot.
	if r.state.Position().Seq == 0 && end.At.Seq > 0 {
		if err := r.restore(ctx); err != nil {
			return err
		}
	}

	for {
		missing, err := r.replay(ctx, end.At.Seq)
		if err != nil {
			return err
		}
		if missing == 0 {
			return nil
		}

		// If the entry has been trimmed, a snapshot covers it.
		if err := r.restore(ctx); err != nil {
			return err
		}
		if r.state.Position().Seq < missing {
			return damaged(Log, entryName(missing), "is missing, and no snapshot covers it")
		}
	}
}

// replay applies entries up to last. If an entry is missing, replay stops there and returns its Seq.
func (r reader) replay(ctx context.Context, last int64) (missing int64, err error) {
	first := r.state.Position().Seq + 1
	entries := keyRange{
		space: Log,
		count: int(max(last-first+1, 0)),
		name:  func(i int) string { return entryName(first + int64(i)) },
	}

	seq := first
	for entry, err := range r.getChunks(ctx, entries) {
		if err != nil {
			return 0, err
		}
		if entry.Value == nil {
			return seq, nil
		}
		if err := r.applyEntry(seq, entry); err != nil {
			return 0, err
		}
		seq++
	}
	return 0, nil
}

func (r reader) applyEntry(seq int64, entry backend.Entry) error {
	at, chunk, err := decodeValue[backend.Position](Log, entry)
	if err != nil {
		return err
	}
	if at.Seq != seq {
		return damaged(Log, entry.Key, "is damaged: it holds position "+at.String())
	}
	return r.apply(at, chunk)
}

// restore resets the state from the newest snapshot, if that is ahead of the state.
//
// A chunk may vanish because a newer snapshot has replaced the one being read. So a failure
// counts only if the manifest is still the same afterwards.
func (r reader) restore(ctx context.Context) error {
	var failed manifest
	var failure error
	for {
		newest, err := r.manifest(ctx)
		switch {
		case err != nil:
			return err
		case newest.At.Seq <= r.state.Position().Seq:
			return nil
		case newest == failed:
			return fmt.Errorf("restoring the snapshot at %s: %w", newest.At, failure)
		}

		failure = r.state.Restore(newest.At, r.snapshotChunks(ctx, newest))
		if failure == nil {
			return nil
		}
		failed = newest
	}
}

// snapshotChunks yields the checked payloads of a snapshot, and stops after the first error.
func (r reader) snapshotChunks(ctx context.Context, m manifest) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		keys := keyRange{space: Snapshots, count: int(m.Chunks), name: m.chunkName}
		want := chunkHeader{At: m.At}
		for entry, err := range r.getChunks(ctx, keys) {
			if err != nil {
				yield(nil, err)
				return
			}
			chunk, err := decodeSnapshotChunk(entry, want)
			if !yield(chunk, err) || err != nil {
				return
			}
			want.Index++
		}
	}
}

func decodeSnapshotChunk(e backend.Entry, want chunkHeader) ([]byte, error) {
	if e.Value == nil {
		return nil, damaged(Snapshots, e.Key, "is missing")
	}
	got, chunk, err := decodeValue[chunkHeader](Snapshots, e)
	if err != nil {
		return nil, err
	}
	if got != want {
		return nil, damaged(Snapshots, e.Key, "is damaged: it belongs elsewhere")
	}
	return chunk, nil
}
