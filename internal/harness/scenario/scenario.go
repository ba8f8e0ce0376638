package scenario

import (
	"cmp"
	"slices"
	"time"
)

// A Scenario is one kind of failure, as a bench times it.
type Scenario struct {
	Name    string
	Summary string `key:"summary"`
	Steps   []Step `key:"steps"`
	// Text is its file, and Own says that this is the user's.
	Text string
	Own  bool
}

// FirstTimed returns the index of the first step with a milestone. Those before it only prepare.
func (s Scenario) FirstTimed() int {
	return slices.IndexFunc(s.Steps, func(step Step) bool { return len(step.Until) > 0 })
}

// Announced says that no timeout has to find the fault.
func (s Scenario) Announced() bool {
	do := s.Steps[s.FirstTimed()].Do
	return do == Stop || !do.Fault()
}

// Emulated says whether the scenario needs an emulated network.
func (s Scenario) Emulated() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Do.Emulated() || slices.Contains(step.Who, ControllerZone) })
}

// NeedsStandby says whether the scenario means nothing with a quorum of 1.
func (s Scenario) NeedsStandby() bool {
	return s.Hits(Controller, ControllerZone) || slices.ContainsFunc(s.Steps, func(step Step) bool { return slices.Contains(step.From, StoreFollower) })
}

// Hits says whether some step is a fault of one of these parts.
func (s Scenario) Hits(parts ...Selector) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Hits(parts...) })
}

// For returns the scenario with the names of brokers in place of their parts.
func (s Scenario) For(victim string, brokers []string) Scenario {
	if !s.Hits(EachBroker) {
		brokers = brokers[:1]
	}
	steps := s.Steps
	s.Steps = nil
	for _, each := range brokers {
		names := map[Selector]string{Victim: victim, EachBroker: each}
		for _, step := range steps {
			for _, list := range []*[]Selector{&step.Who, &step.From} {
				*list = slices.Clone(*list)
				for i, who := range *list {
					(*list)[i] = cmp.Or(Selector(names[who]), who)
				}
			}
			s.Steps = append(s.Steps, step)
		}
	}
	return s
}

// Does says whether some step has an action.
func (s Scenario) Does(action Action) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Do == action })
}

// Awaits says whether some step has a milestone.
func (s Scenario) Awaits(milestone Milestone) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.awaits(milestone) })
}

// Waits is the sum of the steps' own waits.
func (s Scenario) Waits() (sum time.Duration) {
	for _, step := range s.Steps {
		sum += step.After
	}
	return sum
}

// Rests says whether the steps see every fault through, so that the cluster can be audited as they leave it.
func (s Scenario) Rests() bool {
	for i, fault := range s.Steps {
		seen := len(fault.Until) > 0 && (!fault.Hits(brokerParts...) || fault.awaits(Fenced, Released, Steady)) &&
			(!fault.Hits(Controller, ControllerZone, StoreLeader) || fault.awaits(NewController, Steady))
		undone := slices.ContainsFunc(s.Steps[i+1:], func(later Step) bool { return later.undoes(fault) && later.awaits(InSync, Steady) })
		if fault.Do.Fault() && !seen && !undone {
			return false
		}
	}
	return len(s.Steps[len(s.Steps)-1].Until) > 0
}
