package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/metadata"
)

func at(epoch, seq int64) backend.Position { return backend.Position{Epoch: epoch, Seq: seq} }

func snapshot(sender int64, p backend.Position) metadata.Update {
	u := metadata.SnapshotUpdate(p, metadata.NewImage().Snapshot())
	u.Epoch = sender
	return u
}

func delta(sender int64, from, to backend.Position) metadata.Update {
	b := metadata.NewBatch(metadata.NewImage())
	b.SetCluster(metadata.Cluster{ID: "c"})
	return metadata.Update{Epoch: sender, From: from, Chunks: []metadata.Chunk{{At: to, Bytes: b.Chunks()[0]}}}
}

func TestViewTakesOnlyWhatBringsItForward(t *testing.T) {
	truncated := snapshot(9, at(9, 0))
	truncated.Chunks = truncated.Chunks[:1]
	v := broker.NewView()
	for _, step := range []struct {
		name   string
		update metadata.Update
		err    error
		after  backend.Position
	}{
		{"a first snapshot", snapshot(2, at(2, 5)), nil, at(2, 5)},
		{"the next change", delta(2, at(2, 5), at(2, 6)), nil, at(2, 6)},
		{"the same again", delta(2, at(2, 5), at(2, 6)), broker.ErrGap, at(2, 6)},
		{"a change after a lost one", delta(2, at(2, 7), at(2, 8)), broker.ErrGap, at(2, 6)},
		{"an overtaken snapshot", snapshot(2, at(2, 5)), broker.ErrGap, at(2, 6)},
		{"a change from a deposed controller", delta(1, at(2, 6), at(2, 7)), broker.ErrStaleEpoch, at(2, 6)},
		{"a snapshot from one", snapshot(1, at(1, 99)), broker.ErrStaleEpoch, at(2, 6)},
		// A controller that follows its successor's log may not know yet that it is deposed.
		{"a successor's change, passed on", delta(2, at(2, 6), at(3, 7)), nil, at(3, 7)},
		{"an overtaken snapshot after that", snapshot(2, at(2, 6)), broker.ErrGap, at(3, 7)},
		{"a new controller that counts afresh", snapshot(4, at(4, 1)), nil, at(4, 1)},
		{"an empty snapshot", metadata.Update{Epoch: 4, Snapshot: true}, broker.ErrGap, at(4, 1)},
		{"a truncated one", truncated, backend.ErrUnusable, at(4, 1)},
	} {
		if err := v.Accept(step.update); !errors.Is(err, step.err) || v.Position() != step.after {
			t.Fatalf("%s: got %v at %v, want %v at %v", step.name, err, v.Position(), step.err, step.after)
		}
	}
}

func TestViewRefusesALaterSnapshotThatHasLostSomething(t *testing.T) {
	id := metadata.NewTopicID()
	image := func(registrations, deletions int64, deleted metadata.TopicID, topic bool) [][]byte {
		img := metadata.NewImage()
		write(t, img, func(b *metadata.Batch) {
			b.SetCluster(metadata.Cluster{ID: "c", LastBrokerEpoch: registrations})
			b.SetTombstone(metadata.Tombstone{Seq: deletions, ID: deleted})
			if topic {
				b.SetTopic(metadata.TopicRecord{ID: id, Name: "orders", Extent: 1})
				b.SetPartition(&id, 0, &metadata.Partition{Replicas: []int32{1}, Leadership: metadata.Leadership{ISR: 1}})
				b.SetTopic(metadata.TopicRecord{ID: id, Name: "orders", Count: 1, Extent: 1})
			}
		})
		return img.Snapshot()
	}
	other := metadata.NewTopicID()
	seen := image(3, 2, other, true)
	for _, c := range []struct {
		before, after [][]byte
		lost          string
	}{
		{seen, image(2, 2, other, true), "2 registrations, not 3"},
		{seen, image(3, 1, other, true), "1 deletions and other changes, not 2"},
		{seen, image(4, 2, other, false), "topic orders is gone"},
		{seen, image(3, 3, id, false), ""},
		{image(3, 3, id, true), image(3, 3, id, false), ""},
	} {
		v := broker.NewView()
		err := errors.Join(v.Accept(metadata.SnapshotUpdate(at(1, 1), c.before)), v.Accept(metadata.SnapshotUpdate(at(2, 1), c.after)))
		refused := errors.Is(err, backend.ErrUnusable) && strings.Contains(err.Error(), c.lost) && v.Position() == at(1, 1)
		if c.lost == "" && err != nil || c.lost != "" && !refused {
			t.Errorf("with %q lost, got %v at %v", c.lost, err, v.Position())
		}
	}
}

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

// A run is broker 1's lifecycle, and its view.
type run struct {
	*broker.Lifecycle
	t   *testing.T
	img *metadata.Image
}

// registered returns a run that has been given epoch 5, which it has yet to see.
func registered(t *testing.T) run {
	r := run{broker.NewLifecycle(&api.RegisterRequest{Broker: 1, Incarnation: 7}), t, metadata.NewImage()}
	r.expect(1, "register")
	if err := r.Registered(&api.RegisterReply{BrokerEpoch: 5}); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r run) sees(b metadata.Broker) {
	write(r.t, r.img, func(batch *metadata.Batch) {
		batch.SetCluster(metadata.Cluster{LastBrokerEpoch: b.Epoch})
		batch.SetBroker(b)
	})
}

func (r run) expect(controllerEpoch int64, want string) *api.HeartbeatRequest {
	r.t.Helper()
	registration, heartbeat := r.Next(r.img, controllerEpoch)
	got := "nothing"
	switch {
	case registration != nil:
		got = "register"
	case heartbeat.GetWantShutdown():
		got = "shut down"
	case heartbeat != nil:
		got = "unfence"
	}
	if got != want {
		r.t.Fatalf("it asks for: %s; want: %s", got, want)
	}
	return heartbeat
}

// KAFKA-13959
func TestStartingBrokerNeedOnlyReachItsOwnRegistration(t *testing.T) {
	r := registered(t)
	r.sees(metadata.Broker{ID: 1, Epoch: 4, Fenced: true})
	r.expect(1, "nothing")
	r.sees(metadata.Broker{ID: 1, Epoch: 5, Fenced: true})
	r.expect(1, "unfence")
}

func TestFencedBrokerAsksEachControllerUntilItIsAnswered(t *testing.T) {
	r := registered(t)
	r.sees(metadata.Broker{ID: 1, Epoch: 5, Fenced: true})
	r.expect(1, "unfence")
	r.Answered(r.expect(1, "unfence"), &api.HeartbeatReply{}, 1)
	r.expect(1, "nothing")
	r.expect(2, "unfence")
	r.sees(metadata.Broker{ID: 1, Epoch: 5})
	r.expect(2, "nothing")
}

func TestBrokerRegistersAgainWhenItMayHaveBeenForgotten(t *testing.T) {
	for name, event := range map[string]func(run){
		"Unregistered": func(r run) { write(r.t, r.img, func(b *metadata.Batch) { b.RemoveBroker(1) }) },
		"Replaced":     func(r run) { r.sees(metadata.Broker{ID: 1, Epoch: 6}) },
		"InDoubt":      run.Doubt,
		"StaleEpoch": func(r run) {
			r.Answered(r.expect(1, "unfence"), &api.HeartbeatReply{Result: api.Refuse(api.StaleBrokerEpoch, "stale")}, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := registered(t)
			r.sees(metadata.Broker{ID: 1, Epoch: 5, Fenced: true})
			event(r)
			r.expect(1, "register")
		})
	}
}

func TestStoppingBrokerIsDoneOnlyWithLeaveOrWithoutARegistration(t *testing.T) {
	for _, last := range []*api.HeartbeatReply{{ShouldShutdown: true}, {Result: api.Refuse(api.StaleBrokerEpoch, "stale")}} {
		r := registered(t)
		r.Stop()
		if r.Answered(r.expect(1, "shut down"), &api.HeartbeatReply{}, 1); r.Done() {
			t.Fatal("it is done without leave")
		}
		if r.Answered(r.expect(1, "shut down"), last, 1); !r.Done() {
			t.Errorf("it is not done after %v", last)
		}
		r.expect(1, "nothing")
	}
}

// shrunk returns an image in which brokers 1 and 2 lead by turns, and 3, now fenced, is in no ISR.
func shrunk(t *testing.T, partitions int32) *metadata.Image {
	img, r := metadata.NewImage(), metadata.TopicRecord{ID: metadata.TopicID{1}, Name: "orders", Extent: partitions}
	write(t, img, func(b *metadata.Batch) {
		for id := int32(1); id <= 3; id++ {
			b.SetBroker(metadata.Broker{ID: id, Epoch: int64(10 * id), Incarnation: uint64(id), Fenced: id == 3})
		}
		b.SetTopic(r)
		for i := range partitions {
			b.SetPartition(&r.ID, i, &metadata.Partition{Replicas: []int32{1, 2, 3}, Leadership: metadata.Leadership{ISR: 3, LeaderPlace: int8(i % 2), PartitionEpoch: 4}})
		}
		r.Count = partitions
		b.SetTopic(r)
	})
	return img
}

func TestLeaderAsksToExpandOnceAFollowerIsActiveAndSettled(t *testing.T) {
	img, e := shrunk(t, 3), broker.Expander{Incarnation: 1}
	expect := func(records func(*metadata.Batch), want string) {
		t.Helper()
		write(t, img, records)
		var got strings.Builder
		for _, req := range e.Requests(img) {
			fmt.Fprint(&got, req.BrokerEpoch, req.MemberEpochs, req.Topics[0].Partitions, req.Topics[0].PartitionEpochs, req.Topics[0].Isrs.Brokers)
		}
		if got.String() != want {
			t.Fatalf("got %q, want %q", got.String(), want)
		}
	}
	id, full := &metadata.TopicID{1}, &metadata.Leadership{ISR: 7}
	expect(func(*metadata.Batch) {}, "")
	expect(func(b *metadata.Batch) { b.SetBroker(metadata.Broker{ID: 3, Epoch: 31, Pending: metadata.Unfencing}) }, "")
	const both = "10 map[1:10 2:20 3:31] [0 2] [4 4] [1 2 3 1 2 3]"
	expect(func(b *metadata.Batch) { b.SetBroker(metadata.Broker{ID: 3, Epoch: 31}) }, both)
	expect(func(*metadata.Batch) {}, both) // the request may have been lost
	expect(func(b *metadata.Batch) { b.SetLeadership(id, 0, full); b.SetLeadership(id, 2, full) }, "")
	// It inherits a partition that its last leader had not expanded.
	expect(func(b *metadata.Batch) { b.SetLeadership(id, 1, &metadata.Leadership{ISR: 3, PartitionEpoch: 5}) }, "10 map[1:10 2:20 3:31] [1] [5] [1 2 3]")
}

func TestLargeExpansionIsSplitIntoRequests(t *testing.T) {
	img, e := shrunk(t, 100_002), broker.Expander{Incarnation: 1}
	write(t, img, func(b *metadata.Batch) { b.SetBroker(metadata.Broker{ID: 3}) })
	var sizes []int
	for _, req := range e.Requests(img) {
		sizes = append(sizes, len(req.Topics[0].Partitions))
	}
	if fmt.Sprint(sizes) != "[50000 1]" {
		t.Errorf("the requests hold %v partitions", sizes)
	}
}
