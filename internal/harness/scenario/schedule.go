package scenario

import (
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/internal/input/config"
)

// An Episode is a few faults that overlap, and are then undone.
type Episode struct {
	// SkipsRecovery says that the episode begins without waiting for the cluster to recover from the last one.
	SkipsRecovery bool
	// Gap is the wait before the first fault.
	Gap    time.Duration
	Faults []Step
	// Stagger is the wait between two faults, so that one lands in the recovery from another.
	Stagger time.Duration
	// Hold is the wait after the last fault.
	Hold time.Duration
	// AwaitsProgress says that the faults then stay until the cluster has worked under them, if it can.
	AwaitsProgress bool
}

// Steps returns the episode's faults as a player takes them.
// A leader gets the ample wait where the cluster is known to work, and the brief one elsewhere.
func (e Episode) Steps(brief, ample time.Duration) []Step {
	var steps []Step
	for i, step := range e.Faults {
		step.After = e.Stagger
		step.LeaderWait = brief
		if i == 0 {
			step.After = e.Gap
		}
		if i == 0 && !e.SkipsRecovery {
			step.LeaderWait = ample
		}
		if step.Do == Freeze {
			step.Until = []Milestone{NewController}
		}
		steps = append(steps, step)
	}
	return steps
}

// A Repertoire says which kinds of fault a schedule may have.
type Repertoire int

const (
	// ProcessFaults are kills, stops and pauses, which every kind of host allows.
	ProcessFaults Repertoire = iota
	// AllFaults adds faults of links or disks to half of the episodes. It needs an emulated network.
	AllFaults
)

// Schedule returns at least enough episodes to fill a duration.
// A seed gives the same ones on every target, and a longer duration only adds more.
func Schedule(seed int64, duration, failureTimeout time.Duration, faults Repertoire) []Episode {
	g := generator{random: rand.New(rand.NewPCG(uint64(seed), 0)), failureTimeout: failureTimeout}

	// Every run begins with a deposed controller that has a write in hand. So even the shortest
	// tests the fencing, and makes a successor load what was acknowledged.
	schedule := []Episode{{
		Faults: []Step{{Do: Freeze, Who: []Selector{Controller}}},
		Hold:   g.timeouts(0.1, 0.5),
	}}

	var planned time.Duration
	for planned < duration {
		e := g.episode()
		if faults == AllFaults && e.Faults[0].Do != Freeze && g.oneIn(2) {
			e.Faults = append(g.networkFaults(), e.Faults[1:]...)
			// Silence takes longer to notice than a death.
			e.Hold += g.timeouts(0, 1.5)
		}
		// Every second episode ends whether or not the cluster has coped, so that faults also end in mid-recovery.
		e.AwaitsProgress = len(schedule)%2 == 1
		schedule = append(schedule, e)
		planned += e.Gap + e.Hold
	}
	return schedule
}

// A generator draws faults. The order of its draws is what a seed means, so a change needs a word in the changelog.
type generator struct {
	random         *rand.Rand
	failureTimeout time.Duration
}

func (g generator) episode() Episode {
	return Episode{
		SkipsRecovery: g.oneIn(4),
		Gap:           g.timeouts(0.05, 0.6),
		Faults:        g.processFaults(),
		Stagger:       g.timeouts(0, 1.2),
		// Some faults end before the failure timeout, and some outlast it.
		Hold: g.timeouts(0.1, 2.5),
	}
}

func (g generator) processFaults() []Step {
	switch draw := g.random.IntN(20); {
	case draw < 1:
		return []Step{g.fault([]Selector{Everything}, Kill)}
	case draw < 3:
		return []Step{g.fault([]Selector{StoreMajority}, Kill, Pause)}
	case draw < 5:
		return []Step{g.fault([]Selector{Controller}, Freeze)}
	}

	// A choice that is listed more often is drawn more often.
	selectors := []Selector{
		Controller, Controller, Controller,
		StoreLeader, StoreLeader,
		AnyBroker, AnyBroker, AnyBroker,
		AnyController,
		StoreMember,
	}
	faults := make([]Step, oneOf(g, 1, 1, 2, 2, 3))
	for i := range faults {
		faults[i] = g.fault(selectors, Kill, Kill, Pause, Pause, Stop)
	}
	return faults
}

func (g generator) fault(selectors []Selector, actions ...Action) Step {
	return Step{
		Do:   oneOf(g, actions...),
		Who:  []Selector{oneOf(g, selectors...)},
		Pick: g.pick(),
	}
}

func (g generator) networkFaults() []Step {
	faults := make([]Step, oneOf(g, 1, 1, 2))
	for i := range faults {
		faults[i] = g.networkFault()
	}
	return faults
}

func (g generator) networkFault() Step {
	if g.oneIn(4) {
		// Left to the draws below, the controller would seldom lose just its brokers.
		return Step{Do: Cut, Who: []Selector{Controller}, From: []Selector{Brokers}, OneWay: g.oneIn(2)}
	}

	var step Step
	step.Do = oneOf(g, Isolate, Isolate, Cut, Cut, Cut, Lose, Slow, Stall)
	step.Pick = g.pick()
	who := oneOf(g, Controller, Controller, StoreLeader, StoreLeader, AnyBroker, StoreFollower, Standby, ControllerZone)
	step.Who = []Selector{who}

	switch step.Do {
	case Cut:
		step.From = []Selector{oneOf(g, StoreLeader, StoreFollower, StoreMajority, Brokers, Controller, Everything)}
		step.OneWay = g.oneIn(2)
	case Lose:
		step.Share = oneOf[config.Share](g, 0.05, 0.2, 0.5)
	case Slow:
		step.Delay = g.timeouts(0.01, 0.1)
		step.Fsync = g.timeouts(0.01, 0.1)
	}
	return step
}

// timeouts draws a time between two multiples of the failure timeout.
func (g generator) timeouts(least, most float64) time.Duration {
	multiple := least + g.random.Float64()*(most-least)
	return time.Duration(multiple * float64(g.failureTimeout))
}

func (g generator) oneIn(n int) bool {
	return g.random.IntN(n) == 0
}

func (g generator) pick() int {
	return g.random.IntN(1 << 16)
}

func oneOf[T int | Action | Selector | config.Share](g generator, choices ...T) T {
	return choices[g.random.IntN(len(choices))]
}
