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
	return controller.Core{
		ClusterID: clusterID,
		State:     metadata.NewState(1 << 20),
		Policy:    rules.Policy{MaxPartitions: 1000, MaxPartitionsPerRequest: 1000},
	}
}

// must takes the results of a call, and returns a function that fails the test or gives the value: must(f())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTopic asks for three partitions on brokers 1 to 3, each of which leads one.
func newTopic(name string) *api.CreateTopicsRequest {
	assignment := &api.Assignment{}
	assignment.Append(1, 2, 3)
	assignment.Append(2, 3, 1)
	assignment.Append(3, 1, 2)

	id := metadata.NewTopicID()
	topic := &api.NewTopic{Name: name, Id: id[:], Partitions: -1, Replicas: -1, Assignment: assignment}
	return &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}}
}

// A direct is an active controller that a test calls directly, with no queue and no network.
// Brokers 1 to 3 have their id as their epoch and their incarnation.
type direct struct {
	*controller.Active

	t     *testing.T
	store *memstore.Store
	state *metadata.State
}

// takeOver makes a new node the active controller of a store.
func takeOver(t *testing.T, store *memstore.Store) direct {
	core := newCore()
	term := store.Open(backend.Node{State: core.State}).Grant()
	active := must(controller.TakeOver(t.Context(), term, core))(t)
	return direct{Active: active, t: t, store: store, state: core.State}
}

// newDirect returns the controller of three active brokers and the topic "orders".
func newDirect(t *testing.T, mode memstore.Mode) direct {
	d := takeOver(t, memstore.New(mode))
	for id := int32(1); id <= 3; id++ {
		must(d.Register(t.Context(), &api.RegisterRequest{ClusterId: clusterID, Broker: id, Incarnation: uint64(id)}))(t)
		must(d.Heartbeat(t.Context(), &api.HeartbeatRequest{Broker: id, BrokerEpoch: int64(id)}))(t)
		d.beginSession(id)
	}
	must(d.CreateTopics(t.Context(), newTopic("orders")))(t)
	return d
}

func member(id int32) backend.Member { return backend.Member{ID: id, Incarnation: uint64(id)} }

func (d direct) beginSession(id int32) {
	check(d.t, d.LivenessChanged(d.t.Context(), backend.MemberEvent{Member: member(id), Alive: true}))
}

func (d direct) endSession(id int32) {
	check(d.t, d.LivenessChanged(d.t.Context(), backend.MemberEvent{Member: member(id), Alive: false}))
}

func (d direct) report(id int32, at backend.Position) {
	d.Report(&api.Host{Incarnation: uint64(id), Brokers: []int32{id}}, at)
}

// askToShutDown sends broker 1's request for a controlled shutdown.
func (d direct) askToShutDown() (mayStop bool) {
	req := &api.HeartbeatRequest{Broker: 1, BrokerEpoch: 1, WantShutdown: true}
	return must(d.Heartbeat(d.t.Context(), req))(d.t).ShouldShutdown
}

// KAFKA-14292
func TestBusyLogDoesNotPutOffAShutdown(t *testing.T) {
	d := newDirect(t, memstore.Log)
	d.askToShutDown()
	if d.askToShutDown() {
		t.Fatal("the broker may stop before any peer knows")
	}
	drained := d.state.Position()
	must(d.CreateTopics(t.Context(), newTopic("later")))(t)

	d.report(2, drained)
	if d.askToShutDown() {
		t.Fatal("the broker may stop before broker 3 knows")
	}
	d.report(3, drained)
	if !d.askToShutDown() {
		t.Error("the peers know of the shutdown, and the broker is still kept")
	}
}

func TestNewControllerStillWaitsForADrainingBrokersPeers(t *testing.T) {
	old := newDirect(t, memstore.Log)
	old.askToShutDown()

	d := takeOver(t, old.store)
	if d.askToShutDown() {
		t.Fatal("the broker may stop before any peer has reported")
	}

	d.report(2, d.state.Position())
	d.endSession(3)
	if !d.askToShutDown() {
		t.Error("the broker is kept for a peer that has died")
	}
}

// A peer that pulls reports each position once, so a lost report would hold up the shutdown for good.
func TestAnotherIncarnationOfAPeerDoesNotUndoItsReport(t *testing.T) {
	d := newDirect(t, memstore.Log)
	d.askToShutDown()
	at := d.ShutdownPosition(1)
	unregistered := &api.Host{Incarnation: 99, Brokers: []int32{3}}

	d.report(2, at)
	d.Report(unregistered, at)
	if d.askToShutDown() {
		t.Fatal("an incarnation that is not registered spoke for broker 3")
	}

	d.report(3, at)
	d.Report(unregistered, at)
	if !d.askToShutDown() {
		t.Error("an incarnation that is not registered undid the report of broker 3")
	}
}

// KAFKA-14144
func TestLeaderLearnsTheNewEpochAfterALostReply(t *testing.T) {
	d := newDirect(t, memstore.Log)
	view := broker.NewView()
	expander := broker.Expander{Incarnation: 1}
	catchUpAndScan := func() []*api.AlterPartitionsRequest {
		check(t, view.Accept(d.Update(view.Position())))
		var requests []*api.AlterPartitionsRequest
		view.Read(func(img *metadata.Image, at backend.Position) {
			requests = expander.Requests(img, at)
		})
		return requests
	}

	for range 2 {
		d.endSession(3)
		d.beginSession(3)
		req := catchUpAndScan()[0]

		lost := must(d.AlterPartitions(t.Context(), req))(t)
		if lost.Codes[0] != api.NoError {
			t.Fatalf("the expansion was refused: %v", lost)
		}
		retried := must(d.AlterPartitions(t.Context(), req))(t)
		if retried.Codes[0] != api.InvalidUpdateVersion {
			t.Fatalf("the retry got %v", retried)
		}
		if again := catchUpAndScan(); len(again) > 0 {
			t.Fatalf("the leader still asks for %v", again)
		}
	}
}

// KAFKA-6082
func TestDeposedLeaderNeitherWritesNorAnswers(t *testing.T) {
	calls := map[string]func(direct) error{
		"Write": func(d direct) error {
			_, err := d.CreateTopics(t.Context(), newTopic("late"))
			return err
		},
		"Read": func(d direct) error {
			_, err := d.Read(t.Context(), &api.ReadRequest{AllTopics: true})
			return err
		},
		// That the topic already exists may no longer be true.
		"Refusal": func(d direct) error {
			_, err := d.CreateTopics(t.Context(), newTopic("orders"))
			return err
		},
	}
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			d := newDirect(t, memstore.Log)
			d.store.Depose()
			before := d.state.Position()

			if err := call(d); !errors.Is(err, backend.ErrFenced) {
				t.Errorf("got %v", err)
			}
			if d.Deposed() == nil || d.state.Position() != before {
				t.Errorf("it is at %v after %v, and deposed by %v", d.state.Position(), before, d.Deposed())
			}
			if err := call(d); !errors.Is(err, controller.ErrNotController) {
				t.Errorf("the next call got %v", err)
			}
		})
	}
}

func TestStoreOfAnotherClusterIsRefused(t *testing.T) {
	store := newDirect(t, memstore.Log).store
	core := newCore()
	core.ClusterID = "other"

	term := store.Open(backend.Node{State: core.State}).Grant()
	if _, err := controller.TakeOver(t.Context(), term, core); !errors.Is(err, backend.ErrUnusable) {
		t.Errorf("got %v", err)
	}
}
