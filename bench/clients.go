package bench

import (
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/clients"
)

func clientFigures(seen clients.Seen) *Client {
	return &Client{
		WriteOutageMS:              clock.Milliseconds(seen.NoWrite.Length()),
		StaleMetadataMS:            clock.Milliseconds(seen.Stale.Length()),
		LeaderlessPartitionSeconds: seen.PartitionSeconds,
		IntervalMS:                 clock.Milliseconds(seen.Interval),
		BehindMS:                   clock.Milliseconds(seen.Lateness),
	}
}

func loadFigures(rate int, seen clients.Load) *Load {
	load := &Load{
		Rate:           rate,
		Writes:         seen.Writes,
		Failed:         seen.Failed,
		Waiting:        new(seen.Waiting),
		ShortestWaitMS: clock.Milliseconds(seen.ShortestWait),
	}
	if len(seen.Latencies) > 0 {
		load.P50MS = percentileMS(seen.Latencies, 50)
		load.P90MS = percentileMS(seen.Latencies, 90)
		load.P99MS = percentileMS(seen.Latencies, 99)
		load.MaxMS = percentileMS(seen.Latencies, 100)
	}
	if len(seen.BeforeFault) > 0 {
		load.CalmP50MS = percentileMS(seen.BeforeFault, 50)
		load.CalmP99MS = percentileMS(seen.BeforeFault, 99)
	}
	return load
}

func percentileMS(sorted []time.Duration, percent int) float64 {
	return clock.Milliseconds(clients.Percentile(sorted, percent))
}
