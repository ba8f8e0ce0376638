package record

import (
	"iter"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// stampError is how early an event's stamp can be. Kafka's stamps have whole milliseconds.
const stampError = time.Millisecond

// A Step is one step of a scenario, as it was played.
type Step struct {
	Do    scenario.Action
	Until []scenario.Milestone
	// At is the stamp of the step's first injection.
	At clock.Stamp
	// Processes has those that the step affected.
	Processes []string
	// Leaders is who led just before the step.
	Leaders Leadership
	// Live has the node ids of the broker processes that were running and in reach after the action.
	Live []int32

	// Writes has the writes that tested whether the cluster was steady.
	Writes []Write
	// EventsRead is how many of the record's events had been read when the step ended. It is 0 until then.
	EventsRead int
	// TimedOut says that the milestones were not reached within the recovery limit.
	TimedOut bool
}

// Awaits says whether the step has a milestone.
func (s Step) Awaits(milestone scenario.Milestone) bool {
	return slices.Contains(s.Until, milestone)
}

// Timed returns the steps from the first that has a milestone. The steps before it only prepare.
func (r *Record) Timed() []Step {
	for i, step := range r.Steps {
		if len(step.Until) > 0 {
			return r.Steps[i:]
		}
	}
	return nil
}

// TimedOut says whether some step did not reach its milestones.
func (r *Record) TimedOut() bool {
	return slices.ContainsFunc(r.Steps, func(step Step) bool { return step.TimedOut })
}

// EventsOf yields the events from a step's action until its end.
func (r *Record) EventsOf(step Step) iter.Seq[trace.Event] {
	since := step.At - clock.Stamp(stampError+r.ClockError.Hosts)
	return r.eventsSince(since, step)
}

// eventsSince yields the events after a moment that had been read when a step ended.
func (r *Record) eventsSince(since clock.Stamp, step Step) iter.Seq[trace.Event] {
	read := r.Events
	if step.EventsRead > 0 {
		read = read[:step.EventsRead]
	}
	return func(yield func(trace.Event) bool) {
		for i := range read {
			if read[i].At > since && !yield(read[i]) {
				return
			}
		}
	}
}

// first returns the first of a step's events that matches.
func (r *Record) first(step Step, matches func(trace.Event) bool) (trace.Event, bool) {
	for e := range r.EventsOf(step) {
		if matches(e) {
			return e, true
		}
	}
	return trace.Event{}, false
}

// Fenced returns the brokers whose sessions had expired when a step ended, and that had not been unfenced since.
func (r *Record) Fenced(step Step) map[int32]bool {
	fenced := map[int32]bool{}
	for e := range r.eventsSince(r.Began, step) {
		switch {
		case e.Commits(trace.Expire):
			fenced[e.Broker] = true
		case e.Commits(trace.Unfence):
			delete(fenced, e.Broker)
		}
	}
	return fenced
}
