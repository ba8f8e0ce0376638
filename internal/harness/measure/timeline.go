// Package measure turns the record of a trial into figures.
//
// Each function is pure: it reads a [record.Record], and nothing else. docs/method.md defines the figures.
package measure

import (
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// A Phase is one kind of work between a fault and the recovery from it.
type Phase string

// The phases, in the order in which they usually follow a fault.
const (
	Detect    Phase = "detect"
	Load      Phase = "load"
	Decide    Phase = "decide"
	Commit    Phase = "commit"
	Propagate Phase = "propagate"
)

// A Segment is an unbroken piece of one phase.
type Segment struct {
	Phase    Phase
	From, To clock.Stamp
	// Lane is the part of the cluster that was being waited for.
	Lane string
}

// A Timeline gives each moment from a timed step's action until its last milestone to exactly one phase.
type Timeline struct {
	Segments []Segment
	// Merged has the phases that the events cannot tell apart. Propagate is the last, and holds their sum.
	Merged []Phase
	// Start is when the clock first started, and End when it last stopped.
	// It stands still between two steps, so they may be further apart than the segments are long.
	Start, End clock.Stamp
}

// TimelineOf joins the timelines of a trial's steps. It ends at the first step that did not reach its milestones.
func TimelineOf(r *record.Record) Timeline {
	var whole Timeline
	for i, step := range r.Timed() {
		if len(step.Until) == 0 {
			continue
		}
		part, reached := stepTimeline(r, step)
		if i == 0 {
			whole.Start = part.Start
		}
		whole.End = part.End
		whole.Segments = append(whole.Segments, part.Segments...)
		if part.Merged != nil {
			whole.Merged = part.Merged
		}
		if !reached {
			break
		}
	}
	return whole
}

// Duration adds up the segments of a phase.
func (t Timeline) Duration(phase Phase) time.Duration {
	var sum time.Duration
	for _, segment := range t.Segments {
		countedAs := segment.Phase
		if slices.Contains(t.Merged, countedAs) {
			countedAs = Propagate
		}
		if countedAs == phase {
			sum += segment.To.Sub(segment.From)
		}
	}
	return sum
}

// stepTimeline times one step, and says whether the step reached its milestones.
func stepTimeline(r *record.Record, step record.Step) (Timeline, bool) {
	recovery, err := r.Recovery(step)
	b := builder{detector: detectorOf(step)}
	b.timeline.Start = recovery.Start
	b.timeline.End = recovery.Start
	if err != nil || step.TimedOut {
		return b.timeline, false
	}

	b.addTakeover(recovery.Takeover)
	for _, commit := range recovery.Decisions {
		b.addCommit(Detect, commit)
	}
	for _, commit := range recovery.Rejoining {
		b.addCommit(waitBeforeRejoining(commit), commit)
	}
	b.extend(Propagate, max(recovery.Applied, recovery.Released))

	if step.Awaits(scenario.Steady) {
		first, err := r.SteadyFrom(step)
		if err != nil {
			return b.timeline, false
		}
		b.addWayToSteady(r, step, first)
	}
	return b.timeline, true
}

// detectorOf returns the lane of the part that tells the controller what a step has done.
func detectorOf(step record.Step) string {
	switch {
	case step.Awaits(scenario.Created):
		return LaneClient
	case step.Awaits(scenario.Released), step.Awaits(scenario.InSync):
		return LaneBrokers
	default:
		return LaneStore
	}
}

// waitBeforeRejoining returns the phase of the wait before a commit that brings a broker back.
// Starting a process, and waiting out its old session, are no work of the controller's.
func waitBeforeRejoining(commit trace.Event) Phase {
	if commit.Cause == trace.Register || commit.Cause == trace.Expire {
		return Detect
	}
	return Propagate
}

// A builder lays one step's segments end to end.
type builder struct {
	timeline Timeline
	detector string
}

// extend gives a phase the time from the end of the timeline until a stamp.
//
// A stamp that is already past adds nothing. So where work overlaps, as when brokers apply a batch's
// first chunks while its last are being committed, the earlier phase has the time.
func (b *builder) extend(phase Phase, until clock.Stamp) {
	if until <= b.timeline.End {
		return
	}
	segment := Segment{Phase: phase, From: b.timeline.End, To: until, Lane: b.laneOf(phase)}
	b.timeline.Segments = append(b.timeline.Segments, segment)
	b.timeline.End = until
}

func (b *builder) laneOf(phase Phase) string {
	switch phase {
	case Detect:
		return b.detector
	case Load, Decide:
		return LaneController
	case Commit:
		return LaneStore
	default:
		return LaneBrokers
	}
}

// addCommit adds one decision and its commit, and gives the wait before the decision to a phase.
func (b *builder) addCommit(waited Phase, commit trace.Event) {
	switch {
	case commit.Interleaved:
		b.timeline.Merged = []Phase{Decide, Commit, Propagate}
	case commit.Unstamped:
		b.timeline.Merged = []Phase{Commit, Propagate}
	}
	b.extend(waited, commit.Began)
	b.extend(Decide, commit.Decided)
	b.extend(Commit, commit.At)
}

func (b *builder) addTakeover(events []trace.Event) {
	for _, e := range events {
		switch e.Kind {
		case trace.Elected:
			b.extend(Detect, e.At)
		case trace.Loaded:
			b.extend(Load, e.At)
		default:
			b.addCommit(Decide, e)
		}
	}
}

// addWayToSteady runs the timeline on to the first write from which the cluster was steady.
// It adds nothing if the step's other milestones had already seen the whole recovery.
func (b *builder) addWayToSteady(r *record.Record, step record.Step, first int) {
	write := step.Writes[first]
	reachedOthers := len(b.timeline.Segments) > 0
	workedAtOnce := first == 0 && r.Cluster.Prompt(write) && r.LastChange(step) <= b.timeline.End
	if reachedOthers && workedAtOnce {
		return
	}

	// Only the work of the controller that lasted is recovery. All waiting counts as detection.
	epoch := write.Commit.Epoch
	b.addTakeover(r.TakeoverOf(step, epoch))
	for e := range r.EventsOf(step) {
		if e.OwnCommit() && e.Epoch == epoch && e.At < write.Commit.At {
			b.addCommit(Detect, e)
		}
	}
	b.addCommit(Detect, write.Commit)
	b.extend(Propagate, write.Applied)
}
