package sim

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// An operation is something that an active controller is asked to do.
type operation func(context.Context, *controller.Active) error

// Whatever part of a commit lands, and whatever part of the successor's repair, the next controller
// shows all of the operation or none of it, and a retry then brings about exactly the one effect.
func TestFailoverAfterEveryPartOfASplitCommit(t *testing.T) {
	cases := map[string]cutCase{
		"Fencing":       {operation: endSession(1), alwaysFinishes: true},
		"Unfencing":     {operation: unfence(4), alwaysFinishes: true},
		"Draining":      {operation: shutDownFirstBroker, alwaysFinishes: true},
		"Unregistering": {operation: unregisterFirstBroker, alwaysFinishes: true},
		"Creating":      {operation: create("new", []int32{1, 2}, []int32{2, 3}, []int32{3, 1})},
		"Growing":       {operation: growOrders},
		"Deleting":      {operation: deleteOrders},
	}
	for name, c := range cases {
		for _, mode := range []memstore.Mode{memstore.Log, memstore.Keys} {
			t.Run(name+"/"+string(mode), func(t *testing.T) { cutTest{t: t, mode: mode}.check(c) })
		}
	}
}

type cutCase struct {
	operation operation
	// alwaysFinishes says that the operation is never aborted once its first record has landed.
	alwaysFinishes bool
}

// A cutTest runs one controller after another on stores with no network.
// A cut is a copy of a store in which only a part of a commit has landed.
type cutTest struct {
	t    *testing.T
	mode memstore.Mode
}

func (ct cutTest) check(c cutCase) {
	store := memstore.New(ct.mode)
	ct.perform(store, population()...)
	before := ct.describe(store)
	cuts := ct.performWithCuts(store, c.operation)
	after := ct.describe(store)
	if before == after || len(cuts) < 5 {
		ct.t.Fatalf("the operation can be cut in %d ways, and left\n%s", len(cuts), after)
	}

	for i, cut := range cuts {
		begun := ct.describe(cut) != before
		cutRepairs := ct.takeOverWithCuts(cut)
		settled := ct.describe(cut)

		mayAbort := !begun || !c.alwaysFinishes
		aborted := settled == before && mayAbort
		if settled != after && !aborted {
			ct.t.Fatalf("cut %d settled half way (-whole +got):\n%s", i, cmp.Diff(after, settled))
		}

		for j, cutRepair := range cutRepairs {
			ct.audit(cutRepair)
			ct.perform(cutRepair)
			if diff := cmp.Diff(settled, ct.describe(cutRepair)); diff != "" {
				ct.t.Fatalf("cut %d, with its repair cut at %d, differs:\n%s", i, j, diff)
			}
		}

		ct.perform(cut, c.operation)
		if diff := cmp.Diff(after, ct.describe(cut)); diff != "" {
			ct.t.Fatalf("a retry after cut %d differs:\n%s", i, diff)
		}
	}
}

// A cuttingTerm lets its commits through. While it is cutting, it first collects every cut of each.
type cuttingTerm struct {
	*memstore.Term

	test    cutTest
	store   *memstore.Store
	state   *metadata.State
	cutting bool
	cuts    []*memstore.Store
}

func (t *cuttingTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	if t.cutting {
		t.collectCuts(b)
	}
	return t.Term.Commit(ctx, b)
}

// collectCuts makes a cut for each part of b that can land, from none to all.
func (t *cuttingTerm) collectCuts(b backend.Batch) {
	if t.test.mode == memstore.Keys {
		for fault := range t.store.Cuts(b) {
			t.addCut(b, fault)
		}
		return
	}

	chunk := b.Chunks()[0]
	for size := 1; size <= len(chunk)-crc32.Size; size++ {
		if part, ok := firstRecords(t.state, chunk, size); ok {
			t.addCut(part, memstore.Fault{Outcome: memstore.ReplyLost})
		}
	}
}

func (t *cuttingTerm) addCut(b backend.Batch, fault memstore.Fault) {
	cut := t.store.Clone()
	cut.FailNext(fault)
	_, err := cut.Open(backend.Node{}).Grant().Commit(t.test.t.Context(), b)
	if err == nil || errors.Is(err, backend.ErrUnusable) {
		t.test.t.Fatalf("a commit with fault %+v returned %v", fault, err)
	}
	t.cuts = append(t.cuts, cut)
}

func (ct cutTest) newTerm(store *memstore.Store) *cuttingTerm {
	state := metadata.NewState(0)
	return &cuttingTerm{Term: store.Open(backend.Node{State: state}).Grant(), test: ct, store: store, state: state}
}

func (ct cutTest) takeOver(term *cuttingTerm) *controller.Active {
	active, err := controller.TakeOver(ct.t.Context(), term, newCore(term.state))
	ct.must(err)
	return active
}

// perform has a new controller take over, and do some operations.
func (ct cutTest) perform(store *memstore.Store, operations ...operation) {
	active := ct.takeOver(ct.newTerm(store))
	for _, op := range operations {
		ct.must(op(ct.t.Context(), active))
	}
}

// performWithCuts is perform, and returns the cuts of the operation's commits.
func (ct cutTest) performWithCuts(store *memstore.Store, op operation) []*memstore.Store {
	term := ct.newTerm(store)
	active := ct.takeOver(term)
	term.cutting = true
	ct.must(op(ct.t.Context(), active))
	return term.cuts
}

// takeOverWithCuts has a new controller take over, and returns the cuts of the commits by which it repairs the store.
func (ct cutTest) takeOverWithCuts(store *memstore.Store) []*memstore.Store {
	term := ct.newTerm(store)
	term.cutting = true
	ct.takeOver(term)
	return term.cuts
}

func (ct cutTest) must(err error) {
	ct.t.Helper()
	if err != nil {
		ct.t.Fatal(err)
	}
}

// audit checks the invariants of a store, and returns its image.
func (ct cutTest) audit(store *memstore.Store) *metadata.Image {
	ct.t.Helper()
	a := newAudit(store, ct.mode)
	a.observe()
	if a.violation != nil {
		ct.t.Fatal(a.violation)
	}
	return a.image()
}

// describe audits a store, and prints what clients can see of it.
func (ct cutTest) describe(store *memstore.Store) string {
	ct.t.Helper()
	img := ct.audit(store)

	var out strings.Builder
	fmt.Fprintf(&out, "unsettled=%t\n", img.Unsettled())
	for _, b := range img.Brokers() {
		fmt.Fprintf(&out, "%+v\n", b)
	}
	for _, t := range img.TopicsByName() {
		for index, p := range t.Partitions() {
			fmt.Fprintf(&out, "%s/%d %+v\n", t.Name, index, *p)
		}
	}
	return out.String()
}

// population sets up the cluster that each case starts from. Broker 1 is a leader, a follower and an only replica.
// Broker 4 is fenced, which has left some partitions without a leader.
// Each broker has its id as its epoch and its incarnation.
func population() []operation {
	var steps []operation
	for id := int32(1); id <= 4; id++ {
		steps = append(steps, register(id), unfence(id))
	}
	return append(steps,
		create("orders", []int32{1, 2, 3}, []int32{2, 1, 3}, []int32{1}),
		create("logs", []int32{4}, []int32{4}, []int32{4}, []int32{1, 4, 2}),
		endSession(4),
	)
}

func member(id int32) backend.Member { return backend.Member{ID: id, Incarnation: uint64(id)} }

func register(id int32) operation {
	return func(ctx context.Context, c *controller.Active) error {
		_, err := c.Register(ctx, &api.RegisterRequest{ClusterId: clusterID, Broker: id, Incarnation: uint64(id)})
		return err
	}
}

func unfence(id int32) operation {
	return func(ctx context.Context, c *controller.Active) error {
		if err := c.LivenessChanged(ctx, backend.MemberEvent{Member: member(id), Alive: true}); err != nil {
			return err
		}
		_, err := c.Heartbeat(ctx, &api.HeartbeatRequest{Broker: id, BrokerEpoch: int64(id)})
		return err
	}
}

func endSession(id int32) operation {
	return func(ctx context.Context, c *controller.Active) error {
		return c.LivenessChanged(ctx, backend.MemberEvent{Member: member(id), Alive: false})
	}
}

func shutDownFirstBroker(ctx context.Context, c *controller.Active) error {
	_, err := c.Heartbeat(ctx, &api.HeartbeatRequest{Broker: 1, BrokerEpoch: 1, WantShutdown: true})
	return err
}

func unregisterFirstBroker(ctx context.Context, c *controller.Active) error {
	_, err := c.Unregister(ctx, &api.UnregisterRequest{Broker: 1})
	return err
}

func topicID(name string) []byte { return fmt.Appendf(nil, "%16s", name) }

func create(name string, replicaLists ...[]int32) operation {
	assignment := &api.Assignment{}
	for _, list := range replicaLists {
		assignment.Append(list...)
	}
	topic := &api.NewTopic{
		Name:       name,
		Id:         topicID(name),
		Partitions: -1,
		Replicas:   -1,
		Assignment: assignment,
		Uneven:     true,
	}
	return func(ctx context.Context, c *controller.Active) error {
		return firstError(c.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}}))
	}
}

func growOrders(ctx context.Context, c *controller.Active) error {
	growths := []*api.Growth{{Topic: &api.TopicRef{Name: "orders"}, Partitions: 6}}
	return firstError(c.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: growths, Ticket: &api.Ticket{Retry: true}}))
}

func deleteOrders(ctx context.Context, c *controller.Active) error {
	return firstError(c.DeleteTopics(ctx, &api.DeleteTopicsRequest{Ids: [][]byte{topicID("orders")}, Retry: true}))
}

// firstError returns the error of a call, or else its first refusal.
func firstError(results *api.Results, err error) error {
	if err != nil {
		return err
	}
	return results.Err()
}
