package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
)

// Network describes the emulated links and disks. A key that is not given has the preset's value.
type Network struct {
	Preset string `key:"preset,main"`
	// RTT lists round trips between zones. A bench runs at each.
	RTT       []time.Duration `key:"rtt"`
	LocalRTT  time.Duration   `key:"local_rtt"`
	Jitter    time.Duration   `key:"jitter"`
	Loss      Share           `key:"loss"`
	Bandwidth Rate            `key:"bandwidth"`
	Fsync     time.Duration   `key:"fsync"`
}

const (
	maxDelay     = time.Second // of a round trip, its jitter or an fsync
	maxLoss      = Share(0.5)
	minBandwidth = Rate(1e6)
)

// Presets names the networks.
func Presets() []string { return []string{spec.Loopback, "lan", "zones", "regions"} }

func preset(name string) Network {
	const inZone = 200 * time.Microsecond
	n := Network{Preset: name, RTT: []time.Duration{time.Millisecond}, LocalRTT: inZone, Bandwidth: 10e9, Fsync: time.Millisecond}
	switch name {
	case "lan":
		n.RTT[0], n.Fsync = inZone, 0
	case "regions":
		n.RTT[0], n.Bandwidth = 30*time.Millisecond, 1e9
	}
	return n
}

func (n *Network) fields() []field { return fieldsOf(reflect.ValueOf(n).Elem(), "network") }

// NetworkKey returns a key of the section that was given, or "".
func (c *Config) NetworkKey() string {
	keys := keysOf(c.Network.fields())
	if i := slices.IndexFunc(keys, c.IsSet); i >= 0 {
		return keys[i]
	}
	return ""
}

// checkNetwork also fills in the section from its preset.
func (c *Config) checkNetwork() error {
	n := &c.Network
	n.Preset = strings.ToLower(n.Preset)
	switch given := c.NetworkKey(); {
	case !slices.Contains(Presets(), n.Preset):
		return c.Errorf("network.preset", "unknown network %q%s", n.Preset, Hint(n.Preset, Presets()))
	case given == "network.rtt":
		n.Preset = "zones"
	case given != "network.preset" && given != "":
		n.Preset = "lan"
	}
	usual := preset(n.Preset)
	for i, f := range n.fields()[1:] {
		// A flag's `--network loopback` overrides a file's whole section.
		overridden := c.origin.of(f.key).kind < c.origin.of("network.preset").kind
		switch {
		case n.Preset != spec.Loopback && !c.IsSet(f.key):
			f.value.Set(usual.fields()[1+i].value)
		case n.Preset == spec.Loopback && c.IsSet(f.key) && !overridden:
			return c.Errorf(f.key, "has no effect on loopback; choose the network lan, zones or regions")
		}
	}
	if n.Preset == spec.Loopback {
		*n = Network{Preset: spec.Loopback}
		return nil
	}
	n.RTT = slices.Compact(slices.Sorted(slices.Values(n.RTT)))
	return c.checkEmulation()
}

func (c *Config) checkEmulation() error {
	n, given := c.Network, c.NetworkKey()
	for _, f := range n.fields() {
		delays, _ := f.value.Interface().([]time.Duration)
		if one, ok := f.value.Interface().(time.Duration); ok {
			delays = append(delays, one)
		}
		if len(delays) > 0 && slices.Max(delays) > maxDelay {
			return c.Errorf(f.key, "must be at most %v, not %v", maxDelay, slices.Max(delays))
		}
	}
	switch {
	case len(n.RTT) == 0:
		return c.Errorf("network.rtt", "is empty; name a round trip, such as 1ms")
	case n.Loss > maxLoss:
		return c.Errorf("network.loss", "must be at most %v, not %v", maxLoss, n.Loss)
	case n.Bandwidth != 0 && n.Bandwidth < minBandwidth:
		return c.Errorf("network.bandwidth", "must be at least %v, or 0 for no limit", minBandwidth)
	case slices.ContainsFunc(c.Nodes, addressed):
		return c.Errorf(given, "an emulated network gives the nodes their addresses; leave those of nodes out")
	case c.TLS != spec.TLS{}:
		return c.Errorf(given, "an emulated network draws its hosts' addresses, so no certificate can name them; leave the tls section out")
	}
	return nil
}

// Networks returns one for each round trip, or else loopback.
func (c *Config) Networks() []spec.Network {
	n := c.Network
	if n.Preset == spec.Loopback {
		return []spec.Network{{}}
	}
	var all []spec.Network
	for _, rtt := range n.RTT {
		all = append(all, spec.Network{Preset: n.Preset, Settings: emulated.Settings{
			LocalRTT: min(n.LocalRTT, rtt), RTT: rtt, Jitter: n.Jitter, Loss: float64(n.Loss),
			Bandwidth: int64(n.Bandwidth), Fsync: n.Fsync, Seed: c.Bench.Seed,
		}})
	}
	return all
}

// OneNetwork is Networks for a command that has no axis.
func (c *Config) OneNetwork() (spec.Network, error) {
	all := c.Networks()
	if len(all) > 1 {
		return spec.Network{}, c.Errorf("network.rtt", "lists %d round trips, and only a bench takes more than one", len(all))
	}
	return all[0], nil
}

// A Share is from 0 to 1, and is written as a percentage.
type Share float64

func (s Share) String() string { return humanize.Ftoa(100*float64(s)) + "%" }

func parseShare(text string) (Share, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err == nil && n >= 0 && n <= 100 && (percent || n == 0) {
		return Share(n / 100), nil
	}
	return 0, fmt.Errorf("%q is not a percentage, such as 1%% or 0.1%%", text)
}

// A Rate is in bits a second.
type Rate int64

func (r Rate) String() string { return strings.ReplaceAll(humanize.SI(float64(r), "bit/s"), " ", "") }

// rateForm takes no unit that could mean bytes.
var rateForm = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,6})?) ?([kmg]?)(?:bit|bit/s|bits/s|bps)$`)

func parseRate(text string) (Rate, error) {
	m := rateForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	switch {
	case strings.TrimSpace(text) == "0":
		return 0, nil
	case m == nil || strings.HasSuffix(text, "Bps"):
		return 0, fmt.Errorf("%q is not a rate in bits, such as 100Mbit or 1Gbit", text)
	}
	n, _ := strconv.ParseFloat(m[1], 64) // the form has made sure
	return Rate(n * map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[m[2]]), nil
}
