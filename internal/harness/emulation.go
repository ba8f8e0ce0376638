package harness

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
)

// WhyNotEmulated refuses a fault of a link or a disk.
func WhyNotEmulated(onHosts bool) error {
	if onHosts {
		return errors.New("it would need root on your hosts, where kctl only kills, stops and pauses; emulate it on this machine with --network zones")
	}
	return errors.New("it needs an emulated network; add --network zones")
}

// An emulation is a fleet's network, which starts when a host is first needed.
type emulation struct {
	Network spec.Network

	netMu   sync.Mutex
	running *emulated.Network
	faults  emulated.Faults
}

// Attach finds the network that an earlier command has left running, if there is one.
func (f *Fleet) Attach() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	f.netMu.Lock()
	defer f.netMu.Unlock()
	if n, err := emulated.Attach(ctx, string(f.Dir)); err == nil { // otherwise Place says what is wrong
		f.running = n
		f.faults, _ = n.Faults()
	}
}

// emulate returns the emulated host of a member.
func (f *Fleet) emulate(m Member) (_ host.Host, err error) {
	f.netMu.Lock()
	defer f.netMu.Unlock()
	if f.running == nil {
		machine, _ := f.Host.(*host.Loopback)
		options := emulated.Options{Settings: f.Network.Settings, Dir: string(f.Dir), Detach: machine.Detach}
		if f.running, err = emulated.Start(context.Background(), options); err != nil {
			return nil, err
		}
	}
	return f.running.Host(m.Name, m.Zone)
}

func (f *Fleet) network() *emulated.Network {
	f.netMu.Lock()
	defer f.netMu.Unlock()
	return f.running
}

// emulated returns a member's emulated host, or nil if the network is not running.
func (f *Fleet) emulated(m Member) host.Host {
	if n := f.network(); n != nil {
		if on, err := n.Host(m.Name, m.Zone); err == nil {
			return on
		}
	}
	return nil
}

// Faults returns those of the network that are in force.
func (f *Fleet) Faults() emulated.Faults {
	f.netMu.Lock()
	defer f.netMu.Unlock()
	return f.faults
}

// disturb changes the faults of some members' hosts.
func (f *Fleet) disturb(names []string, change func(*emulated.Network) error) error {
	if !f.Network.Emulated() {
		return WhyNotEmulated(f.Remote != nil)
	}
	for _, name := range names {
		if _, err := f.emulate(f.Member(name)); err != nil {
			return err
		}
	}
	f.netMu.Lock()
	defer f.netMu.Unlock()
	if f.running == nil {
		return nil
	}
	err := change(f.running)
	if err == nil {
		f.faults, err = f.running.Faults()
	}
	return err
}

// meterSwitch returns a function that gives what the switch has done from now on, or zero without one.
func (f *Fleet) meterSwitch() func() (emulated.Stats, error) {
	n := f.network()
	if n == nil {
		return func() (emulated.Stats, error) { return emulated.Stats{}, nil }
	}
	before, early := n.Stats()
	return func() (emulated.Stats, error) {
		now, err := n.Stats()
		return now.Sub(before), errors.Join(early, err)
	}
}

// StopNetwork ends the network, with its faults and whatever still runs on it.
func (f *Fleet) StopNetwork() error {
	f.netMu.Lock()
	defer f.netMu.Unlock()
	n := f.running
	if f.running, f.faults = nil, (emulated.Faults{}); n == nil {
		return nil
	}
	return n.Stop()
}

// SetLoss has every link lose a share of its packets from now on.
func (f *Fleet) SetLoss(share float64) error {
	f.Network.Loss = share
	return f.disturb(nil, func(n *emulated.Network) error { return n.SetLoss(share) })
}

// LosesPackets says whether the links lose packets all the time.
func (f *Fleet) LosesPackets() bool {
	return f.Network.Loss > 0
}
