package report

import (
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// wasUnderLoad reports whether the trials ran with --load.
func (c *cell) wasUnderLoad() bool { return c.hasFigures() && c.recovered[0].Load != nil }

// loadLines lists what became of the writes of --load.
func (g *group) loadLines() []line {
	failedLabel := "Writes of the load that failed"
	for _, c := range g.cells {
		if slices.ContainsFunc(c.loads(), countsWaitingAsFailed) {
			failedLabel = "Writes of the load that failed or had no answer yet"
		}
	}
	return []line{
		g.linePerTarget("Load before the fault, p50/p99", latenciesBeforeFaultText),
		g.linePerTarget("Load through it, p50/p90/p99/max", latenciesThroughFaultText),
		g.linePerTarget(failedLabel, failedWritesText),
		g.linePerTarget("Writes of the load still waiting at the end", waitingWritesText),
	}
}

// loads returns the load of each recovered trial that had one.
func (c *cell) loads() []bench.Load {
	var loads []bench.Load
	for _, t := range c.recovered {
		if t.Load != nil {
			loads = append(loads, *t.Load)
		}
	}
	return loads
}

// countsWaitingAsFailed holds for the results of an older release, which did not tell the two apart.
func countsWaitingAsFailed(l bench.Load) bool { return l.Waiting == nil && l.Failed > 0 }

func failedWrites(l bench.Load) int  { return l.Failed }
func waitingWrites(l bench.Load) int { return valueOrZero(l.Waiting) }

func failedWritesText(c *cell) string  { return c.shareOfWrites(failedWrites) }
func waitingWritesText(c *cell) string { return c.shareOfWrites(waitingWrites) }

func (c *cell) hasWaitingWrites() bool { return waitingWritesText(c) != "" }

// shareOfWrites adds up a count over the trials, as in "3 of 100". It is empty if the count is 0.
func (c *cell) shareOfWrites(countOf func(bench.Load) int) string {
	var counted, all int
	for _, l := range c.loads() {
		counted += countOf(l)
		all += l.Writes
	}
	if counted == 0 {
		return ""
	}
	return count(counted) + " of " + count(all)
}

// A latency is one percentile of the times that a trial's writes took.
type latency struct {
	// of returns 0 if the trial had no write to take the percentile from.
	of func(bench.Load) float64
	// coversWaiting says that writes which had no answer yet count with their wait so far.
	coversWaiting bool
}

func latenciesBeforeFaultText(c *cell) string {
	return c.latenciesText([]latency{
		{of: func(l bench.Load) float64 { return l.CalmP50MS }},
		{of: func(l bench.Load) float64 { return l.CalmP99MS }},
	})
}

func latenciesThroughFaultText(c *cell) string {
	return c.latenciesText([]latency{
		{of: func(l bench.Load) float64 { return l.P50MS }, coversWaiting: true},
		{of: func(l bench.Load) float64 { return l.P90MS }, coversWaiting: true},
		{of: func(l bench.Load) float64 { return l.P99MS }, coversWaiting: true},
		{of: func(l bench.Load) float64 { return l.MaxMS }, coversWaiting: true},
	})
}

// latenciesText gives the median of each latency over the trials that have it.
func (c *cell) latenciesText(latencies []latency) string {
	if !c.wasUnderLoad() {
		return ""
	}
	var texts []string
	for _, l := range latencies {
		sampled := c.where(l.wasSampled)
		if !sampled.hasFigures() {
			return "no sample"
		}
		text := duration(sampled.median(l.ofTrial))
		if slices.ContainsFunc(c.loads(), l.isLowerBound) {
			text = markAtLeast + text
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "/")
}

func (l latency) ofTrial(t bench.Trial) float64 { return l.of(valueOrZero(t.Load)) }
func (l latency) wasSampled(t bench.Trial) bool { return l.ofTrial(t) > 0 }

// isLowerBound reports whether the latency would have grown if the clients had been left to wait.
func (l latency) isLowerBound(load bench.Load) bool {
	return l.coversWaiting && waitingWrites(load) > 0 && l.of(load) >= load.ShortestWaitMS
}
