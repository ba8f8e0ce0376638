package controller_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// A spyTerm shows each batch to a test before it commits it.
type spyTerm struct {
	backend.Term
	onCommit func(backend.Batch)
}

func (s *spyTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	s.onCommit(b)
	return s.Term.Commit(ctx, b)
}

// takeOverWithSpy returns a controller that calls onCommit with each batch after its takeover.
func takeOverWithSpy(t *testing.T, store *memstore.Store, w *controller.Waves, onCommit func(backend.Batch)) direct {
	core := newCore()
	core.Waves = w
	spy := &spyTerm{Term: store.Open(backend.Node{State: core.State}).Grant(), onCommit: func(backend.Batch) {}}
	active := must(controller.TakeOver(t.Context(), spy, core))(t)
	spy.onCommit = onCommit
	return direct{Active: active, t: t, store: store, state: core.State}
}

func timedWaves() *controller.Waves {
	return &controller.Waves{Untimed: func() bool { return false }}
}

func TestOnlyWavesSplitAFencingAndRereadItsPartitions(t *testing.T) {
	for name, c := range map[string]struct {
		waves   *controller.Waves
		rereads []int // has a count for each commit
	}{
		"Plain": {rereads: []int{0}},
		"Waves": {waves: timedWaves(), rereads: []int{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			var rereads []int
			d := takeOverWithSpy(t, newDirect(t, memstore.Keys).store, c.waves, func(b backend.Batch) {
				var keys []string
				if rereader, ok := b.(backend.Rereader); ok {
					keys = rereader.Rereads()
				}
				rereads = append(rereads, len(keys))
			})

			d.endSession(1)
			if !slices.Equal(rereads, c.rereads) {
				t.Errorf("the commits reread %v partitions, want %v", rereads, c.rereads)
			}
		})
	}
}

func TestSecondWaveThatIsNotAppliedLeavesTheOutcomeUnknown(t *testing.T) {
	store := newDirect(t, memstore.Keys).store
	commits := 0
	d := takeOverWithSpy(t, store, timedWaves(), func(backend.Batch) {
		commits++
		if commits == 2 {
			store.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
		}
	})

	err := d.LivenessChanged(t.Context(), backend.MemberEvent{Member: member(1), Alive: false})
	if !errors.Is(err, backend.ErrUnknownOutcome) || errors.Is(err, backend.ErrNotApplied) || d.Deposed() == nil {
		t.Errorf("got %v, and the controller is deposed by %v", err, d.Deposed())
	}
}
