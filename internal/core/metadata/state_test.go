package metadata_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// position spreads chunks over terms, as a log does.
func position(seq int) backend.Position {
	return backend.Position{Epoch: int64(seq+2) / 3, Seq: int64(seq)}
}

func TestReaderAtAnyPositionIsBroughtUpToDate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t)
		controller := metadata.NewState(rapid.IntRange(0, 20_000).Draw(t, "retain"))
		reader := metadata.NewState(0)
		readerHas := rapid.IntRange(0, len(s.chunks)).Draw(t, "has")
		for i, chunk := range s.chunks {
			must(t, controller.Apply(position(i+1), chunk))
			if i < readerHas {
				must(t, reader.Apply(position(i+1), chunk))
			}
		}

		for reader.Position() != controller.Position() {
			limit := rapid.IntRange(0, 2000).Draw(t, "limit")
			takeUpdate(t, reader, controller.Since(reader.Position(), limit))
		}
		if !bytes.Equal(imageOf(reader).Digest(), s.img.Digest()) {
			t.Fatal("the reader has another image")
		}
	})
}

func takeUpdate(t *rapid.T, reader *metadata.State, u metadata.Update) {
	follows := u.Snapshot || u.From == reader.Position()
	if len(u.Chunks) == 0 || !follows {
		t.Fatalf("a reader at %v gets %+v", reader.Position(), u)
	}

	if u.Snapshot {
		must(t, reader.Restore(u.Chunks[0].At, u.Bytes()))
		return
	}
	for _, c := range u.Chunks {
		must(t, reader.Apply(c.At, c.Bytes))
	}
}

func clusterChunk(epoch int) []byte {
	b := metadata.NewBatch(metadata.NewImage())
	b.SetCluster(metadata.Cluster{LastBrokerEpoch: int64(epoch)})
	return b.Chunks()[0]
}

func TestSinceGivesDeltasOnlyFromAPositionThatItRetains(t *testing.T) {
	// The state has room for three chunks, each of which is charged 512 bytes more than it has.
	s := metadata.NewState(3 * (cap(clusterChunk(0)) + 512))
	for seq := 1; seq <= 6; seq++ {
		must(t, s.Apply(position(seq), clusterChunk(seq)))
	}

	const ample = 1000
	getsChunks := func(reader string, u metadata.Update, want int) {
		t.Helper()
		if u.Snapshot || len(u.Chunks) != want {
			t.Errorf("a reader that is %s gets %+v, want %d chunks", reader, u, want)
		}
	}
	getsSnapshot := func(reader string, u metadata.Update) {
		t.Helper()
		if !u.Snapshot || u.Chunks[0].At != s.Position() {
			t.Errorf("a reader that is %s gets %+v, want a snapshot", reader, u)
		}
	}

	getsChunks("up to date", s.Since(position(6), ample), 0)
	getsChunks("one behind", s.Since(position(5), ample), 1)
	getsChunks("just within reach", s.Since(position(3), ample), 3)
	getsChunks("limited to one byte", s.Since(position(3), 1), 1)
	getsSnapshot("too old", s.Since(position(2), ample))
	getsSnapshot("new", s.Since(backend.Position{}, ample))
	getsSnapshot("diverged", s.Since(backend.Position{Epoch: 1, Seq: 5}, ample))
	getsSnapshot("ahead", s.Since(position(7), ample))

	must(t, s.Restore(position(9), source(metadata.NewImage().Snapshot())))
	getsSnapshot("from before a restore", s.Since(position(5), ample))
	getsChunks("at a restore", s.Since(position(9), ample), 0)
}

func TestManySmallChangesAreNotAllRetained(t *testing.T) {
	s := metadata.NewState(1 << 30)
	for seq := 1; seq <= 5000; seq++ {
		if err := s.Apply(position(seq), clusterChunk(seq)); err != nil {
			t.Fatal(err)
		}
	}

	old := s.Since(position(900), 1)
	recent := s.Since(position(1000), 1)
	if !old.Snapshot || recent.Snapshot {
		t.Errorf("4,100 behind gets a snapshot: %v; 4,000 behind: %v", old.Snapshot, recent.Snapshot)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestEachChangeWakesReadersAndOutdatesTheSnapshot(t *testing.T) {
	s := metadata.NewState(0)
	_, before := s.Snapshot()
	changed := s.Changed()

	must(t, s.Apply(position(1), clusterChunk(1)))
	if !closed(changed) || closed(s.Changed()) {
		t.Fatalf("an earlier reader is woken: %t; a later one: %t", closed(changed), closed(s.Changed()))
	}
	if at, after := s.Snapshot(); at != position(1) || bytes.Equal(before[0], after[0]) {
		t.Error("the snapshot is the old one")
	}
}

// KAFKA-14275
func TestStateThatCannotApplyAChunkTakesNoMore(t *testing.T) {
	s := metadata.NewState(0)
	b := bulk(imageOf(s), 1)
	b.RemoveTopic(metadata.TopicID{9})

	err := s.Apply(position(1), b.Chunks()[0])
	if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "records at 1:1") {
		t.Fatalf("got %v", err)
	}
	_, chunks := s.Snapshot()
	if !closed(s.Broken()) || len(chunks) > 0 || imageOf(s).TopicCount() > 0 {
		t.Error("the state is not marked broken, or shows half of the chunk")
	}

	if err := s.Apply(position(2), clusterChunk(1)); err == nil {
		t.Error("the state took another chunk")
	}
	if err := s.Restore(position(2), source(metadata.NewImage().Snapshot())); err == nil {
		t.Error("the state took a snapshot")
	}
}
