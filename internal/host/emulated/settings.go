// Package emulated gives every host a network namespace, joins them by a packet switch that adds delay,
// loss and a bandwidth limit, and slows their fsyncs, all without root. The caller stays outside: a
// supervisor process owns the namespaces, starts the hosts' processes, and forwards their ports.
package emulated

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/spec"
)

// Command is the hidden command of this binary that must lead to Serve.
const Command = "emulate"

// MaxHosts is how many hosts fit into a network.
const MaxHosts = 250

// Options say how a network runs.
type Options struct {
	// Settings are the network that the user has asked for. In this package, a [Network] is one that runs.
	Settings spec.Network
	// Dir keeps the control socket and the hosts' addresses in run/network, and the log in logs/switch.log.
	Dir string
	// Detach lets the network and its processes outlive this process.
	Detach bool
}

func (o Options) validate() error {
	s := o.Settings
	if min(s.LocalRTT, s.RTT, s.Jitter, s.Fsync) < 0 || s.Bandwidth < 0 {
		return fmt.Errorf("a network's times and bandwidth cannot be negative: %#v", s)
	}
	return validateLoss(s.Loss)
}

func validateLoss(share float64) error {
	if share >= 0 && share <= 1 {
		return nil
	}
	return fmt.Errorf("a loss of %v is not a share from 0 to 1", share)
}

// Faults are some faults of links and disks. They name hosts, each of which has the name of its process.
type Faults struct {
	Cuts []Cut `json:"cuts,omitempty"`
	// Losses has the share of its packets that each of some hosts loses.
	Losses map[string]float64 `json:"losses,omitempty"`
	// Slowed has what is added to the round trips and fsyncs of each of some hosts.
	Slowed map[string]Slowness `json:"slowed,omitempty"`
	// Stalled lists the hosts whose fsyncs do not return.
	Stalled []string `json:"stalled,omitempty"`
}

// A Slowness is added to each round trip of a host, and to each of its fsyncs.
type Slowness struct {
	Delay, Fsync time.Duration
}

// With returns s with the parts replaced that another has.
func (s Slowness) With(other Slowness) Slowness {
	return Slowness{Delay: cmp.Or(other.Delay, s.Delay), Fsync: cmp.Or(other.Fsync, s.Fsync)}
}

// MarshalJSON gives the times in milliseconds, as the rest of a status does.
func (s Slowness) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]float64{
		"delay_ms": clock.Milliseconds(s.Delay),
		"fsync_ms": clock.Milliseconds(s.Fsync),
	})
}

// A Cut drops the packets of one direction. An empty name stands for every other host.
type Cut struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// None says whether there is nothing to heal.
func (f Faults) None() bool {
	return len(f.Cuts) == 0 && len(f.Losses) == 0 && len(f.Slowed) == 0 && len(f.Stalled) == 0
}

// Isolated says whether a host can reach no other.
func (f Faults) Isolated(name string) bool {
	return slices.Contains(f.Cuts, Cut{From: name})
}

// Parts says whether the link between two hosts is cut, in one direction or both.
func (f Faults) Parts(a, b string) bool {
	return f.Isolated(a) || f.Isolated(b) ||
		slices.Contains(f.Cuts, Cut{From: a, To: b}) || slices.Contains(f.Cuts, Cut{From: b, To: a})
}

// Measured holds medians, taken between probe hosts that no fault touches.
type Measured struct{ LocalRTT, RTT, Fsync time.Duration }
