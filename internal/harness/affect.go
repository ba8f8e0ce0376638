package harness

import (
	"slices"

	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
)

// canAffect says whether a step's action would change anything for a process.
func (p *Player) canAffect(step scenario.Step, name string) bool {
	state := p.Fleet.State(name)
	leaving := p.Fleet.ToldToEnd(name)
	faults := p.Fleet.Faults()

	switch {
	case state == host.Unknown:
		// Its host is out of reach, which the action itself will report.
		return true
	case step.Do == scenario.Start:
		return state != host.Running || leaving
	case state == host.Gone:
		return false
	}

	switch step.Do {
	case scenario.Kill:
		return !p.killed(name)
	case scenario.Stop:
		return !leaving
	case scenario.Pause, scenario.Freeze:
		return state == host.Running && !leaving
	case scenario.Resume:
		return state == host.Paused
	case scenario.Stall:
		return !slices.Contains(faults.Stalled, name)
	case scenario.Slow:
		return faults.Slowed[name].With(slownessOf(step)) != faults.Slowed[name]
	case scenario.Lose:
		return !faults.Isolated(name) && faults.Losses[name] != float64(step.Share)
	default:
		return !faults.Isolated(name)
	}
}

// killed says whether a process has had SIGKILL since it was last started. It may take a while to exit.
func (p *Player) killed(name string) bool {
	for _, injection := range slices.Backward(p.Injections()) {
		if injection.Process == name {
			return injection.Action == scenario.Kill && p.Fleet.ToldToEnd(name)
		}
	}
	return false
}

// canCut says whether a step would cut a link between some of its processes and another.
func (p *Player) canCut(step scenario.Step, names []string, other string) bool {
	if !p.canAffect(step, other) {
		return false
	}
	cuts := p.Fleet.Faults().Cuts
	for _, name := range names {
		if name == other {
			continue
		}
		outwardWhole := !slices.Contains(cuts, emulated.Cut{From: name, To: other})
		inwardWhole := !slices.Contains(cuts, emulated.Cut{From: other, To: name})
		if outwardWhole || inwardWhole && !step.OneWay {
			return true
		}
	}
	return false
}
