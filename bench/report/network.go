package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/spec"
)

// A network is what a trial ran on, as it was asked for. The zero value is loopback.
type network struct {
	name string
	// hosts describes the user's own, if it ran there.
	hosts string
	bench.Delays
	jitterMS, loss float64
	bandwidth      int64
}

// networkOf also returns what the run measured of it, if anything.
func networkOf(m bench.Manifest, t bench.Trial) (n network, measured bench.Delays) {
	if t.Network == "" || t.Network == "loopback" {
		return n, measured
	}
	n = network{name: clean(t.Network), Delays: bench.Delays{RTTMS: t.RTTMS, FsyncMS: t.FsyncMS}}
	if t.Network == spec.OnHosts {
		var farthest float64
		for _, h := range m.Hosts[min(1, len(m.Hosts)):] {
			farthest = max(farthest, h.RTTMS)
		}
		n.hosts = "your own, between " + plural(len(m.Hosts), "host")
		if slices.ContainsFunc(m.Hosts, func(h bench.Host) bool { return h.TLS }) {
			n.hosts += ", with mutual TLS"
		}
		return n, bench.Delays{RTTMS: farthest, FsyncMS: slowest(m).FsyncMS}
	}
	for _, o := range m.Networks {
		if o.Name == t.Network && o.RTTMS == t.RTTMS {
			return network{n.name, "", o.Delays, o.JitterMS, o.Loss, o.Bandwidth}, o.Measured
		}
	}
	return n, measured
}

// label is short enough for a title.
func (n network) label() string {
	if n.hosts != "" {
		return "over ssh"
	}
	return n.name + ", " + exactly(n.RTTMS)
}

// apart is all that describes n but for its round trips.
func (n network) apart() string {
	parts := []string{
		"fsync " + cmp.Or(ifSet(n.FsyncMS, exactly), "as the machine's"),
		ifSet(n.bandwidth, func(bits int64) string { return humanize.SI(float64(bits), "bit/s") }),
		ifSet(n.jitterMS, func(ms float64) string { return "jitter " + exactly(ms) }),
		ifSet(n.loss, func(share float64) string { return "loss " + humanize.Ftoa(100*share) + "%" }),
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", ")
}

func (n network) String() string {
	if n.name == "" || n.hosts != "" {
		return cmp.Or(n.hosts, "loopback, with no delay added")
	}
	within := ifSet(n.LocalRTTMS, func(ms float64) string { return " and " + exactly(ms) + " within one" })
	return fmt.Sprintf("emulated %s, round trip %s between zones%s, %s", n.name, exactly(n.RTTMS), within, n.apart())
}

// where is the sentence that stands beside each of the scenario's tables.
func (sc *scenario) where() string {
	return "Network: " + sc.network.String() + ifSet(sc.measured, func(d bench.Delays) string {
		return fmt.Sprintf(" (measured: round trip %s, fsync %s)", duration(d.RTTMS), duration(d.FsyncMS))
	}) + "."
}

func (s *summary) networks() (all []string) {
	for _, sc := range s.scenarios {
		all = appendNew(all, sc.network.String())
	}
	return all
}

// tellNetworksApart adds to titles that would otherwise be the same.
func (s *summary) tellNetworksApart() {
	titles := map[string]int{}
	for _, sc := range s.scenarios {
		titles[sc.String()]++
	}
	for _, sc := range s.scenarios {
		if titles[sc.String()] > 1 && sc.network.name != "" {
			sc.settings += ", " + sc.network.apart()
		}
	}
}

// A distance is groups that differ in their round trip alone, by rising round trip.
type distance []*group

func (s *summary) distances() (all []distance) {
	for _, g := range s.groups() {
		sc := g.scenario
		i := slices.IndexFunc(all, func(d distance) bool {
			o := d[0].scenario
			return o.name == sc.name && o.setup == sc.setup && o.apart == sc.apart && d[0].shape == g.shape &&
				!slices.ContainsFunc(d, func(h *group) bool { return h.rtt() == g.rtt() })
		})
		switch {
		case sc.network.name == "":
		case i < 0:
			all = append(all, distance{g})
		default:
			all[i] = append(all[i], g)
		}
	}
	for _, d := range all {
		slices.SortFunc(d, func(a, b *group) int { return cmp.Compare(a.rtt(), b.rtt()) })
	}
	return slices.DeleteFunc(all, func(d distance) bool { return len(d) < 2 })
}

func (g *group) rtt() float64 { return g.scenario.network.RTTMS }

// finding counts each target's round trips by how much its recovery grew. It gives none where the two ranges overlap.
func (d distance) finding() string {
	near, far := d[0], d[len(d)-1]
	var items []string
	for _, a := range near.cells {
		for _, b := range far.cells {
			switch {
			case a.target != b.target || !a.measured() || !b.measured():
			case b.recovery.lo <= a.recovery.hi:
				items = append(items, "no clear number on "+a.target.name)
			default:
				items = append(items, threeDigits((b.recovery.median-a.recovery.median)/(far.rtt()-near.rtt()))+" on "+a.target.name)
			}
		}
	}
	if items == nil {
		return ""
	}
	return fmt.Sprintf("From a round trip of %s to one of %s, the median recovery in %s at %s grows by this many round trips: %s.",
		exactly(near.rtt()), exactly(far.rtt()), near.scenario.name, near.size, series(items))
}

func (s *summary) distanceFindings() (all []string) {
	for _, d := range s.distances() {
		all = append(all, d.finding())
	}
	return slices.DeleteFunc(all, func(text string) bool { return text == "" })
}
