package harness

import (
	"errors"
	"slices"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/emulated"
)

// disturb plays a fault of links or disks.
func (p *Player) disturb(m AimedStep) error {
	return p.Fleet.disturb(slices.Concat(m.Names, m.Others), func(n *emulated.Network) (err error) {
		at := clock.Now()
		var cuts []emulated.Cut
		for _, name := range m.Names {
			others := slices.DeleteFunc(slices.Clone(m.Others), func(other string) bool { return other == name })
			switch p.note(at, m.Do, name, others...); m.Do {
			case scenario.Lose:
				err = errors.Join(err, n.Lose(name, float64(m.Share)))
			case scenario.Stall:
				err = errors.Join(err, n.Stall(name))
			case scenario.Isolate:
				others = []string{""}
			}
			for _, other := range others {
				if cuts = append(cuts, emulated.Cut{From: name, To: other}); !m.OneWay {
					cuts = append(cuts, emulated.Cut{From: other, To: name})
				}
			}
		}
		return errors.Join(err, n.Cut(cuts...))
	})
}

func (p *Player) heal() error {
	if p.Fleet.Faults().None() {
		return nil
	}
	p.note(clock.Now(), scenario.Heal, string(scenario.Everything))
	return p.Fleet.disturb(nil, (*emulated.Network).Heal)
}
