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
	// After is the wait before it.
	After time.Duration `key:"after"`
	// Until is reached in order. A bench's clock runs from the action to the last of these.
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
	Start  Action = "start"  // undoes any of the others

	Isolate Action = "isolate" // the host goes silent
	Cut     Action = "cut"
	Lose    Action = "lose"
	Stall   Action = "stall" // no fsync returns
	Heal    Action = "heal"  // undoes all of these four

	DeleteTopics Action = "delete-topics"
	CreateTopics Action = "create-topics"
)

// Fault says whether the action does harm.
func (a Action) Fault() bool {
	return a == Kill || a == Stop || a == Pause || a == Freeze || a.Emulated()
}

// Emulated says whether the action is a fault of a host's link or disk, which only an emulated one can have.
func (a Action) Emulated() bool { return a == Isolate || a == Cut || a == Lose || a == Stall }

// A Selector is a process's name, or a part to play, whose holder is known only when the step is played.
// Where the controllers are the store, or kctl does not run it, they stand in for its members.
type Selector string

// The parts.
const (
	Controller    Selector = "controller" // the active one
	StoreLeader   Selector = "store-leader"
	Victim        Selector = "victim"      // the broker that leads most, unless the user names another
	EachBroker    Selector = "each-broker" // all the steps are played for each in turn
	AnyController Selector = "any-controller"
	AnyBroker     Selector = "any-broker"
	StoreMember   Selector = "store-member"
	StoreMajority Selector = "store-majority"
	Everything    Selector = "everything"

	StoreFollower  Selector = "store-follower"
	Brokers        Selector = "brokers"
	ControllerZone Selector = "controller-zone" // all that shares the active one's zone
)

// InZone starts the selector of all that is in the zone whose name follows.
const InZone = "zone:"

// Named returns the selectors of these words.
func Named(words ...string) (who []Selector) {
	for _, word := range words {
		who = append(who, Selector(word))
	}
	return who
}

// A Milestone is what a step waits for.
type Milestone string

// The milestones.
const (
	Exited  Milestone = "exited"
	Serving Milestone = "serving" // the processes do their jobs again

	NewController Milestone = "new-controller" // one has taken over, and written
	Released      Milestone = "released"       // the others know the brokers' successors, and these may stop
	Fenced        Milestone = "fenced"         // the controller has given the brokers up
	InSync        Milestone = "in-sync"        // the brokers are back in every ISR
	SteppedDown   Milestone = "stepped-down"   // a deposed controller has been refused, and follows
	Created       Milestone = "created"
	Resigned      Milestone = "resigned" // a controller that is cut off has given up its term
	Steady        Milestone = "steady"   // write after write reaches every broker, and nothing else happens
)

// Hits says whether the step is a fault of one of these parts.
func (s Step) Hits(parts ...Selector) bool {
	return s.Do.Fault() && s.names(parts...)
}

func (s Step) names(parts ...Selector) bool {
	return slices.ContainsFunc(s.Who, func(who Selector) bool { return slices.Contains(parts, who) })
}

func (s Step) awaits(milestones ...Milestone) bool {
	return slices.ContainsFunc(s.Until, func(until Milestone) bool { return slices.Contains(milestones, until) })
}

// undoes says whether the step ends an earlier one's fault, for some of its processes.
func (s Step) undoes(fault Step) bool {
	same := s.names(Everything) || fault.names(Everything) || s.names(fault.Who...) || s.names(Brokers) && fault.names(brokerParts...)
	switch s.Do {
	case Heal:
		return fault.Do.Emulated()
	case Resume:
		return same && (fault.Do == Pause || fault.Do == Freeze)
	}
	return s.Do == Start && same && fault.Do.Fault() && !fault.Do.Emulated()
}

// Restore returns the steps that undo every fault, after a wait.
func Restore(after time.Duration) []Step {
	return []Step{{Do: Heal, After: after}, {Do: Start, Who: []Selector{Everything}}}
}
