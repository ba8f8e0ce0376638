package scenario

import (
	"slices"
	"strconv"
	"strings"
)

// A Selector is a name, or a word that finds processes when the step is played.
// Where the controllers are the store, or kctl does not run the store, they stand in for its members.
type Selector string

// The words that a scenario file may have.
const (
	Controller     Selector = "controller" // the active one
	Standby        Selector = "standby"    // a controller that is not the active one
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

// Named returns the selectors of these words.
func Named(words ...string) []Selector {
	var who []Selector
	for _, word := range words {
		who = append(who, Selector(word))
	}
	return who
}

// Node returns the id in a node's name, such as "3".
func (s Selector) Node() (id int32, ok bool) { return numberAfter("", s) }

// Member returns the number in the name of a store's member, such as "store-2". They count from 1.
func (s Selector) Member() (number int32, ok bool) { return numberAfter("store-", s) }

// Zone returns the zone in a name such as "zone:a".
func (s Selector) Zone() (zone string, ok bool) {
	zone, ok = strings.CutPrefix(string(s), InZone)
	return zone, ok && zone != ""
}

func numberAfter(prefix string, s Selector) (int32, bool) {
	text, hasPrefix := strings.CutPrefix(string(s), prefix)
	number, err := strconv.ParseUint(text, 10, 31)
	isPlain := err == nil && strconv.FormatUint(number, 10) == text
	return int32(number), hasPrefix && isPlain
}

// A selectorKind tells the three kinds of name from each other, and from words.
type selectorKind int

const (
	word selectorKind = iota
	nodeName
	memberName
	zoneName
)

func (s Selector) kind() selectorKind {
	if _, ok := s.Node(); ok {
		return nodeName
	}
	if _, ok := s.Member(); ok {
		return memberName
	}
	if _, ok := s.Zone(); ok {
		return zoneName
	}
	return word
}

// IsName says whether the selector means the same processes, whoever leads.
func (s Selector) IsName() bool { return s.kind() != word }

// A file does not say which roles a name has. So these two allow for any that it can have.

func (s Selector) mayFindBroker() bool {
	words := []Selector{Victim, EachBroker, Brokers, ControllerZone, Everything}
	return slices.Contains(words, s) || s.kind() == nodeName || s.kind() == zoneName
}

func (s Selector) mayFindController() bool {
	words := []Selector{Controller, ControllerZone, StoreLeader, Everything}
	return slices.Contains(words, s) || s.IsName()
}

// includes says whether a selector is sure to find every process that another finds.
func (s Selector) includes(other Selector) bool {
	return s == other || s == Everything || s == Brokers && (other == Victim || other == EachBroker)
}

// mayMeet says whether a selector may be meant for some of the processes of an earlier one.
func (s Selector) mayMeet(earlier Selector) bool {
	return s.includes(earlier) || earlier.includes(s) || s == Brokers && earlier == ControllerZone ||
		s.kind() != earlier.kind()
}
