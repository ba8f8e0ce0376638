package bench

// This file refuses saved trials that no run can have produced.

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// maxTrialMS is a year, far beyond any trial's timeout.
const maxTrialMS = 365 * 24 * 3600 * 1000

// A savedFigure is a number from a file, which must lie between 0 and a limit.
type savedFigure struct {
	name  string
	value float64
	limit float64
}

func savedTime(name string, ms float64) savedFigure {
	return savedFigure{name: name, value: ms, limit: maxTrialMS}
}

func savedAmount[N int | int64 | float64](name string, amount N) savedFigure {
	return savedFigure{name: name, value: float64(amount), limit: math.MaxInt64}
}

// checkSavedTrial refuses values that no run can produce. A failed trial's times are never used,
// so they may be anything.
func checkSavedTrial(t Trial) error {
	if t.Scenario == "" || t.Backend == "" {
		return errors.New(`it needs a "scenario" and a "backend"`)
	}
	if min(t.Partitions, t.Topics, t.Replicas, t.Brokers, t.BrokerProcesses) < 0 {
		return errors.New("its count of partitions, topics, replicas or brokers is negative")
	}
	if t.Replaces != nil {
		if err := checkSavedTrial(*t.Replaces); err != nil {
			return fmt.Errorf("the attempt that it replaces: %w", err)
		}
	}
	if !t.Verified {
		return nil
	}
	if t.Partitions == 0 {
		return errors.New("it is verified but has no partitions")
	}

	figures := slices.Concat(
		savedTimeline(t.Timeline), savedClient(t.Client), savedLoad(t.Load), savedTimes(t), savedAmounts(t),
		savedMarks(t.Marks), savedProducer(t.Producer))
	for _, f := range figures {
		if f.value < 0 || f.value > f.limit {
			return fmt.Errorf("%s is %g, which is impossible", f.name, f.value)
		}
	}

	sum := t.Phases.Detect + t.Phases.Recovery()
	// The figures may have been rounded one by one.
	slack := 0.5 + t.TotalMS/100
	if math.Abs(sum-t.TotalMS) > slack {
		return fmt.Errorf("its phases add up to %g ms, but total_ms is %g", sum, t.TotalMS)
	}
	return nil
}

func savedTimeline(timeline []Span) []savedFigure {
	var figures []savedFigure
	for _, span := range timeline {
		figures = append(figures,
			savedFigure{name: "a from_ms in timeline", value: span.FromMS, limit: span.ToMS},
			savedTime("a to_ms in timeline", span.ToMS))
	}
	return figures
}

func savedClient(client *Client) []savedFigure {
	if client == nil {
		return nil
	}
	return []savedFigure{
		savedTime("client.write_outage_ms", client.WriteOutageMS),
		savedTime("client.stale_metadata_ms", client.StaleMetadataMS),
		savedAmount("a leaderless_partition_seconds", client.LeaderlessPartitionSeconds),
	}
}

func savedLoad(load *Load) []savedFigure {
	if load == nil {
		return nil
	}
	waiting := 0
	if load.Waiting != nil {
		waiting = *load.Waiting
	}
	lowest := min(load.P50MS, load.P90MS, load.P99MS, load.MaxMS, float64(load.Failed),
		load.CalmP50MS, load.CalmP99MS, load.ShortestWaitMS)
	return []savedFigure{
		savedTime("a figure in load", lowest),
		{name: "load.waiting", value: float64(waiting), limit: float64(load.Writes)},
	}
}

func savedMarks(marks *Marks) []savedFigure {
	if marks == nil {
		return nil
	}
	return []savedFigure{
		savedTime("marks_ms.leaders_moved", marks.LeadersMoved),
		savedTime("marks_ms.released", marks.Released),
		savedTime("marks_ms.exited", marks.Exited),
		savedTime("marks_ms.logs_loaded", marks.LogsLoaded),
		savedTime("marks_ms.in_sync", marks.InSync),
	}
}

func savedProducer(p *Producer) []savedFigure {
	if p == nil {
		return nil
	}
	return []savedFigure{
		savedTime("producer.longest_gap_ms", p.LongestGapMS),
		savedTime("producer.led_gap_ms", p.LedGapMS),
		savedTime("producer.followed_gap_ms", p.FollowedGapMS),
		savedTime("producer.untouched_gap_ms", p.UntouchedGapMS),
		savedTime("producer.interval_ms", p.IntervalMS),
		savedTime("producer.delivery_timeout_ms", p.DeliveryTimeoutMS),
		savedAmount("a count in producer", min(p.Sent, p.Acknowledged, p.TimedOut, p.Lost, p.Duplicated, p.Reordered)),
	}
}

func savedTimes(t Trial) []savedFigure {
	return []savedFigure{
		savedTime("total_ms", t.TotalMS),
		savedTime("clock_error_ms", t.ClockErrorMS),
		savedTime("rtt_ms", t.RTTMS),
		savedTime("fsync_ms", t.FsyncMS),
		savedTime("phases_ms.detect", t.Phases.Detect),
		savedTime("phases_ms.load", t.Phases.Load),
		savedTime("phases_ms.decide", t.Phases.Decide),
		savedTime("phases_ms.commit", t.Phases.Commit),
		savedTime("phases_ms.propagate", t.Phases.Propagate),
		savedTime("leaderless_ms", t.LeaderlessMS),
		savedTime("step_down_ms", t.StepDownMS),
		savedTime("elapsed_ms", t.ElapsedMS),
		savedTime("cluster_start_ms", t.StartMS),
	}
}

func savedAmounts(t Trial) []savedFigure {
	used := t.Resources
	lowestCPU := min(used.Controller.CPUMS, used.Broker.CPUMS, used.Store.CPUMS)
	lowestSize := min(used.Controller.PeakRSSBytes, used.Broker.PeakRSSBytes, used.Store.PeakRSSBytes,
		used.StoreBytesWritten, used.BrokerBytesSent, used.DiskBytes)
	return []savedFigure{
		savedAmount("a leaderless_partition_seconds", t.LeaderlessPartitionSeconds),
		savedAmount("partitions_changed", t.PartitionsChanged),
		savedAmount("partitions_leaderless", t.PartitionsLeaderless),
		savedAmount("partitions_offline", t.PartitionsOffline),
		savedAmount("stale_rejected", t.StaleRejected),
		savedAmount("controller_peak_rss_bytes", t.ControllerPeakRSSBytes),
		savedAmount("a cpu_ms", lowestCPU),
		savedAmount("a size in resources", lowestSize),
	}
}
