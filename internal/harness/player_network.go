package harness

import (
	"slices"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/emulated"
)

// everyOtherHost stands for them as one end of an [emulated.Cut].
const everyOtherHost = ""

// disturb plays a fault of links or disks.
func (p *Player) disturb(step AimedStep) error {
	if err := p.Fleet.Hosts.CheckFaults(); err != nil {
		return err
	}
	// A process that has not run since the network started has no host yet.
	for _, name := range slices.Concat(step.Names, step.Others) {
		if _, err := p.Fleet.Place(p.Fleet.Member(name)); err != nil {
			return err
		}
	}

	at := clock.Now()
	for _, name := range step.Names {
		p.note(at, step.Do, name, otherEnds(step, name)...)
	}
	return p.Fleet.Hosts.Inject(faultsOf(step))
}

// otherEnds returns the processes from which a step cuts one of those that it acts on.
func otherEnds(step AimedStep, name string) []string {
	return slices.DeleteFunc(slices.Clone(step.Others), func(other string) bool { return other == name })
}

// faultsOf returns what a step does to links and disks.
func faultsOf(step AimedStep) emulated.Faults {
	faults := emulated.Faults{Losses: map[string]float64{}, Slowed: map[string]emulated.Slowness{}}
	for _, name := range step.Names {
		cutFrom := otherEnds(step, name)
		switch step.Do {
		case scenario.Lose:
			faults.Losses[name] = float64(step.Share)
		case scenario.Slow:
			faults.Slowed[name] = slownessOf(step.Step)
		case scenario.Stall:
			faults.Stalled = append(faults.Stalled, name)
		case scenario.Isolate:
			cutFrom = []string{everyOtherHost}
		}
		for _, other := range cutFrom {
			faults.Cuts = append(faults.Cuts, emulated.Cut{From: name, To: other})
			if !step.OneWay {
				faults.Cuts = append(faults.Cuts, emulated.Cut{From: other, To: name})
			}
		}
	}
	return faults
}

func slownessOf(step scenario.Step) emulated.Slowness {
	return emulated.Slowness{Delay: step.Delay, Fsync: step.Fsync}
}

func (p *Player) heal() error {
	if p.Fleet.Faults().None() {
		return nil
	}
	p.note(clock.Now(), scenario.Heal, string(scenario.Everything))
	return p.Fleet.Hosts.Heal()
}
