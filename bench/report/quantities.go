package report

import "github.com/kctl/kctl/bench"

// A quantity picks one figure out of a trial. Times are in milliseconds.
type quantity func(bench.Trial) float64

// A phase is a named part of a trial's time.
type phase struct {
	name string
	of   quantity
}

func detectPhase() phase { return phase{"detect", detectOf} }

// recoveryPhases lists the phases that follow detection, in their order.
func recoveryPhases() []phase {
	return []phase{
		{"load", func(t bench.Trial) float64 { return t.Phases.Load }},
		{"decide", func(t bench.Trial) float64 { return t.Phases.Decide }},
		{"commit", func(t bench.Trial) float64 { return t.Phases.Commit }},
		{"propagate", func(t bench.Trial) float64 { return t.Phases.Propagate }},
	}
}

func detectOf(t bench.Trial) float64     { return t.Phases.Detect }
func recoveryOf(t bench.Trial) float64   { return t.Phases.Recovery() }
func totalOf(t bench.Trial) float64      { return t.TotalMS }
func clockErrorOf(t bench.Trial) float64 { return t.ClockErrorMS }

func stepDownOf(t bench.Trial) float64      { return t.StepDownMS }
func staleRejectedOf(t bench.Trial) float64 { return float64(t.StaleRejected) }

func leavingOf(t bench.Trial) float64   { return t.LeavingMS }
func rejoiningOf(t bench.Trial) float64 { return t.RejoiningMS }

// registeringOf is what is left of one broker's turn in a rolling restart: its wait to be registered again.
func registeringOf(t bench.Trial) float64 {
	turn := t.TotalMS / float64(t.Brokers)
	return turn - t.LeavingMS - t.RejoiningMS
}

func offlinePartitionsOf(t bench.Trial) float64    { return float64(t.PartitionsOffline) }
func underMinISROf(t bench.Trial) float64          { return float64(t.PartitionsUnderMinISR) }
func leaderlessPartitionsOf(t bench.Trial) float64 { return float64(t.PartitionsLeaderless) }
func leaderlessTimeOf(t bench.Trial) float64       { return t.LeaderlessMS }
func partitionSecondsOf(t bench.Trial) float64     { return t.LeaderlessPartitionSeconds }

// partitionSecondsOrBoundOf also covers the results of a release that did not add up leaderless partition-seconds.
// For those it gives an upper bound, in which every partition waited as long as the last.
func partitionSecondsOrBoundOf(t bench.Trial) float64 {
	if t.LeaderlessPartitionSeconds != 0 {
		return t.LeaderlessPartitionSeconds
	}
	return float64(t.PartitionsLeaderless) * t.LeaderlessMS / 1000
}

// clientOf is zero for a trial that ran without --probe.
func clientOf(t bench.Trial) bench.Client { return valueOrZero(t.Client) }

func writeOutageOf(t bench.Trial) float64    { return clientOf(t).WriteOutageMS }
func staleMetadataOf(t bench.Trial) float64  { return clientOf(t).StaleMetadataMS }
func clientIntervalOf(t bench.Trial) float64 { return clientOf(t).IntervalMS }

func clientPartitionSecondsOf(t bench.Trial) float64 { return clientOf(t).LeaderlessPartitionSeconds }

func controllerMemoryOf(t bench.Trial) float64 {
	return float64(max(t.ControllerPeakRSSBytes, t.Resources.Controller.PeakRSSBytes))
}

func storeMemoryOf(t bench.Trial) float64  { return float64(t.Resources.Store.PeakRSSBytes) }
func brokerMemoryOf(t bench.Trial) float64 { return float64(t.Resources.Broker.PeakRSSBytes) }

func controllerCPUOf(t bench.Trial) float64 { return t.Resources.Controller.CPUMS }
func storeCPUOf(t bench.Trial) float64      { return t.Resources.Store.CPUMS }
func brokerCPUOf(t bench.Trial) float64     { return t.Resources.Broker.CPUMS }

func writtenToStoreOf(t bench.Trial) float64 { return float64(t.Resources.StoreBytesWritten) }
func sentToBrokersOf(t bench.Trial) float64  { return float64(t.Resources.BrokerBytesSent) }
func onDiskOf(t bench.Trial) float64         { return float64(t.Resources.DiskBytes) }
