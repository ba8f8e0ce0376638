// Package scenario holds faults as data: the steps, the built-in scenarios, and a seeded generator.
package scenario

import (
	"slices"
	"time"

	"github.com/kctl/kctl/internal/input/config"
)

// A Step does one thing to some processes, and may wait for what follows.
type Step struct {
	Do  Action     `key:"do"`
	Who []Selector `key:"who"`
	// From is the other end of a cut. With OneWay, only what Who sends there is lost.
	From   []Selector `key:"from"`
	OneWay bool       `key:"one_way"`
	// Share is how many of the packets are lost.
	Share config.Share `key:"share"`
	// Delay is added to each round trip of a slowed host, and Fsync to each of its fsyncs.
	Delay time.Duration `key:"delay"`
	Fsync time.Duration `key:"fsync"`
	// After is the wait before the action.
	After time.Duration `key:"after"`
	// Until has the milestones. A bench's clock runs from the action until all have been reached.
	Until []Milestone `key:"until"`

	// Pick chooses among the processes that fit a selector equally.
	Pick int
	// LeaderWait, if not 0, is how long a leader is waited for before a follower is taken instead.
	LeaderWait time.Duration
}

// An Action is what a step does.
type Action string

// The actions.
const (
	Kill   Action = "kill"   // SIGKILL
	Stop   Action = "stop"   // SIGTERM
	Pause  Action = "pause"  // SIGSTOP
	Freeze Action = "freeze" // the controller's own SIGSTOP, between a decision and its commit
	Resume Action = "resume" // SIGCONT
	Start  Action = "start"  // undoes any of the four faults above

	Isolate Action = "isolate" // the host goes silent
	Cut     Action = "cut"     // some links drop every packet
	Lose    Action = "lose"    // the host's links drop a share of the packets
	Slow    Action = "slow"    // the host's round trips or fsyncs take longer
	Stall   Action = "stall"   // no fsync returns
	Heal    Action = "heal"    // undoes all of these five

	DeleteTopics Action = "delete-topics"
	CreateTopics Action = "create-topics"
)

// Fault says whether the action does harm.
func (a Action) Fault() bool {
	return a == Kill || a == Stop || a == Pause || a == Freeze || a.Emulated()
}

// Emulated says whether the action is a fault of a link or a disk, which only an emulated host can have.
func (a Action) Emulated() bool {
	return a == Isolate || a == Cut || a == Lose || a == Slow || a == Stall
}

// TakesDown says whether the action leaves a process unable to answer anyone.
func (a Action) TakesDown() bool {
	return a.EndsProcess() || a == Pause || a == Freeze || a == Isolate
}

// EndsProcess says whether the action makes a process exit.
func (a Action) EndsProcess() bool {
	return a == Kill || a == Stop
}

// Revives says whether the action undoes a fault of a process.
func (a Action) Revives() bool {
	return a == Start || a == Resume
}

// undoes says whether the action ends a fault.
func (a Action) undoes(fault Action) bool {
	switch a {
	case Heal:
		return fault.Emulated()
	case Resume:
		return fault == Pause || fault == Freeze
	case Start:
		return fault.Fault() && !fault.Emulated()
	default:
		return false
	}
}

// TakesWho says whether the action is on some processes, and not on the whole cluster.
func (a Action) TakesWho() bool {
	return a != Heal && a != DeleteTopics && a != CreateTopics
}

// A Milestone is what a step waits for.
type Milestone string

// The milestones that a scenario file may have.
const (
	NewController Milestone = "new-controller" // one has taken over, and written
	Released      Milestone = "released"       // the broker's leaderships have moved, and it may stop
	Fenced        Milestone = "fenced"         // the controller has fenced the brokers
	InSync        Milestone = "in-sync"        // the brokers are back in every ISR
	SteppedDown   Milestone = "stepped-down"   // a deposed controller's write has been refused, and it follows
	Created       Milestone = "created"        // every broker has the topics
	Resigned      Milestone = "resigned"       // a controller that is cut off has given up its term
	Steady        Milestone = "steady"         // write after write reaches every broker, and nothing else happens
)

// The milestones that only commands wait for.
const (
	Exited  Milestone = "exited"
	Serving Milestone = "serving" // the processes do their jobs again
)

// Hits says whether the step is a fault that has one of these selectors.
func (s Step) Hits(selectors ...Selector) bool {
	return s.Do.Fault() && s.Selects(selectors...)
}

// Selects says whether one of these selectors is under the step's who.
func (s Step) Selects(selectors ...Selector) bool {
	return slices.ContainsFunc(s.Who, func(who Selector) bool { return slices.Contains(selectors, who) })
}

// SelectsOnly says whether the step's who is one of these selectors, and nothing else.
func (s Step) SelectsOnly(selectors ...Selector) bool {
	return len(s.Who) == 1 && s.Selects(selectors...)
}

// MayHitBroker says whether the step is a fault of something that may be a broker.
func (s Step) MayHitBroker() bool {
	return s.Do.Fault() && slices.ContainsFunc(s.Who, Selector.mayFindBroker)
}

// Awaits says whether the step has one of these milestones.
func (s Step) Awaits(milestones ...Milestone) bool {
	return slices.ContainsFunc(s.Until, func(until Milestone) bool { return slices.Contains(milestones, until) })
}

// undoes says whether the step may end an earlier step's fault, for some of its processes.
func (s Step) undoes(fault Step) bool {
	return s.Do.undoes(fault.Do) && (s.Do == Heal || s.overlaps(fault))
}

// overlaps says whether a step is meant for some of the processes of an earlier one.
func (s Step) overlaps(earlier Step) bool {
	for _, who := range earlier.Who {
		for _, ours := range s.Who {
			if ours.mayMeet(who) {
				return true
			}
		}
	}
	return false
}

// Restore returns the steps that undo every fault.
func Restore() []Step {
	return []Step{
		{Do: Heal},
		{Do: Start, Who: []Selector{Everything}},
	}
}

// TakesStoreLeaderForController says whether the step waits for a new controller though it acts only on the store.
func (s Step) TakesStoreLeaderForController() bool {
	return s.Awaits(NewController) && s.Hits(StoreLeader) && !s.Hits(Controller, ControllerZone)
}
