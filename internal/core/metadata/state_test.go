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
		h := drawHistory(t)
		leader, reader := metadata.NewState(rapid.IntRange(0, 20_000).Draw(t, "retain")), metadata.NewState(0)
		has := rapid.IntRange(0, len(h.chunks)).Draw(t, "has")
		for i, chunk := range h.chunks {
			err := leader.Apply(position(i+1), chunk)
			if i < has {
				err = errors.Join(err, reader.Apply(position(i+1), chunk))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		for reader.Position() != leader.Position() {
			u := leader.Since(reader.Position(), rapid.IntRange(0, 2000).Draw(t, "limit"))
			var err error
			switch {
			case len(u.Chunks) == 0 || !u.Snapshot && u.From != reader.Position():
				t.Fatalf("a reader at %v gets %+v", reader.Position(), u)
			case u.Snapshot:
				err = reader.Restore(u.Chunks[0].At, u.Bytes())
			default:
				for _, c := range u.Chunks {
					err = errors.Join(err, reader.Apply(c.At, c.Bytes))
				}
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(imageOf(reader).Digest(), h.img.Digest()) {
			t.Fatal("the reader has another image")
		}
	})
}

func clusterChunk(epoch int) []byte {
	b := metadata.NewBatch(metadata.NewImage())
	b.SetCluster(metadata.Cluster{LastBrokerEpoch: int64(epoch)})
	return b.Chunks()[0]
}

func TestSinceGivesDeltasOnlyFromAPositionThatItRetains(t *testing.T) {
	const snapshot = -1
	s := metadata.NewState(3 * (cap(clusterChunk(0)) + 512))
	for seq := 1; seq <= 6; seq++ {
		if err := s.Apply(position(seq), clusterChunk(seq)); err != nil {
			t.Fatal(err)
		}
	}
	check := func(name string, from backend.Position, limit, want int) {
		t.Helper()
		u := s.Since(from, limit)
		if u.Snapshot != (want == snapshot) || !u.Snapshot && len(u.Chunks) != want || u.Snapshot && u.Chunks[0].At != s.Position() {
			t.Errorf("%s: got %+v, want %d chunks", name, u, want)
		}
	}
	check("up to date", position(6), 1000, 0)
	check("one behind", position(5), 1000, 1)
	check("just within reach", position(3), 1000, 3)
	check("over the limit", position(3), 1, 1)
	check("too old", position(2), 1000, snapshot)
	check("new", backend.Position{}, 1000, snapshot)
	check("diverged", backend.Position{Epoch: 1, Seq: 5}, 1000, snapshot)
	check("ahead", position(7), 1000, snapshot)

	if err := s.Restore(position(9), source(metadata.NewImage().Snapshot())); err != nil {
		t.Fatal(err)
	}
	check("from before a restore", position(5), 1000, snapshot)
	check("at a restore", position(9), 1000, 0)
}

func TestManySmallChangesAreNotAllRetained(t *testing.T) {
	s := metadata.NewState(1 << 30)
	for seq := 1; seq <= 5000; seq++ {
		if err := s.Apply(position(seq), clusterChunk(seq)); err != nil {
			t.Fatal(err)
		}
	}
	if old, recent := s.Since(position(900), 1), s.Since(position(1000), 1); !old.Snapshot || recent.Snapshot {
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
	if err := s.Apply(position(1), clusterChunk(1)); err != nil || !closed(changed) || closed(s.Changed()) {
		t.Fatalf("after a change: error %v, woken %t", err, closed(changed))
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
	if err := s.Apply(position(1), b.Chunks()[0]); !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "records at 1:1") {
		t.Fatalf("got %v", err)
	}
	if _, chunks := s.Snapshot(); !closed(s.Broken()) || len(chunks) > 0 || imageOf(s).TopicCount() > 0 {
		t.Error("the state is not marked broken, or shows half of the chunk")
	}
	if s.Apply(position(2), clusterChunk(1)) == nil || s.Restore(position(2), source(metadata.NewImage().Snapshot())) == nil {
		t.Error("the state went on")
	}
}
