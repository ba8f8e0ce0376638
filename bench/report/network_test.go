package report

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

// nearAndFarRun has raft, whose recovery grows by five round trips, and zk, whose recovery hardly grows.
func nearAndFarRun() *bench.Results {
	return runOf(
		atRoundTrip(1, sixOf("raft", 10), sixOf("zk", 100)),
		atRoundTrip(31, sixOf("raft", 160), sixOf("zk", 102)),
	)
}

func TestEachRoundTripHasItsTableAndTheGrowthIsCounted(t *testing.T) {
	const growth = "grows by this many round trips: 5.00 (4.80-5.20) on raft and no clear number on zk."
	run := nearAndFarRun()

	wantText(t, render(t, verbose, run), "failover (zones, 1ms): 10,000", "failover (zones, 31ms): 10,000", growth)
	wantText(t, render(t, HTML, run),
		"Recovery against round-trip time", growth, "Network: emulated zones, round trip 1ms")
	wantText(t, render(t, SVG, run), ">round trip<", "Network: emulated zones")
	wantText(t, render(t, CSV, run), ",zones,31,1,true")
}

func TestNetworksThatAlsoDifferInTheirLossShareNoAxis(t *testing.T) {
	run := nearAndFarRun()
	run.Manifest.Networks = []bench.Network{{
		Name:     "zones",
		Delays:   bench.Delays{RTTMS: 31, FsyncMS: 1},
		Loss:     0.01,
		Measured: bench.Delays{RTTMS: 31.2, FsyncMS: 1.1},
	}}

	table := render(t, verbose, run)
	wantText(t, table, "Network: emulated zones, round trip 31ms between zones, fsync 1ms, loss 1% "+
		"(measured: round trip 31.2ms, fsync 1.10ms).")
	wantNoText(t, table, "this many round trips")
}

func TestATrialThatNamesNoNetworkRanOnLoopback(t *testing.T) {
	wantText(t, render(t, verbose, runOf(sixOf("raft", 10))), "Network: loopback")
}

func TestAChangeOfNetworkIsNoRegression(t *testing.T) {
	before := runOf(atRoundTrip(1, sixOf("raft", 10)))

	lossy := runOf(atRoundTrip(1, sixOf("raft", 100)))
	lossy.Manifest.Networks = []bench.Network{{Name: "zones", Delays: bench.Delays{RTTMS: 1, FsyncMS: 1}, Loss: 0.01}}
	laterRuns := map[string]*bench.Results{
		"a longer round trip": runOf(atRoundTrip(30, sixOf("raft", 100))),
		"loopback":            runOf(sixOf("raft", 100)),
		"loss":                lossy,
	}

	for name, after := range laterRuns {
		t.Run(name, func(t *testing.T) {
			slower, unjudged := Compare(before, after).Slower(0.2)
			if slower != nil {
				t.Errorf("slower: %q", slower)
			}
			wantText(t, strings.Join(unjudged, "\n"), "a change of network is no regression")
		})
	}
}
