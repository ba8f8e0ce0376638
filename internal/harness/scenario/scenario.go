package scenario

import (
	"cmp"
	"slices"
	"time"
)

// A Scenario is one kind of failure, as a bench times it.
type Scenario struct {
	Name    string
	Summary string
	// Steps has any repeats written out.
	Steps []Step
	// Text is the scenario's file.
	Text string
	// Own says that the file is the user's.
	Own bool
}

// FirstTimed returns the index of the first step with a milestone. The steps before it only prepare.
func (s Scenario) FirstTimed() int {
	return slices.IndexFunc(s.Steps, func(step Step) bool { return len(step.Until) > 0 })
}

// Announced says whether the cluster is told of the first timed action, so that no timeout has to find it.
func (s Scenario) Announced() bool {
	do := s.Steps[s.FirstTimed()].Do
	return do == Stop || !do.Fault()
}

// Emulated says whether the scenario needs an emulated network.
func (s Scenario) Emulated() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool {
		return step.Do.Emulated() || step.Selects(ControllerZone)
	})
}

// NeedsStandby says whether the scenario means nothing with a quorum of 1.
func (s Scenario) NeedsStandby() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool {
		return step.Hits(Controller, ControllerZone, StoreFollower, Standby) ||
			slices.Contains(step.From, StoreFollower) || slices.Contains(step.From, Standby)
	})
}

// Hits says whether some step is a fault that has one of these selectors.
func (s Scenario) Hits(selectors ...Selector) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Hits(selectors...) })
}

// Does says whether some step has an action.
func (s Scenario) Does(action Action) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Do == action })
}

// Awaits says whether some step has a milestone.
func (s Scenario) Awaits(milestone Milestone) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Awaits(milestone) })
}

// For returns the scenario with the names of brokers in place of victim and each-broker.
func (s Scenario) For(victim string, brokers []string) Scenario {
	if !s.Hits(EachBroker) {
		brokers = brokers[:1]
	}

	var steps []Step
	for _, each := range brokers {
		names := map[Selector]Selector{Victim: Selector(victim), EachBroker: Selector(each)}
		steps = append(steps, s.Replacing(names).Steps...)
	}
	s.Steps = steps
	return s
}

// Replacing returns the scenario with other selectors in place of some.
func (s Scenario) Replacing(replacements map[Selector]Selector) Scenario {
	replaced := func(selectors []Selector) []Selector {
		selectors = slices.Clone(selectors)
		for i, selector := range selectors {
			selectors[i] = cmp.Or(replacements[selector], selector)
		}
		return selectors
	}

	s.Steps = slices.Clone(s.Steps)
	for i := range s.Steps {
		step := &s.Steps[i]
		step.Who = replaced(step.Who)
		step.From = replaced(step.From)
	}
	return s
}

// Names returns the selectors that are names, each once.
func (s Scenario) Names() []Selector {
	var names []Selector
	for _, step := range s.Steps {
		for _, selector := range slices.Concat(step.Who, step.From) {
			if selector.IsName() && !slices.Contains(names, selector) {
				names = append(names, selector)
			}
		}
	}
	return names
}

// Waits is the sum of the steps' own waits.
func (s Scenario) Waits() time.Duration {
	var sum time.Duration
	for _, step := range s.Steps {
		sum += step.After
	}
	return sum
}

// EndsAtRest says whether the steps wait for the end of every fault's recovery.
// Only then can the cluster be audited as they leave it.
func (s Scenario) EndsAtRest() bool {
	for i, step := range s.Steps {
		if step.Do.Fault() && !step.awaitsOwnRecovery() && !awaitsRecoveryFrom(step, s.Steps[i+1:]) {
			return false
		}
	}
	last := s.Steps[len(s.Steps)-1]
	return len(last.Until) > 0
}

// awaitsOwnRecovery says whether a fault's milestones cover all that it harms.
func (s Step) awaitsOwnRecovery() bool {
	if s.MayHitBroker() && !s.Awaits(Fenced, Released, Steady) {
		return false
	}
	if slices.ContainsFunc(s.Who, Selector.mayFindController) && !s.Awaits(NewController, Steady) {
		return false
	}
	return len(s.Until) > 0
}

func awaitsRecoveryFrom(fault Step, later []Step) bool {
	return slices.ContainsFunc(later, func(step Step) bool {
		return step.Awaits(Steady) || step.undoes(fault) && step.Awaits(InSync)
	})
}
