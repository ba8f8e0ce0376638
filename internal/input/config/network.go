package config

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/spec"
)

// NetworkSection is the section "network" as the user writes it. A key that is not given has the preset's value.
// It may list several round trips, and [Config.Networks] resolves it into one [spec.Network] for each.
type NetworkSection struct {
	// Preset is `loopback`, `lan`, `zones` or `regions`. From a flag or a variable, `loopback` sets a file's whole
	// section aside.
	Preset string `key:"preset,main"`
	// RTT is the round trip between zones, at most 1s. A bench takes several, and runs at each.
	RTT []time.Duration `key:"rtt"`
	// LocalRTT is the round trip within a zone; never more than that between zones.
	LocalRTT time.Duration `key:"local_rtt"`
	// Jitter is the most that chance adds to a round trip, at most 1s. Packets keep their order.
	Jitter time.Duration `key:"jitter"`
	// Loss is the share of packets lost, at most 50%.
	Loss Share `key:"loss"`
	// Bandwidth limits a host in each direction; 0 for no limit.
	Bandwidth Rate `key:"bandwidth"`
	// Fsync is the time of an fsync, at most 1s; 0 for the machine's.
	Fsync time.Duration `key:"fsync"`
}

const (
	// maxDelay limits a round trip, its jitter and an fsync.
	maxDelay     = time.Second
	maxLoss      = Share(0.5)
	minBandwidth = Rate(1e6)
)

// Presets names the networks.
func Presets() []string { return []string{spec.Loopback, "lan", "zones", "regions"} }

// preset returns the values of an emulated network.
func preset(name string) NetworkSection {
	const withinZone = 200 * time.Microsecond
	n := NetworkSection{Preset: name, LocalRTT: withinZone}
	switch name {
	case "lan":
		n.RTT = []time.Duration{withinZone}
		n.Bandwidth = 10e9
	case "zones":
		n.RTT = []time.Duration{time.Millisecond}
		n.Bandwidth = 10e9
		n.Fsync = time.Millisecond
	case "regions":
		n.RTT = []time.Duration{30 * time.Millisecond}
		n.Bandwidth = 1e9
		n.Fsync = time.Millisecond
	}
	return n
}

func (n *NetworkSection) fields() []field {
	return fieldsOf(reflect.ValueOf(n).Elem(), "network")
}

// details returns every field but the preset.
func (n *NetworkSection) details() []field { return n.fields()[1:] }

// NetworkKey returns the first key of the section that was given, or "".
func (c *Config) NetworkKey() string {
	for _, f := range c.Network.fields() {
		if c.IsSet(f.key) {
			return f.key
		}
	}
	return ""
}

// checkNetwork also fills in the section from its preset.
func (c *Config) checkNetwork() error {
	if err := c.choosePreset(); err != nil {
		return err
	}
	if c.Network.Preset == spec.Loopback {
		return c.clearNetwork()
	}

	usual := preset(c.Network.Preset)
	defaults := usual.details()
	for i, f := range c.Network.details() {
		if !c.IsSet(f.key) {
			f.value.Set(defaults[i].value)
		}
	}
	c.Network.RTT = slices.Compact(slices.Sorted(slices.Values(c.Network.RTT)))
	return c.checkEmulation()
}

// choosePreset picks one for a user who has given only details.
func (c *Config) choosePreset() error {
	name := strings.ToLower(c.Network.Preset)
	if !slices.Contains(Presets(), name) {
		return c.Errorf("network.preset", "unknown network %q%s", name, Hint(name, Presets()))
	}
	switch c.NetworkKey() {
	case "", "network.preset":
		c.Network.Preset = name
	case "network.rtt":
		c.Network.Preset = "zones"
	default:
		c.Network.Preset = "lan"
	}
	return nil
}

// clearNetwork drops the details, which have no effect on loopback. It refuses them unless loopback was chosen
// in a higher layer, as when `--network loopback` overrides a file's whole section.
func (c *Config) clearNetwork() error {
	presetLayer := c.origin.of("network.preset").kind
	for _, f := range c.Network.details() {
		overridden := c.origin.of(f.key).kind < presetLayer
		if c.IsSet(f.key) && !overridden {
			return c.Errorf(f.key, "has no effect on loopback; choose the network lan, zones or regions")
		}
	}
	c.Network = NetworkSection{Preset: spec.Loopback}
	return nil
}

func (c *Config) checkEmulation() error {
	n := c.Network
	if len(n.RTT) == 0 {
		return c.Errorf("network.rtt", "is empty; name a round trip, such as 1ms")
	}
	delays := []struct {
		key   string
		value time.Duration
	}{
		{"network.rtt", slices.Max(n.RTT)},
		{"network.local_rtt", n.LocalRTT},
		{"network.jitter", n.Jitter},
		{"network.fsync", n.Fsync},
	}
	for _, delay := range delays {
		if delay.value > maxDelay {
			return c.Errorf(delay.key, "must be at most %v, not %v", maxDelay, delay.value)
		}
	}

	switch {
	case n.Loss > maxLoss:
		return c.Errorf("network.loss", "must be at most %v, not %v", maxLoss, n.Loss)
	case n.Bandwidth != 0 && n.Bandwidth < minBandwidth:
		return c.Errorf("network.bandwidth", "must be at least %v, or 0 for no limit", minBandwidth)
	case slices.ContainsFunc(c.Nodes, addressed):
		return c.Errorf(c.NetworkKey(), "an emulated network gives the nodes their addresses; leave those of nodes out")
	case c.TLS != spec.TLS{}:
		return c.Errorf(c.NetworkKey(),
			"an emulated network draws its hosts' addresses, so no certificate can name them; leave the tls section out")
	}
	return nil
}

// Networks returns a network for each round trip, in rising order. On loopback it returns only the zero value.
func (c *Config) Networks() []spec.Network {
	section := c.Network
	if section.Preset == spec.Loopback {
		return []spec.Network{{}}
	}
	var all []spec.Network
	for _, rtt := range section.RTT {
		all = append(all, spec.Network{
			Preset:    section.Preset,
			LocalRTT:  min(section.LocalRTT, rtt),
			RTT:       rtt,
			Jitter:    section.Jitter,
			Loss:      float64(section.Loss),
			Bandwidth: int64(section.Bandwidth),
			Fsync:     section.Fsync,
			Seed:      c.Bench.Seed,
		})
	}
	return all
}

// OneNetwork is Networks for a command that cannot run on several.
func (c *Config) OneNetwork() (spec.Network, error) {
	all := c.Networks()
	if len(all) > 1 {
		return spec.Network{}, c.Errorf("network.rtt", "lists %d round trips, and only a bench takes more than one", len(all))
	}
	return all[0], nil
}
