package broker_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/metadata"
)

func at(epoch, seq int64) backend.Position { return backend.Position{Epoch: epoch, Seq: seq} }

// snapshot returns an empty image at a position, from the controller of an epoch.
func snapshot(senderEpoch int64, p backend.Position) metadata.Update {
	u := metadata.SnapshotUpdate(p, metadata.NewImage().Snapshot())
	u.Epoch = senderEpoch
	return u
}

// change returns an update of one chunk, from the controller of an epoch.
func change(senderEpoch int64, from, to backend.Position) metadata.Update {
	b := metadata.NewBatch(metadata.NewImage())
	b.SetCluster(metadata.Cluster{ID: "c"})
	return metadata.Update{Epoch: senderEpoch, From: from, Chunks: []metadata.Chunk{{At: to, Bytes: b.Chunks()[0]}}}
}

// write applies records to an image.
func write(t *testing.T, img *metadata.Image, records func(*metadata.Batch)) {
	t.Helper()
	b := metadata.NewBatch(img)
	records(b)
	for _, chunk := range b.Chunks() {
		if err := img.Apply(chunk); err != nil {
			t.Fatal(err)
		}
	}
}

func TestViewTakesOnlyWhatBringsItForward(t *testing.T) {
	v := broker.NewView()
	accepts := func(what string, u metadata.Update) {
		t.Helper()
		if err := v.Accept(u); err != nil || v.Position() != u.Chunks[0].At {
			t.Fatalf("%s: got %v at %v, want it at %v", what, err, v.Position(), u.Chunks[0].At)
		}
	}
	refuses := func(what string, u metadata.Update, want error) {
		t.Helper()
		before := v.Position()
		if err := v.Accept(u); !errors.Is(err, want) || v.Position() != before {
			t.Fatalf("%s: got %v at %v, want %v at %v", what, err, v.Position(), want, before)
		}
	}

	accepts("a first snapshot", snapshot(2, at(2, 5)))
	accepts("the next change", change(2, at(2, 5), at(2, 6)))
	refuses("the same again", change(2, at(2, 5), at(2, 6)), broker.ErrGap)
	refuses("a change after a lost one", change(2, at(2, 7), at(2, 8)), broker.ErrGap)
	refuses("an overtaken snapshot", snapshot(2, at(2, 5)), broker.ErrGap)
	refuses("a change from a deposed controller", change(1, at(2, 6), at(2, 7)), broker.ErrStaleEpoch)
	refuses("a snapshot from a deposed controller", snapshot(1, at(1, 99)), broker.ErrStaleEpoch)

	// A controller that follows its successor's log may not know yet that it is deposed.
	accepts("a successor's change, passed on", change(2, at(2, 6), at(3, 7)))
	refuses("an overtaken snapshot after that", snapshot(2, at(2, 6)), broker.ErrGap)

	accepts("a new controller that counts afresh", snapshot(4, at(4, 1)))
	refuses("a snapshot without chunks", metadata.Update{Epoch: 4, Snapshot: true}, broker.ErrGap)
	truncated := snapshot(9, at(9, 0))
	truncated.Chunks = truncated.Chunks[:1]
	refuses("a truncated snapshot", truncated, backend.ErrUnusable)
}

// A summary is the parts of an image by which a view tells that a store has gone back.
type summary struct {
	registrations int64
	tombstones    int64
	hasOrders     bool
	// ordersDeleted says that the last tombstone is that of the topic "orders".
	ordersDeleted bool
}

func (s summary) snapshot(t *testing.T, p backend.Position) metadata.Update {
	orders := metadata.TopicRecord{ID: metadata.TopicID{1}, Name: "orders", Extent: 1}
	tombstone := metadata.Tombstone{Seq: s.tombstones, ID: metadata.TopicID{2}}
	if s.ordersDeleted {
		tombstone.ID = orders.ID
	}

	img := metadata.NewImage()
	write(t, img, func(b *metadata.Batch) {
		b.SetCluster(metadata.Cluster{ID: "c", LastBrokerEpoch: s.registrations})
		b.SetTombstone(tombstone)
		if s.hasOrders {
			b.SetTopic(orders)
			b.SetPartition(&orders.ID, 0, &metadata.Partition{Replicas: []int32{1}, Leadership: metadata.Leadership{ISR: 1}})
			orders.Count = 1
			b.SetTopic(orders)
		}
	})
	return metadata.SnapshotUpdate(p, img.Snapshot())
}

// viewOf returns a view at 1:1.
func viewOf(t *testing.T, s summary) *broker.View {
	v := broker.NewView()
	if err := v.Accept(s.snapshot(t, at(1, 1))); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestViewRefusesALaterSnapshotThatHasLostSomething(t *testing.T) {
	seen := summary{registrations: 3, tombstones: 2, hasOrders: true}
	for lost, later := range map[string]summary{
		"2 registrations, not 3":               {registrations: 2, tombstones: 2, hasOrders: true},
		"1 deletions and other changes, not 2": {registrations: 3, tombstones: 1, hasOrders: true},
		"topic orders is gone":                 {registrations: 4, tombstones: 2},
	} {
		v := viewOf(t, seen)
		err := v.Accept(later.snapshot(t, at(2, 1)))
		if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), lost) || v.Position() != at(1, 1) {
			t.Errorf("got %v at %v, want a refusal that says %q", err, v.Position(), lost)
		}
	}
}

func TestViewTakesALaterSnapshotInWhichATopicWasDeleted(t *testing.T) {
	deleted := summary{registrations: 3, tombstones: 3, ordersDeleted: true}
	for when, seen := range map[string]summary{
		"before the deletion": {registrations: 3, tombstones: 2, hasOrders: true},
		"during the deletion": {registrations: 3, tombstones: 3, hasOrders: true, ordersDeleted: true},
	} {
		if err := viewOf(t, seen).Accept(deleted.snapshot(t, at(2, 1))); err != nil {
			t.Errorf("a view from %s: %v", when, err)
		}
	}
}
