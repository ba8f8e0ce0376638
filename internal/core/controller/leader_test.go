package controller_test

import (
	"errors"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

const clusterID = "test"

func newCore() controller.Core {
	return controller.Core{ClusterID: clusterID, State: metadata.NewState(1 << 20), Policy: rules.Policy{MaxPartitions: 1000, MaxPartitionsPerRequest: 1000}}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newTopic(name string) *api.CreateTopicsRequest {
	id := metadata.NewTopicID()
	assignment := &api.Assignment{Sizes: []int32{3, 3, 3}, Brokers: []int32{1, 2, 3, 2, 3, 1, 3, 1, 2}}
	return &api.CreateTopicsRequest{Topics: []*api.NewTopic{{Name: name, Id: id[:], Partitions: -1, Replicas: -1, Assignment: assignment}}}
}

// A desk is a Leader that a test calls directly. Brokers 1 to 3 have their id as epoch and incarnation.
type desk struct {
	*controller.Leader
	t     *testing.T
	store *memstore.Store
	state *metadata.State
}

func takeOver(t *testing.T, store *memstore.Store) desk {
	core := newCore()
	return desk{must(controller.TakeOver(t.Context(), store.Open(backend.Node{State: core.State}).Grant(), core))(t), t, store, core.State}
}

func newDesk(t *testing.T) desk { return newDeskOn(t, memstore.Log) }

func newDeskOn(t *testing.T, mode memstore.Mode) desk {
	d := takeOver(t, memstore.New(mode))
	for id := int32(1); id <= 3; id++ {
		must(d.Register(t.Context(), &api.RegisterRequest{ClusterId: clusterID, Broker: id, Incarnation: uint64(id)}))(t)
		must(d.Heartbeat(t.Context(), &api.HeartbeatRequest{Broker: id, BrokerEpoch: int64(id)}))(t)
		d.session(id, true)
	}
	must(d.CreateTopics(t.Context(), newTopic("orders")))(t)
	return d
}

func (d desk) session(id int32, alive bool) {
	if err := d.Member(d.t.Context(), backend.MemberEvent{Member: backend.Member{ID: id, Incarnation: uint64(id)}, Alive: alive}); err != nil {
		d.t.Fatal(err)
	}
}

func (d desk) report(at backend.Position, ids ...int32) {
	for _, id := range ids {
		d.Report(&api.Host{Incarnation: uint64(id), Brokers: []int32{id}}, at)
	}
}

// mayStop asks for broker 1's controlled shutdown.
func (d desk) mayStop() bool {
	return must(d.Heartbeat(d.t.Context(), &api.HeartbeatRequest{Broker: 1, BrokerEpoch: 1, WantShutdown: true}))(d.t).ShouldShutdown
}

// KAFKA-14292
func TestBusyLogDoesNotPutOffAShutdown(t *testing.T) {
	d := newDesk(t)
	d.mayStop() // drains it
	if d.mayStop() {
		t.Fatal("the broker may stop before any peer knows")
	}
	drained := d.state.Position()
	must(d.CreateTopics(t.Context(), newTopic("later")))(t)
	if d.report(drained, 2); d.mayStop() {
		t.Fatal("the broker may stop before broker 3 knows")
	}
	if d.report(drained, 3); !d.mayStop() {
		t.Error("the peers know of the draining, and the broker is still kept")
	}
}

func TestNewControllerStillWaitsForADrainingBrokersPeers(t *testing.T) {
	d := newDesk(t)
	d.mayStop()
	if d = takeOver(t, d.store); d.mayStop() {
		t.Fatal("the broker may stop before any peer has reported")
	}
	d.report(d.state.Position(), 2)
	if d.session(3, false); !d.mayStop() {
		t.Error("the broker is kept for a peer that has died")
	}
}

// A peer that pulls reports each position once, so a lost report would hold up the shutdown for good.
func TestAnotherRunOfAPeerDoesNotUndoItsReport(t *testing.T) {
	d := newDesk(t)
	d.mayStop()
	at, other := d.DrainedAt(1), &api.Host{Incarnation: 99, Brokers: []int32{3}}
	d.report(at, 2)
	if d.Report(other, at); d.mayStop() {
		t.Fatal("a run that is not registered spoke for broker 3")
	}
	d.report(at, 3)
	if d.Report(other, at); !d.mayStop() {
		t.Error("a run that is not registered undid the report of broker 3")
	}
}

// KAFKA-14144
func TestLeaderLearnsTheNewEpochAfterALostReply(t *testing.T) {
	d, view, expander := newDesk(t), broker.NewView(), broker.Expander{Incarnation: 1}
	requests := func() (all []*api.AlterPartitionsRequest) {
		if err := view.Accept(d.Update(view.Position())); err != nil {
			t.Fatal(err)
		}
		view.Read(func(img *metadata.Image, _ backend.Position) { all = expander.Requests(img) })
		return all
	}
	for range 2 {
		d.session(3, false)
		d.session(3, true)
		req := requests()[0]
		if lost := must(d.AlterPartitions(t.Context(), req))(t); lost.Codes[0] != 0 {
			t.Fatalf("the expansion was refused: %v", lost)
		}
		if retry := must(d.AlterPartitions(t.Context(), req))(t); retry.Codes[0] != api.InvalidUpdateVersion {
			t.Fatalf("the retry got %v", retry)
		}
		if again := requests(); len(again) > 0 {
			t.Fatalf("the leader still asks for %v", again)
		}
	}
}

// KAFKA-6082
func TestDeposedLeaderNeitherWritesNorAnswers(t *testing.T) {
	for name, call := range map[string]func(desk) error{
		"Write": func(d desk) error { _, err := d.CreateTopics(t.Context(), newTopic("late")); return err },
		"Read":  func(d desk) error { _, err := d.Read(t.Context(), &api.ReadRequest{AllTopics: true}); return err },
		// "Already exists" may no longer be true.
		"Refusal": func(d desk) error { _, err := d.CreateTopics(t.Context(), newTopic("orders")); return err },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.store.Depose()
			before := d.state.Position()
			if err := call(d); !errors.Is(err, backend.ErrFenced) || d.Deposed() == nil || d.state.Position() != before {
				t.Errorf("got %v, at %v after %v", err, d.state.Position(), before)
			}
			if err := call(d); !errors.Is(err, controller.ErrNotController) {
				t.Errorf("the next call got %v", err)
			}
		})
	}
}

func TestStoreOfAnotherClusterIsRefused(t *testing.T) {
	core := newCore()
	core.ClusterID = "other"
	term := newDesk(t).store.Open(backend.Node{State: core.State}).Grant()
	if _, err := controller.TakeOver(t.Context(), term, core); !errors.Is(err, backend.ErrUnusable) {
		t.Errorf("got %v", err)
	}
}
