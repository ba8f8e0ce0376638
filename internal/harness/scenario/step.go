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
	Stall   Action = "stall"   // no fsync returns
	Heal    Action = "heal"    // undoes all of these four

	DeleteTopics Action = "delete-topics"
	CreateTopics Action = "create-topics"
)

// Fault says whether the action does harm.
func (a Action) Fault() bool {
	return a == Kill || a == Stop || a == Pause || a == Freeze || a.Emulated()
}

// Emulated says whether the action is a fault of a link or a disk, which only an emulated host can have.
func (a Action) Emulated() bool {
	return a == Isolate || a == Cut || a == Lose || a == Stall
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

// TakesWho says whether the action is on some processes, and not on the whole cluster.
func (a Action) TakesWho() bool {
	return a != Heal && a != DeleteTopics && a != CreateTopics
}

// A Selector is a process's name, or a word that finds processes when the step is played.
// Where the controllers are the store, or kctl does not run the store, they stand in for its members.
type Selector string

// The selectors that a scenario file may have.
const (
	Controller     Selector = "controller" // the active one
	StoreLeader    Selector = "store-leader"
	StoreFollower  Selector = "store-follower"
	Victim         Selector = "victim"      // the broker that leads most, unless the user names another
	EachBroker     Selector = "each-broker" // all the steps are played for each broker in turn
	Brokers        Selector = "brokers"
	ControllerZone Selector = "controller-zone" // all that shares the active controller's zone
	Everything     Selector = "everything"
)

// The selectors of seeded schedules. [Step.Pick] says which processes they find.
const (
	AnyController Selector = "any-controller"
	AnyBroker     Selector = "any-broker"
	StoreMember   Selector = "store-member"
	StoreMajority Selector = "store-majority"
)

// InZone starts the selector of all that is in the zone whose name follows.
const InZone = "zone:"

// brokerSelectors has those of a file's selectors that can find a broker.
var brokerSelectors = []Selector{Victim, EachBroker, Brokers, ControllerZone, Everything}

// Named returns the selectors of these words.
func Named(words ...string) []Selector {
	var who []Selector
	for _, word := range words {
		who = append(who, Selector(word))
	}
	return who
}

// includes says whether a selector is sure to find every process that another finds.
func (s Selector) includes(other Selector) bool {
	return s == other || s == Everything || s == Brokers && (other == Victim || other == EachBroker)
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

// Awaits says whether the step has one of these milestones.
func (s Step) Awaits(milestones ...Milestone) bool {
	return slices.ContainsFunc(s.Until, func(until Milestone) bool { return slices.Contains(milestones, until) })
}

// undoes says whether the step may end an earlier step's fault, for some of its processes.
func (s Step) undoes(fault Step) bool {
	switch s.Do {
	case Heal:
		return fault.Do.Emulated()
	case Resume:
		return s.overlaps(fault) && (fault.Do == Pause || fault.Do == Freeze)
	case Start:
		return s.overlaps(fault) && fault.Do.Fault() && !fault.Do.Emulated()
	default:
		return false
	}
}

// overlaps says whether a step is meant for some of the processes of an earlier one.
func (s Step) overlaps(earlier Step) bool {
	for _, who := range earlier.Who {
		for _, ours := range s.Who {
			if ours.includes(who) || who.includes(ours) || ours == Brokers && who == ControllerZone {
				return true
			}
		}
	}
	return false
}

// Restore returns the steps that undo every fault, after a wait.
func Restore(after time.Duration) []Step {
	return []Step{
		{Do: Heal, After: after},
		{Do: Start, Who: []Selector{Everything}},
	}
}

// TakesStoreLeaderForController says whether the step waits for a new controller though it acts only on the store.
func (s Step) TakesStoreLeaderForController() bool {
	return s.Awaits(NewController) && s.Hits(StoreLeader) && !s.Hits(Controller, ControllerZone)
}
