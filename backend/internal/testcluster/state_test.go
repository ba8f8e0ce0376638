package testcluster_test

import (
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func stream(chunks ...[]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, chunk := range chunks {
			if !yield(chunk, nil) {
				return
			}
		}
	}
}

func TestSnapshotRestoresOnlyWhenWholeAndInOrder(t *testing.T) {
	groups := []testcluster.Group{
		testcluster.Fill("large", 3, testcluster.MaxValueBytes),
		{testcluster.Put("gone", "x")},
		{testcluster.Delete("gone")},
	}
	want := testcluster.Data{}
	want.Apply(groups...)
	source := testcluster.NewState()
	for i, chunk := range testcluster.NewBatch(groups...).Chunks() {
		err := source.Apply(backend.Position{Epoch: 1, Seq: int64(i + 1)}, chunk)
		if err != nil || len(chunk) > backend.MaxChunkBytes {
			t.Fatalf("a chunk of %d bytes: %v", len(chunk), err)
		}
	}
	at, c := source.Snapshot()
	if len(c) != 3 {
		t.Fatalf("the snapshot has %d chunks, want 3", len(c))
	}

	state := testcluster.NewState()
	for name, bad := range map[string][][]byte{
		"empty":     nil,
		"truncated": c[:2],
		"reordered": {c[0], c[2], c[1]},
		"too long":  {c[0], c[1], c[2], c[2]},
		"torn":      {c[0], c[1], c[2][:100]},
		"a batch":   testcluster.NewBatch().Chunks(),
	} {
		err := state.Restore(at, stream(bad...))
		if !errors.Is(err, backend.ErrUnusable) || len(state.Data()) > 0 {
			t.Errorf("%s: got %v and %d keys, want ErrUnusable and no change", name, err, len(state.Data()))
		}
	}

	if err := state.Restore(at, stream(c...)); err != nil {
		t.Fatal(err)
	}
	if err := state.Data().Diff(want); err != nil || state.Position() != at {
		t.Errorf("restored to %v, want %v: %v", state.Position(), at, err)
	}
}

func TestApplyRefusesAllButTheNextGoodChunkAndThenStops(t *testing.T) {
	good := testcluster.NewBatch(testcluster.Group{testcluster.Put("k", "v")}).Chunks()[0]
	damaged := slices.Clone(good)
	damaged[len(damaged)/2]++
	next := backend.Position{Epoch: 2, Seq: 2}
	for name, c := range map[string]struct {
		at    backend.Position
		chunk []byte
	}{
		"a repeat":       {backend.Position{Epoch: 2, Seq: 1}, good},
		"a gap":          {backend.Position{Epoch: 2, Seq: 3}, good},
		"an older epoch": {backend.Position{Epoch: 1, Seq: 2}, good},
		"damaged bytes":  {next, damaged},
	} {
		state := testcluster.NewState()
		if err := state.Apply(backend.Position{Epoch: 2, Seq: 1}, good); err != nil {
			t.Fatal(err)
		}
		if err := state.Apply(c.at, c.chunk); !errors.Is(err, backend.ErrUnusable) {
			t.Errorf("%s: got %v, want ErrUnusable", name, err)
		}
		if state.Apply(next, good) == nil || state.Err() == nil {
			t.Errorf("%s: the State went on afterwards", name)
		}
	}
}
