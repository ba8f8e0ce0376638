package broker

import (
	"encoding/json"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
)

// commit applies records to a controller's state.
func commit(t *testing.T, state *metadata.State, records func(*metadata.Batch)) {
	t.Helper()
	batch := metadata.NewBatch(metadata.NewImage())
	records(batch)
	for _, chunk := range batch.Chunks() {
		next := backend.Position{Epoch: 1, Seq: state.Position().Seq + 1}
		if err := state.Apply(next, chunk); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAppliedEventListsTheLeaderCountsThatChanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	writer, err := trace.Append(path, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = writer.Close() })
	h := New(Options{Log: slog.New(slog.DiscardHandler), Trace: writer})
	controller := metadata.NewState(1 << 20)
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	events := json.NewDecoder(file)

	type counts = map[int32]int
	expect := func(step string, u metadata.Update, want counts) {
		t.Helper()
		if err := h.accept(u); err != nil {
			t.Fatalf("%s: %v", step, err)
		}
		var event trace.Event
		if err := events.Decode(&event); err != nil || event.Kind != trace.Applied {
			t.Fatalf("%s: traced %+v, %v", step, event, err)
		}
		if diff := cmp.Diff(want, event.Leaders); diff != "" {
			t.Errorf("%s: %s", step, diff)
		}
	}
	changes := func() metadata.Update { return controller.Since(h.view.Position(), math.MaxInt) }
	wholeImage := func() metadata.Update { return metadata.SnapshotUpdate(controller.Snapshot()) }

	const big = math.MaxInt32
	topic := metadata.TopicRecord{ID: metadata.TopicID{1}, Name: "orders", Extent: 3}
	commit(t, controller, func(b *metadata.Batch) {
		b.SetTopic(topic)
		for i, replicas := range [][]int32{{0, 2}, {2, big}, {big, 0}} {
			p := metadata.Partition{Replicas: replicas, Leadership: metadata.Leadership{ISR: 3}}
			b.SetPartition(&topic.ID, int32(i), &p)
		}
	})
	expect("a hidden topic", changes(), nil)

	topic.Count = 3
	commit(t, controller, func(b *metadata.Batch) { b.SetTopic(topic) })
	expect("the topic appears", changes(), counts{0: 1, 2: 1, big: 1})

	commit(t, controller, func(b *metadata.Batch) {
		b.SetLeadership(&topic.ID, 0, &metadata.Leadership{ISR: 2, LeaderPlace: 1})
	})
	expect("an election", changes(), counts{0: 0, 2: 2})
	expect("the same image again", wholeImage(), nil)

	commit(t, controller, func(b *metadata.Batch) {
		b.SetLeadership(&topic.ID, 2, &metadata.Leadership{ISR: 1, LeaderPlace: metadata.NoLeader})
	})
	if err := h.accept(metadata.Update{From: controller.Position()}); err == nil {
		t.Fatal("the view took an update after a gap")
	}
	expect("a whole image after a gap", wholeImage(), counts{big: 0, metadata.NoLeader: 1})

	topic.Count = 0
	commit(t, controller, func(b *metadata.Batch) { b.SetTopic(topic) })
	expect("a deletion", changes(), counts{2: 0, metadata.NoLeader: 0})
}
