package scenario

import (
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/internal/input/config"
)

// An Episode is a few faults that overlap, and are then undone.
type Episode struct {
	// Hasty strikes without waiting for the cluster to recover from the last episode.
	Hasty  bool
	Gap    time.Duration // before the first fault
	Faults []Step
	// Stagger lies between the faults, so that one lands in the recovery from another.
	Stagger time.Duration
	Hold    time.Duration // after the last fault
}

// Steps returns the episode as a player takes it. A leader is waited for only briefly, unless the
// cluster is known to work.
func (e Episode) Steps(brief, ample time.Duration) (steps []Step) {
	for i, step := range e.Faults {
		if step.After, step.LeaderWait = e.Stagger, brief; i == 0 {
			step.After = e.Gap
		}
		if i == 0 && !e.Hasty {
			step.LeaderWait = ample
		}
		if step.Do == Freeze {
			step.Until = []Milestone{NewController}
		}
		steps = append(steps, step)
	}
	return append(steps, Restore(e.Hold)...)
}

// Schedule returns at least enough episodes to fill a duration. A seed gives the same ones on
// every target, and a longer duration only adds more. On an emulated network, half have its faults too.
func Schedule(seed int64, duration, failureTimeout time.Duration, emulated bool) []Episode {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	timeouts := func(least, most float64) time.Duration {
		return time.Duration((least + random.Float64()*(most-least)) * float64(failureTimeout))
	}
	// Every run begins with a deposed controller that has a write in hand, so that even the
	// shortest tests the fencing, and makes a successor load what was acknowledged.
	schedule := []Episode{{Faults: []Step{{Do: Freeze, Who: []Selector{Controller}}}, Hold: timeouts(0.1, 0.5)}}
	for planned := time.Duration(0); planned < duration; {
		e := Episode{
			Hasty: random.IntN(4) == 0, Gap: timeouts(0.05, 0.6), Faults: drawFaults(random),
			Stagger: timeouts(0, 1.2), Hold: timeouts(0.1, 2.5), // on both sides of the failure timeout
		}
		if emulated && e.Faults[0].Do != Freeze && random.IntN(2) == 0 {
			e.Faults = append(drawNetworkFaults(random), e.Faults[1:]...)
			e.Hold += timeouts(0, 1.5) // silence takes longer to notice than a death
		}
		schedule, planned = append(schedule, e), planned+e.Gap+e.Hold
	}
	return schedule
}

func drawFaults(random *rand.Rand) []Step {
	draw := func(parts []Selector, actions ...Action) Step {
		return Step{Do: oneOf(random, actions), Who: []Selector{oneOf(random, parts)}, Pick: random.IntN(1 << 16)}
	}
	switch n := random.IntN(20); {
	case n < 1:
		return []Step{draw([]Selector{Everything}, Kill)}
	case n < 3:
		return []Step{draw([]Selector{StoreMajority}, Kill, Pause)}
	case n < 5:
		return []Step{draw([]Selector{Controller}, Freeze)}
	}
	parts := []Selector{
		Controller, Controller, Controller, StoreLeader, StoreLeader, AnyBroker, AnyBroker, AnyBroker, AnyController, StoreMember,
	}
	faults := make([]Step, oneOf(random, []int{1, 1, 2, 2, 3}))
	for i := range faults {
		faults[i] = draw(parts, Kill, Kill, Pause, Pause, Stop)
	}
	return faults
}

func drawNetworkFaults(random *rand.Rand) []Step {
	part := func(parts ...Selector) []Selector { return []Selector{oneOf(random, parts)} }
	faults := make([]Step, oneOf(random, []int{1, 1, 2}))
	for i := range faults {
		f := Step{Do: oneOf(random, []Action{Isolate, Isolate, Cut, Cut, Cut, Lose, Stall}), Pick: random.IntN(1 << 16)}
		switch f.Who = part(Controller, Controller, StoreLeader, StoreLeader, AnyBroker, StoreFollower, ControllerZone); f.Do {
		case Cut:
			f.From, f.OneWay = part(StoreLeader, StoreFollower, StoreMajority, Brokers, Controller, Everything), random.IntN(2) == 0
		case Lose:
			f.Share = oneOf(random, []config.Share{0.05, 0.2, 0.5})
		}
		faults[i] = f
	}
	return faults
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
