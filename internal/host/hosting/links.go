package hosting

import (
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
)

// realLinks are those of loopback and of the user's machines. They are not kctl's to disturb.
type realLinks struct {
	whyNoFaults error
}

func (l realLinks) CheckFaults() error                 { return l.whyNoFaults }
func (l realLinks) Inject(emulated.Faults) error       { return l.whyNoFaults }
func (l realLinks) SetLoss(float64) error              { return l.whyNoFaults }
func (realLinks) Faults() emulated.Faults              { return emulated.Faults{} }
func (realLinks) Heal() error                          { return nil }
func (realLinks) SwitchStats() (emulated.Stats, error) { return emulated.Stats{}, nil }
func (realLinks) ResetNetwork(spec.Network) error      { return nil }
