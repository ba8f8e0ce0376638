package harness

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// A probed subject commits every write, and has something happen beside some.
type probed struct {
	Subject
	beside  map[int64]trace.Event
	number  int64
	stamps  []clock.Stamp
	pending []trace.Event
}

func (*probed) Report() backend.Report { return backend.Report{FailureTimeout: 200 * time.Millisecond} }

func (s *probed) Probe(context.Context) (int64, error) {
	if e, ok := s.beside[s.number]; ok {
		e.At = clock.Now()
		s.pending = append(s.pending, e)
	}
	s.number++
	now, at := clock.Now()+1, backend.Position{Epoch: 1, Seq: s.number}
	s.stamps = append(s.stamps, now)
	s.pending = append(s.pending,
		trace.Event{Kind: trace.Committed, Cause: trace.Admin, At: now, Epoch: 1, Position: at}, trace.Event{Kind: trace.Applied, Node: 1, At: now, Position: at})
	return s.number, nil
}

func (s *probed) Events(context.Context) (events []trace.Event, _ error) {
	events, s.pending = s.pending, nil
	return events, nil
}

func steadyTrial(t *testing.T, s *probed) *trial {
	tr := &trial{TestCluster: &TestCluster{Player: Player{Subject: s, Fleet: launched(t, shell(1, spec.RoleBroker, ""))}}}
	tr.phases = &tr.Phases
	tr.start(clock.Now())
	return tr
}

func TestRecoveryLastsUntilTheLastUpheavalThoughWritesWentThroughBefore(t *testing.T) {
	s := &probed{beside: map[int64]trace.Event{
		1: {Kind: trace.Committed, Cause: trace.Expire, Broker: 1}, 4: {Kind: trace.Committed, Cause: trace.Unfence, Broker: 1},
	}}
	tr := steadyTrial(t, s)
	if err := tr.steady(t.Context()); err != nil || tr.cursor < s.stamps[4] || tr.cursor == s.stamps[len(s.stamps)-1] || tr.promises.write != s.number {
		t.Errorf("%v, with the clock at %v among %v", err, tr.cursor, s.stamps)
	}
}

func TestClusterThatKeepsALiveBrokerFencedHasNotRecovered(t *testing.T) {
	tr := steadyTrial(t, &probed{beside: map[int64]trace.Event{0: {Kind: trace.Committed, Cause: trace.Expire, Broker: 1}}})
	ctx, cancel := context.WithTimeout(t.Context(), 2*tr.calm())
	defer cancel()
	if err := tr.steady(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
