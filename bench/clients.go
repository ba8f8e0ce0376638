package bench

import (
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/clients"
)

func clientFigures(felt clients.Felt) *Client {
	return &Client{
		WriteOutageMS:              clock.Milliseconds(felt.NoWrite.Length()),
		StaleMetadataMS:            clock.Milliseconds(felt.Stale.Length()),
		LeaderlessPartitionSeconds: felt.PartitionSeconds,
		IntervalMS:                 clock.Milliseconds(felt.Interval),
		BehindMS:                   clock.Milliseconds(felt.Behind),
	}
}

func loadFigures(rate int, felt clients.Load) *Load {
	load := &Load{
		Rate:           rate,
		Writes:         felt.Writes,
		Failed:         felt.Failed,
		Waiting:        new(felt.Waiting),
		ShortestWaitMS: clock.Milliseconds(felt.ShortestWait),
	}
	if len(felt.Latencies) > 0 {
		load.P50MS = percentileMS(felt.Latencies, 50)
		load.P90MS = percentileMS(felt.Latencies, 90)
		load.P99MS = percentileMS(felt.Latencies, 99)
		load.MaxMS = percentileMS(felt.Latencies, 100)
	}
	if len(felt.Calm) > 0 {
		load.CalmP50MS = percentileMS(felt.Calm, 50)
		load.CalmP99MS = percentileMS(felt.Calm, 99)
	}
	return load
}

func percentileMS(sorted []time.Duration, percent int) float64 {
	return clock.Milliseconds(clients.Percentile(sorted, percent))
}
