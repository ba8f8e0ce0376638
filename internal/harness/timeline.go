package harness

import (
	"slices"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/trace"
)

// Phases are consecutive, in milliseconds, and add up to a trial's total.
type Phases struct{ Detect, Load, Decide, Commit, Propagate float64 }

// A timeline gives each moment from the fault on to exactly one phase.
type timeline struct {
	phases        *Phases
	merged        *[]string
	began, cursor clock.Stamp
	// origin is when the clock first started, and detector the lane in which the present fault has to be noticed.
	origin    clock.Stamp
	detector  string
	stretches []stretch
}

// A stretch is one piece of a phase.
type stretch struct {
	lane, what string
	from, to   clock.Stamp
}

// start sets the clock running, or sets it running again after a gap that is the harness's own.
func (l *timeline) start(at clock.Stamp) {
	if l.began, l.cursor = at, at; l.stretches == nil {
		l.origin = at
	}
}

// until ends a phase at a stamp. One that is already past adds nothing: where work overlaps, as
// when brokers apply a batch's first chunks while its last are committed, the earlier phase has it.
func (l *timeline) until(phase *float64, at clock.Stamp) {
	if at <= l.cursor {
		return
	}
	if p := l.phases; len(l.stretches) < maxSpans {
		s := map[*float64]stretch{
			&p.Detect: {lane: l.detector, what: "detect"}, &p.Load: {lane: measure.LaneController, what: "load"}, &p.Decide: {lane: measure.LaneController, what: "decide"},
			&p.Commit: {lane: measure.LaneStore, what: "commit"}, &p.Propagate: {lane: measure.LaneBrokers, what: "propagate"},
		}[phase]
		s.from, s.to = l.cursor, at
		l.stretches = append(l.stretches, s)
	}
	*phase += clock.Milliseconds(at.Sub(l.cursor))
	l.cursor = at
}

// commit takes in one decision, and gives the wait before it to a phase.
func (l *timeline) commit(waited *float64, e trace.Event) {
	if e.Interleaved {
		*l.merged = []string{"decide", "commit", "propagate"}
	} else if e.Unstamped {
		*l.merged = []string{"commit", "propagate"}
	}
	l.until(waited, e.Began)
	l.until(&l.phases.Decide, e.Decided)
	l.until(&l.phases.Commit, e.At)
}

// fold gives the last of the merged phases their sum.
func (l *timeline) fold() {
	for name, phase := range map[string]*float64{"decide": &l.phases.Decide, "commit": &l.phases.Commit} {
		if slices.Contains(*l.merged, name) {
			l.phases.Propagate, *phase = l.phases.Propagate+*phase, 0
		}
	}
}

func (l *timeline) elapsedMS() float64 { return clock.Milliseconds(l.cursor.Sub(l.began)) }
