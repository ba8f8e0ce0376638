package report

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/spec"
)

// A network is what a trial ran on, as it was asked for. The zero value is loopback.
type network struct {
	name string
	// ownHosts describes the user's own hosts, if the trial ran on them.
	ownHosts  string
	delays    bench.Delays
	jitterMS  float64
	loss      float64 // the share of packets
	bandwidth int64   // in bits a second
}

func (n network) isLoopback() bool { return n.name == "" }
func (n network) isOwnHosts() bool { return n.ownHosts != "" }

// networkOf returns a trial's network, and the delays that the run measured on it, if any.
func networkOf(m bench.Manifest, t bench.Trial) (asked network, measured bench.Delays) {
	if t.Network == "" || t.Network == "loopback" {
		return network{}, bench.Delays{}
	}

	n := network{name: clean(t.Network), delays: bench.Delays{RTTMS: t.RTTMS, FsyncMS: t.FsyncMS}}
	if t.Network == spec.OnHosts {
		n.ownHosts = describeHosts(m.Hosts)
		return n, bench.Delays{RTTMS: longestRoundTrip(m.Hosts), FsyncMS: slowestMachine(m).FsyncMS}
	}

	for _, listed := range m.Networks {
		if listed.Name == t.Network && listed.RTTMS == t.RTTMS {
			n.delays = listed.Delays
			n.jitterMS = listed.JitterMS
			n.loss = listed.Loss
			n.bandwidth = listed.Bandwidth
			return n, listed.Measured
		}
	}
	return n, bench.Delays{}
}

func describeHosts(hosts []bench.Host) string {
	text := "your own, between " + plural(len(hosts), "host")
	useTLS := slices.ContainsFunc(hosts, func(h bench.Host) bool { return h.TLS })
	if useTLS {
		text += ", with mutual TLS"
	}
	return text
}

// longestRoundTrip skips the first host, whose round trip is the one from kctl's own machine through ssh.
func longestRoundTrip(hosts []bench.Host) float64 {
	longest := 0.0
	for i, h := range hosts {
		if i > 0 {
			longest = max(longest, h.RTTMS)
		}
	}
	return longest
}

// label is short enough for a title.
func (n network) label() string {
	if n.isOwnHosts() {
		return "over ssh"
	}
	return n.name + ", " + exactDuration(n.delays.RTTMS)
}

// exceptRTT describes all of the network but its round trips.
func (n network) exceptRTT() string {
	fsync := "as the machine's"
	if n.delays.FsyncMS != 0 {
		fsync = exactDuration(n.delays.FsyncMS)
	}
	return commaList(
		"fsync "+fsync,
		textIf(n.bandwidth != 0, humanize.SI(float64(n.bandwidth), "bit/s")),
		textIf(n.jitterMS != 0, "jitter "+exactDuration(n.jitterMS)),
		textIf(n.loss != 0, "loss "+humanize.Ftoa(100*n.loss)+"%"),
	)
}

func (n network) String() string {
	switch {
	case n.isOwnHosts():
		return n.ownHosts
	case n.isLoopback():
		return "loopback, with no delay added"
	}
	roundTrips := exactDuration(n.delays.RTTMS) + " between zones"
	if n.delays.LocalRTTMS != 0 {
		roundTrips += " and " + exactDuration(n.delays.LocalRTTMS) + " within one"
	}
	return fmt.Sprintf("emulated %s, round trip %s, %s", n.name, roundTrips, n.exceptRTT())
}

// networkSentence stands below each of the scenario's tables.
func (sc *scenario) networkSentence() string {
	text := "Network: " + sc.network.String()
	if measured := sc.measuredDelays; measured != (bench.Delays{}) {
		text += fmt.Sprintf(" (measured: round trip %s, fsync %s)", duration(measured.RTTMS), duration(measured.FsyncMS))
	}
	return text + "."
}

// networks describes each distinct network in the report.
func (s *summary) networks() []string {
	var all []string
	for _, sc := range s.scenarios {
		all = appendNew(all, sc.network.String())
	}
	return all
}

// tellNetworksApart adds the rest of a network's description to the titles that would otherwise be the same.
func (s *summary) tellNetworksApart() {
	uses := map[string]int{}
	for _, sc := range s.scenarios {
		uses[sc.String()]++
	}
	for _, sc := range s.scenarios {
		if uses[sc.String()] > 1 && !sc.network.isLoopback() {
			sc.settings += ", " + sc.network.exceptRTT()
		}
	}
}
