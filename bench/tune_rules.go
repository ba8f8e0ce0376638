package bench

// This file has the rules of [Tune]: which timeouts it tries, what it plays at each, and what it advises.
// They start nothing and read no clock.

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
)

const (
	// leastEvidence is the fewest disturbances that advice rests on, unless fewer were asked for.
	leastEvidence = 12
	// lossSpell is the time under loss that counts as one disturbance.
	lossSpell = time.Second
	// firstRetransmission is the least that Linux's TCP waits before it sends a packet again. Each further wait doubles.
	firstRetransmission = 200 * time.Millisecond
	// rarePacket is a share of heartbeats so large that any cluster soon meets one of them.
	rarePacket = 0.001
)

// A demand is what a cluster must ride out.
type demand struct {
	pause, stall time.Duration
	loss         float64
	roundTrip    time.Duration
}

// ladder has the timeouts that are tried. They are the same for every disturbance, so that a longer one cannot
// find a shorter value between two steps, and far enough apart that the advice is seldom right at the edge.
func ladder() []time.Duration {
	var steps []time.Duration
	for decade := config.MinFailureTimeout; ; decade *= 10 {
		for _, tenths := range []time.Duration{10, 15, 20, 30, 40, 50, 70} {
			step := decade * tenths / 10
			if step > config.MaxFailureTimeout {
				return steps
			}
			steps = append(steps, step)
		}
	}
}

// objection says why a store's timeout is unsafe whatever a run would show, or returns "".
func (d demand) objection(store backend.Report) string {
	if store.FailureTimeout <= d.pause {
		return fmt.Sprintf("a timeout must outlast the pause of %v", d.pause)
	}
	if store.Objection == nil {
		return ""
	}
	return store.Objection(backend.Conditions{Pause: d.pause, RoundTrip: d.roundTrip})
}

// reasonToSkip says why the search spends no cluster on a timeout, or returns "".
func (d demand) reasonToSkip(store backend.Report) string {
	objection := d.objection(store)
	switch {
	case objection != "":
		return objection
	case store.FailureTimeout <= d.stall:
		return fmt.Sprintf("the search begins above the stall of %v", d.stall)
	case store.FailureTimeout <= lossDelay(d.loss):
		return fmt.Sprintf("the search begins above the %v for which a loss of %v can hold up a heartbeat",
			lossDelay(d.loss), config.Share(d.loss))
	}
	return ""
}

// lossDelay is how long TCP takes to deliver a rare packet, which is lost several times in a row.
func lossDelay(loss float64) time.Duration {
	var delay time.Duration
	retransmission := firstRetransmission
	for chance := loss; chance >= rarePacket; chance *= loss {
		delay += retransmission
		retransmission *= 2
	}
	return delay
}

// A schedule is the disturbances that one cluster gets.
type schedule struct {
	// recurring are played in turn, again and again.
	recurring []harness.Disturbance
	// restarts are slow, so they come only once, after the first turn of the others.
	restarts []harness.Disturbance
}

// schedule returns what a target has to ride out.
// It spares the members of a user's own store, which kctl never signals.
func (d demand) schedule(target Target) schedule {
	paused := []scenario.Selector{scenario.Controller, scenario.AnyBroker}
	members := []scenario.Selector{scenario.StoreLeader, scenario.StoreFollower}
	switch {
	case target.External:
		members = nil
	case target.Embedded:
		// The store's leader is the controller, which is paused already.
		paused = append(paused, scenario.StoreFollower)
	default:
		paused = append(paused, members...)
	}

	var s schedule
	if d.pause > 0 {
		s.recurring = append(s.recurring, disturbEach(paused, harness.Pause, d.pause)...)
	}
	if d.stall > 0 {
		s.recurring = append(s.recurring, disturbEach(members, harness.Stall, d.stall)...)
	}
	if d.loss > 0 {
		s.recurring = append(s.recurring, harness.Disturbance{Kind: harness.Loss, Lasts: lossSpell})
	}
	restarted := members
	if target.NoElection {
		// Nothing replaces such a store's leader, so no timeout rides out its death.
		restarted = []scenario.Selector{scenario.StoreFollower}
	}
	s.restarts = disturbEach(restarted, harness.Restart, 0)
	return s
}

func disturbEach(whom []scenario.Selector, kind harness.DisturbanceKind, lasts time.Duration) []harness.Disturbance {
	var all []harness.Disturbance
	for _, who := range whom {
		all = append(all, harness.Disturbance{Kind: kind, Who: who, Lasts: lasts})
	}
	return all
}

// firstRound has every disturbance once.
func (s schedule) firstRound() []harness.Disturbance { return slices.Concat(s.recurring, s.restarts) }

// at returns the disturbance that follows so many others.
func (s schedule) at(index int) harness.Disturbance {
	first := s.firstRound()
	if index < len(first) {
		return first[index]
	}
	return s.recurring[(index-len(first))%len(s.recurring)]
}

// wanted is how many disturbances to play if the user has asked for so many.
func (s schedule) wanted(asked int) int { return max(asked, len(s.firstRound())) }

// required is how many of those a timeout must have survived, if the budget cuts them short.
func (s schedule) required(asked int) int { return s.wanted(min(asked, leastEvidence)) }

// longestGap is the most that passes before a disturbance. No heartbeat's interval is longer,
// so a random share of it lands anywhere in one.
func longestGap(timeout time.Duration) time.Duration { return timeout / 2 }

// leastTime is about what the required disturbances take at a timeout, however fast the machine.
func (s schedule) leastTime(asked int, timeout time.Duration) time.Duration {
	// The cluster is watched for one timeout after the last disturbance, and after each restart.
	total := timeout
	for i := range s.required(asked) {
		d := s.at(i)
		meanGap := longestGap(timeout) / 2
		total += meanGap + d.Lasts
		if d.Kind == harness.Restart {
			total += timeout
		}
	}
	return total
}

// falseAlarmBound is the highest rate at which n disturbances in a row would still pass one time in twenty.
func falseAlarmBound(n int) float64 { return 1 - math.Pow(0.05, 1/float64(n)) }

// storeChanges lists the changes that put a store's timeout into effect in the store itself.
func storeChanges(store backend.Report) []Change {
	steps := store.Rollout
	if len(steps) == 0 && len(store.Timers) > 0 {
		steps = []backend.RolloutStep{{Where: "the store's own settings", Keys: slices.Sorted(maps.Keys(store.Timers))}}
	}
	var changes []Change
	for _, step := range steps {
		change := Change{Where: step.Where, Note: step.Note}
		for _, key := range step.Keys {
			change.Lines = append(change.Lines, step.Prefix+key+"="+store.Timers[key])
		}
		changes = append(changes, change)
	}
	return changes
}

// nodeChange follows the store's changes where kctl's own nodes run on it.
func nodeChange(store backend.Report) Change {
	return Change{
		Where: "every kctl node, in its config file",
		Lines: []string{"failure_timeout: " + store.FailureTimeout.String()},
	}
}

// verdictError sums up the targets that got no advice, or returns nil. An unsafe target outranks an unknown one.
func verdictError(all []Advice) error {
	targetsBy := map[Verdict][]string{}
	for _, a := range all {
		targetsBy[a.Verdict] = append(targetsBy[a.Verdict], a.Target)
	}
	if unsafe := targetsBy[Unsafe]; len(unsafe) > 0 {
		return fmt.Errorf("%w for %s", ErrUnsafe, strings.Join(unsafe, ", "))
	}
	if unknown := targetsBy[Unknown]; len(unknown) > 0 {
		return fmt.Errorf("%w for %s", ErrNoAdvice, strings.Join(unknown, ", "))
	}
	return nil
}
