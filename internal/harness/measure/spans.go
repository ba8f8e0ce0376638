package measure

import (
	"cmp"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/spec"
)

// The lanes of a trial's plot.
const (
	LaneOldController = "old controller"
	LaneStore         = "store"
	LaneController    = "controller"
	LaneBrokers       = "brokers"
	LaneClient        = "client"
)

// maxSpans bounds what a result keeps of a long trial.
const maxSpans = 200

// A Span is what one part of the cluster did for a while, or what was wrong with it.
// Its times run from the start of the clock.
type Span struct {
	Lane   string
	What   string
	FromMS float64
	ToMS   float64
}

// Spans returns the bars of a trial's plot: the faults first, then the phases, then what the clients saw.
func Spans(r *record.Record) []Span {
	timeline := TimelineOf(r)
	plot := plot{start: timeline.Start}

	for i, fault := range r.Injections[:min(len(r.Injections), maxSpans/2)] {
		lane, shown := laneOfFault(r, fault)
		if !shown {
			continue
		}
		until := fault.UndoneAt(r.Injections[i+1:])
		if r.Restoring != 0 && until >= r.Restoring {
			until = 0
		}
		plot.add(lane, string(fault.Action), fault.At, cmp.Or(until, timeline.End))
	}

	for _, segment := range timeline.Segments {
		if len(plot.spans) < maxSpans {
			plot.add(segment.Lane, string(segment.Phase), segment.From, segment.To)
		}
	}

	if seen := r.Clients; seen != nil {
		if seen.NoWrite.Length() > 2*seen.Interval {
			plot.add(LaneClient, "no writes", seen.NoWrite.From, seen.NoWrite.To)
		}
		plot.add(LaneClient, "stale metadata", seen.Stale.From, seen.Stale.To)
	}
	return plot.spans
}

// laneOfFault returns the lane of the process that an injection harmed, if the plot shows that process.
func laneOfFault(r *record.Record, injection record.Injection) (lane string, shown bool) {
	if !injection.Action.Fault() {
		return "", false
	}

	process := r.Cluster.Process(injection.Process)
	switch {
	case process.Name == r.Steps[0].Leaders.Controller:
		if _, after := Leaders(r); after.Controller == process.Name {
			return LaneController, true
		}
		return LaneOldController, true
	case process.Has(spec.RoleBroker):
		return LaneBrokers, true
	case process.Has(spec.RoleStore):
		return LaneStore, true
	default:
		// A standby controller is part of the store if the store has no members of its own.
		return LaneStore, len(r.Cluster.Names(spec.RoleStore)) == 0
	}
}

type plot struct {
	start clock.Stamp
	spans []Span
}

// add leaves out a span that is empty, or that lies within one of its kind.
func (p *plot) add(lane, what string, from, to clock.Stamp) {
	span := Span{
		Lane:   lane,
		What:   what,
		FromMS: clock.Milliseconds(max(from, p.start).Sub(p.start)),
		ToMS:   clock.Milliseconds(to.Sub(p.start)),
	}
	if span.ToMS <= span.FromMS {
		return
	}
	for _, other := range p.spans {
		sameKind := other.Lane == lane && other.What == what
		if sameKind && other.FromMS <= span.FromMS && other.ToMS >= span.ToMS {
			return
		}
	}
	p.spans = append(p.spans, span)
}
