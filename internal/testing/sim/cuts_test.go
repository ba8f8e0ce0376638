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

// A cuttingTerm lets its commits through, and shows each to a test first.
type cuttingTerm struct {
	*memstore.Term
	before func(backend.Batch)
}

func (t *cuttingTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	if t.before != nil {
		t.before(b)
	}
	return t.Term.Commit(ctx, b)
}

// A lab is a store with no network, on which a test runs one controller after another.
type lab struct {
	t    *testing.T
	mode memstore.Mode
}

func (l lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// leftovers returns a copy of the store for each part of b that can land, from none to all.
func (l lab) leftovers(store *memstore.Store, state *metadata.State, b backend.Batch) (stores []*memstore.Store) {
	land := func(part backend.Batch, fault memstore.Fault) {
		clone := store.Clone()
		clone.FailNext(fault)
		if _, err := clone.Open(backend.Node{}).Grant().Commit(l.t.Context(), part); err == nil || errors.Is(err, backend.ErrUnusable) {
			l.t.Fatalf("a commit with fault %+v returned %v", fault, err)
		}
		stores = append(stores, clone)
	}
	if l.mode == memstore.Keys {
		for fault := range store.Cuts(b) {
			land(b, fault)
		}
		return stores
	}
	chunk := b.Chunks()[0]
	for n := range len(chunk) - crc32.Size {
		if part, ok := firstRecords(state, chunk, n+1); ok {
			land(part, memstore.Fault{Outcome: memstore.ReplyLost})
		}
	}
	return stores
}

// lead takes over, runs an operation, and returns what each of the commits could have left behind.
// With no operation those are the commits of the takeover itself.
func (l lab) lead(store *memstore.Store, operation func(*controller.Leader) error, wantCuts bool) (cuts []*memstore.Store) {
	state := metadata.NewState(0)
	term := &cuttingTerm{Term: store.Open(backend.Node{State: state}).Grant()}
	var collect func(backend.Batch)
	if wantCuts {
		collect = func(b backend.Batch) { cuts = append(cuts, l.leftovers(store, state, b)...) }
	}
	if operation == nil {
		term.before = collect
	}
	leader, err := controller.TakeOver(l.t.Context(), term, core(state))
	if l.must(err); operation != nil {
		term.before = collect
		l.must(operation(leader))
	}
	return cuts
}

// describe audits the store, and prints what clients can see of it.
func (l lab) describe(store *memstore.Store) string {
	l.t.Helper()
	a := newAudit(store, l.mode)
	if a.observe(); a.violation != nil {
		l.t.Fatalf("broken: %s: %s", a.violation.broken, a.violation.detail)
	}
	var out strings.Builder
	a.read(func(img *metadata.Image) {
		fmt.Fprintf(&out, "unsettled=%t\n", img.Unsettled())
		for _, b := range img.Brokers() {
			fmt.Fprintf(&out, "%+v\n", b)
		}
		for _, t := range img.TopicsByName() {
			for index, p := range t.Partitions() {
				fmt.Fprintf(&out, "%s/%d %+v\n", t.Name, index, *p)
			}
		}
	})
	return out.String()
}

func member(id int32) backend.Member { return backend.Member{ID: id, Incarnation: uint64(id)} }

func unfence(ctx context.Context, leader *controller.Leader, id int32) error {
	if err := leader.Member(ctx, backend.MemberEvent{Member: member(id), Alive: true}); err != nil {
		return err
	}
	_, err := leader.Heartbeat(ctx, &api.HeartbeatRequest{Broker: id, BrokerEpoch: int64(id)})
	return err
}

func topicID(name string) []byte { return fmt.Appendf(nil, "%16s", name) }

func newTopic(name string, lists ...[]int32) *api.CreateTopicsRequest {
	t := &api.NewTopic{Name: name, Id: topicID(name), Partitions: -1, Replicas: -1, Assignment: &api.Assignment{}, Uneven: true}
	for _, list := range lists {
		t.Assignment.Append(list...)
	}
	return &api.CreateTopicsRequest{Topics: []*api.NewTopic{t}}
}

func refused(results *api.Results, err error) error { return errors.Join(err, results.Err()) }

// populate leaves broker 1 a leader, a follower and a last member, and broker 4 fenced and missed.
func populate(ctx context.Context, leader *controller.Leader) (err error) {
	for id := int32(1); id <= 4; id++ {
		_, failure := leader.Register(ctx, &api.RegisterRequest{ClusterId: clusterID, Broker: id, Incarnation: uint64(id)})
		err = errors.Join(err, failure, unfence(ctx, leader, id))
	}
	return errors.Join(err,
		refused(leader.CreateTopics(ctx, newTopic("orders", []int32{1, 2, 3}, []int32{2, 1, 3}, []int32{1}))),
		refused(leader.CreateTopics(ctx, newTopic("logs", []int32{4}, []int32{4}, []int32{4}, []int32{1, 4, 2}))),
		leader.Member(ctx, backend.MemberEvent{Member: member(4)}),
	)
}

// Whatever part of a commit lands, and whatever part of the successor's repair, the next controller
// shows all of the operation or none of it, and a retry then brings about exactly the one effect.
func TestFailoverAfterEveryPartOfASplitCommit(t *testing.T) {
	ctx := t.Context()
	for name, c := range map[string]struct {
		operation func(*controller.Leader) error
		// finishes says that the first record commits the cluster to the operation.
		finishes bool
	}{
		"Fencing":   {func(l *controller.Leader) error { return l.Member(ctx, backend.MemberEvent{Member: member(1)}) }, true},
		"Unfencing": {func(l *controller.Leader) error { return unfence(ctx, l, 4) }, true},
		"Draining": {func(l *controller.Leader) error {
			_, err := l.Heartbeat(ctx, &api.HeartbeatRequest{Broker: 1, BrokerEpoch: 1, WantShutdown: true})
			return err
		}, true},
		"Unregistering": {func(l *controller.Leader) error {
			_, err := l.Unregister(ctx, &api.UnregisterRequest{Broker: 1})
			return err
		}, true},
		"Creating": {operation: func(l *controller.Leader) error {
			return refused(l.CreateTopics(ctx, newTopic("new", []int32{1, 2}, []int32{2, 3}, []int32{3, 1})))
		}},
		"Growing": {operation: func(l *controller.Leader) error {
			growths := []*api.Growth{{Topic: &api.TopicRef{Name: "orders"}, Partitions: 6}}
			return refused(l.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: growths, Ticket: &api.Ticket{Retry: true}}))
		}},
		"Deleting": {operation: func(l *controller.Leader) error {
			return refused(l.DeleteTopics(ctx, &api.DeleteTopicsRequest{Ids: [][]byte{topicID("orders")}, Retry: true}))
		}},
	} {
		for _, mode := range []memstore.Mode{memstore.Log, memstore.Keys} {
			t.Run(name+"/"+string(mode), func(t *testing.T) {
				l, store := lab{t, mode}, memstore.New(mode)
				l.lead(store, func(leader *controller.Leader) error { return populate(ctx, leader) }, false)
				before := l.describe(store)
				cuts := l.lead(store, c.operation, true)
				after := l.describe(store)
				if before == after || len(cuts) < 5 {
					t.Fatalf("the operation can be cut in %d ways, and left\n%s", len(cuts), after)
				}
				for i, cut := range cuts {
					begun := l.describe(cut) != before
					repairs := l.lead(cut, nil, true)
					settled := l.describe(cut)
					if settled != after && (settled != before || begun && c.finishes) {
						t.Fatalf("cut %d settled half way (-whole +got):\n%s", i, cmp.Diff(after, settled))
					}
					for j, repair := range repairs {
						l.describe(repair)
						if l.lead(repair, nil, false); l.describe(repair) != settled {
							t.Fatalf("cut %d, with its repair cut at %d, differs:\n%s", i, j, cmp.Diff(settled, l.describe(repair)))
						}
					}
					if l.lead(cut, c.operation, false); l.describe(cut) != after {
						t.Fatalf("a retry after cut %d differs:\n%s", i, cmp.Diff(after, l.describe(cut)))
					}
				}
			})
		}
	}
}
