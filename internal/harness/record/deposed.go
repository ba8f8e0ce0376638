package record

import (
	"errors"

	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// deposedEpoch returns the epoch of the controller that a step waits to see step down.
// That is the one which the step cut off, or the one which an earlier step froze.
func (r *Record) deposedEpoch(step Step) int64 {
	epoch := step.Leaders.Epoch
	if !step.Awaits(scenario.SteppedDown) {
		return epoch
	}
	for _, earlier := range r.Steps {
		if earlier.Do == scenario.Freeze && earlier.At < step.At {
			epoch = earlier.Leaders.Epoch
		}
	}
	return epoch
}

// Resignation returns the event in which a step's deposed controller gave up its term.
func (r *Record) Resignation(step Step) (trace.Event, error) {
	epoch := r.deposedEpoch(step)
	resigned, found := r.first(step, func(e trace.Event) bool { return e.Kind == trace.Resigned && e.Epoch == epoch })
	if !found {
		return resigned, errors.New("waiting for the old controller to step down")
	}
	return resigned, nil
}

// ZombieEvents returns the events of a frozen controller's epoch after a step resumed it.
func (r *Record) ZombieEvents(step Step) []trace.Event {
	epoch := r.deposedEpoch(step)
	var events []trace.Event
	for e := range r.eventsSince(step.At, step) {
		if e.Epoch == epoch {
			events = append(events, e)
		}
	}
	return events
}

// SteppedDown returns nil once a resumed controller has given up its term, and its commit has ended in some way.
func (r *Record) SteppedDown(step Step) error {
	if _, err := r.Resignation(step); err != nil {
		return err
	}
	for _, e := range r.ZombieEvents(step) {
		// Only the outcome of a commit has a cause.
		if e.Cause != "" {
			return nil
		}
	}
	return errors.New("waiting for the outcome of the zombie's commit")
}
