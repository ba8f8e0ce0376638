package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// A Recovery has the events that lead from a step's action to its milestones.
// It covers the milestones that the controller reaches by writing, in whatever order the step lists them.
type Recovery struct {
	// Start is when the fault took effect.
	Start clock.Stamp
	// Takeover has a new controller's election, the end of its loading, and its commits before it served.
	Takeover []trace.Event
	// Decisions has the commits that drained or fenced the step's brokers, or that created the topics.
	Decisions []trace.Event
	// Rejoining has the commits that brought the step's brokers back into every ISR.
	Rejoining []trace.Event
	// Applied is when the last live broker had applied all those commits.
	Applied clock.Stamp
	// Released is when a stopping broker was told that it may stop.
	Released clock.Stamp
}

// Recovery follows a step to its milestones. The error says what has yet to happen.
func (r *Record) Recovery(step Step) (Recovery, error) {
	var (
		recovery Recovery
		err      error
	)
	if recovery.Start, err = r.start(step); err != nil {
		return recovery, err
	}

	if step.Awaits(scenario.NewController) {
		if recovery.Takeover, err = r.takeover(step); err != nil {
			return recovery, err
		}
	}

	switch {
	case step.Awaits(scenario.Released):
		recovery.Decisions, recovery.Released, err = r.shutdown(step)
	case step.Awaits(scenario.Fenced):
		recovery.Decisions, err = r.commitForEachBroker(step, trace.Expire)
	case step.Awaits(scenario.Created):
		recovery.Decisions, err = r.creation(step)
	case step.Awaits(scenario.InSync):
		recovery.Rejoining, err = r.rejoining(step)
	case !step.Awaits(scenario.NewController):
		// None of the step's milestones is a write, so there is nothing for the brokers to apply.
		return recovery, nil
	}
	if err != nil {
		return recovery, err
	}

	written := slices.Concat(recovery.Takeover, recovery.Decisions, recovery.Rejoining)
	recovery.Applied, err = r.Applied(step, highestPosition(written))
	return recovery, err
}

// start returns when a step's fault took effect. A freeze takes effect at the controller's next write.
func (r *Record) start(step Step) (clock.Stamp, error) {
	if step.Do != scenario.Freeze {
		return step.At, nil
	}
	frozen, found := r.first(step, func(e trace.Event) bool { return e.Kind == trace.Frozen })
	if !found {
		return step.At, errors.New("waiting for the controller to stop itself")
	}
	return frozen.At, nil
}

func (r *Record) takeover(step Step) ([]trace.Event, error) {
	active, found := r.first(step, func(e trace.Event) bool {
		return e.Kind == trace.Active && e.Epoch > step.Leaders.Epoch
	})
	if !found {
		return nil, errors.New("waiting for a new controller")
	}
	return r.TakeoverOf(step, active.Epoch), nil
}

// TakeoverOf returns what the controller of an epoch did during a step, before it served.
func (r *Record) TakeoverOf(step Step, epoch int64) []trace.Event {
	var events []trace.Event
	for e := range r.EventsOf(step) {
		if e.Epoch != epoch {
			continue
		}
		if e.Kind == trace.Elected || e.Kind == trace.Loaded || e.Commits(trace.NewTerm) || e.Commits(trace.Settle) {
			events = append(events, e)
		}
	}
	return events
}

// shutdown returns the commits that led to the release of a step's broker, and the moment of that release.
func (r *Record) shutdown(step Step) ([]trace.Event, clock.Stamp, error) {
	brokers := r.Cluster.BrokersIn(step.Processes...)
	if len(brokers) == 0 {
		return nil, 0, errors.New("no broker got the signal")
	}
	broker := brokers[0]

	released, found := r.first(step, func(e trace.Event) bool { return e.Kind == trace.Released && e.Broker == broker })
	if !found {
		return nil, 0, fmt.Errorf("waiting for the controller to let broker %d stop", broker)
	}

	drain, err := r.commitFor(step, trace.Drain, broker)
	if err == nil {
		return []trace.Event{drain}, released.At, nil
	}

	// A fenced broker needs no drain, and a new controller finishes a drain that it finds begun.
	if !r.LostSessionOrController(step) {
		return nil, 0, err
	}
	var commits []trace.Event
	for e := range r.EventsOf(step) {
		if e.Kind == trace.Committed && e.At <= released.At {
			commits = append(commits, e)
		}
	}
	return commits, released.At, nil
}

// LostSessionOrController says whether a broker's session expired in the trial before a step ended,
// or a controller was elected during the step.
func (r *Record) LostSessionOrController(step Step) bool {
	for e := range r.eventsSince(r.Began, step) {
		if e.Commits(trace.Expire) || e.Kind == trace.Elected && e.At > step.At {
			return true
		}
	}
	return false
}

func (r *Record) creation(step Step) ([]trace.Event, error) {
	commit, err := r.commitFor(step, trace.Admin, 0)
	if err != nil {
		return nil, err
	}
	return []trace.Event{commit}, nil
}

// rejoining returns the controller's own commits until the step's brokers are unfenced and every ISR is full.
func (r *Record) rejoining(step Step) ([]trace.Event, error) {
	unfencings, err := r.commitForEachBroker(step, trace.Unfence)
	if err != nil {
		return nil, err
	}
	var unfenced clock.Stamp
	for _, e := range unfencings {
		unfenced = max(unfenced, e.At)
	}

	full, found := r.first(step, func(e trace.Event) bool {
		return e.OwnCommit() && e.At >= unfenced && e.UnderReplicated == 0 && e.Offline == 0
	})
	if !found {
		return nil, errors.New("waiting for full ISRs")
	}

	var commits []trace.Event
	for e := range r.EventsOf(step) {
		if e.OwnCommit() && e.At <= full.At {
			commits = append(commits, e)
		}
	}
	return commits, nil
}

// commitForEachBroker returns one commit of a cause for each of the step's brokers, the earliest first.
func (r *Record) commitForEachBroker(step Step, cause trace.Cause) ([]trace.Event, error) {
	earliest := map[int32]trace.Event{}
	for e := range r.EventsOf(step) {
		if _, known := earliest[e.Broker]; !known && e.Commits(cause) {
			earliest[e.Broker] = e
		}
	}

	var commits []trace.Event
	for _, broker := range r.Cluster.BrokersIn(step.Processes...) {
		commit, found := earliest[broker]
		if !found {
			return nil, missingCommit(cause, broker)
		}
		commits = append(commits, commit)
	}
	slices.SortStableFunc(commits, func(a, b trace.Event) int { return cmp.Compare(a.At, b.At) })
	return commits, nil
}

func (r *Record) commitFor(step Step, cause trace.Cause, broker int32) (trace.Event, error) {
	commit, found := r.first(step, func(e trace.Event) bool { return e.Commits(cause) && e.Broker == broker })
	if !found {
		return commit, missingCommit(cause, broker)
	}
	return commit, nil
}

func missingCommit(cause trace.Cause, broker int32) error {
	return fmt.Errorf("waiting for the controller's commit (%s, broker %d)", cause, broker)
}

// Applied returns when the last of a step's live brokers reached a position.
func (r *Record) Applied(step Step, position backend.Position) (clock.Stamp, error) {
	reached := map[int32]clock.Stamp{}
	for e := range r.EventsOf(step) {
		if e.Kind == trace.Applied && reached[e.Node] == 0 && e.Position.Compare(position) >= 0 {
			reached[e.Node] = e.At
		}
	}

	var last clock.Stamp
	for _, node := range step.Live {
		if reached[node] == 0 {
			return 0, fmt.Errorf("waiting for broker %d to apply position %s", node, position)
		}
		last = max(last, reached[node])
	}
	return last, nil
}

func highestPosition(events []trace.Event) backend.Position {
	var highest backend.Position
	for _, e := range events {
		if e.Kind == trace.Committed && e.Position.Compare(highest) > 0 {
			highest = e.Position
		}
	}
	return highest
}
