package harness

import (
	"cmp"
	"slices"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
)

// maxSpans bounds what a result keeps of a long trial.
const maxSpans = 200

// A Span is what one part of the cluster did, or what was wrong with it, for a while after the fault.
type Span struct {
	Lane, What   string
	FromMS, ToMS float64
}

// undoing returns when the first of some later blows ended a fault, or 0.
func undoing(fault record.Injection, later []record.Injection) clock.Stamp {
	for _, b := range later {
		if fault.Action.Emulated() && b.Action == scenario.Heal ||
			!fault.Action.Emulated() && b.Process == fault.Process && (b.Action == scenario.Start || b.Action == scenario.Resume) {
			return b.At
		}
	}
	return 0
}

// spans has the faults first, then the phases, then what the clients felt. The controller is the one before the trial.
func (t *trial) spans(controller string) (all []Span) {
	add := func(lane, what string, from, to clock.Stamp) {
		s := Span{lane, what, clock.Milliseconds(max(from, t.origin).Sub(t.origin)), clock.Milliseconds(to.Sub(t.origin))}
		if s.ToMS > s.FromMS && !slices.ContainsFunc(all, func(o Span) bool { return o.Lane == lane && o.What == what && o.FromMS <= s.FromMS && o.ToMS >= s.ToMS }) {
			all = append(all, s)
		}
	}
	blows := t.Injections()[t.earlierBlows:]
	for i, b := range blows[:min(len(blows), maxSpans/2)] {
		lane := measure.LaneStore // which is what a standby is part of, if of anything
		switch m := t.Fleet.Member(b.Process); {
		case !b.Action.Fault():
			continue
		case b.Process == controller:
			lane = map[bool]string{true: measure.LaneController, false: measure.LaneOldController}[t.ledger.controller == controller]
		case m.Has(spec.RoleBroker):
			lane = measure.LaneBrokers
		case !m.Has(spec.RoleStore) && len(t.Fleet.Names(spec.RoleStore)) > 0:
			continue
		}
		add(lane, string(b.Action), b.At, cmp.Or(undoing(b, blows[i+1:]), t.cursor))
	}
	for _, p := range t.stretches {
		add(p.lane, p.what, p.from, p.to)
	}
	if all = all[:min(len(all), maxSpans)]; t.Felt != nil {
		if t.Felt.NoWrite.Length() > 2*t.Felt.Interval {
			add(measure.LaneClient, "no writes", t.Felt.NoWrite.From, t.Felt.NoWrite.To)
		}
		add(measure.LaneClient, "stale metadata", t.Felt.Stale.From, t.Felt.Stale.To)
	}
	return all
}
