package bench

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/perf/benchmath"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
)

func (r *runner) where(c cell, shape harness.Shape) string {
	where := fmt.Sprintf("%s, %s partitions", c.target, humanize.Comma(int64(shape.Partitions)))
	if len(r.networks) > 1 {
		where += ", " + shape.Network.RTT.String()
	}
	if len(r.timeouts) > 1 {
		where += ", timeout " + c.timeout.String()
	}
	return where
}

// figures gives the median recovery of each of a cell's scenarios that has one so far.
func (r *runner) figures(c cell, shape harness.Shape) string {
	var parts []string
	for _, sc := range c.scenarios {
		var times []float64
		for _, t := range r.results.Trials {
			ours := t.Backend == c.about.Backend && t.Mode == c.about.Mode && t.Partitions == shape.Partitions &&
				t.FailureTimeoutMS == clock.Milliseconds(c.timeout)
			if ours && t.Scenario == sc.Name && t.RTTMS == clock.Milliseconds(shape.Network.RTT) && t.Verified && !t.Stuck() {
				times = append(times, t.Phases.Recovery())
			}
		}
		if len(times) > 0 {
			parts = append(parts, fmt.Sprintf("%s %s ms (n=%d)", sc.Name, humanize.CommafWithDigits(median(times), 1), len(times)))
		}
	}
	if parts == nil {
		return ""
	}
	return r.where(c, shape) + ": recovery from " + strings.Join(parts, ", ")
}

func median(values []float64) float64 {
	return benchmath.AssumeNothing.Summary(benchmath.NewSample(values, &benchmath.DefaultThresholds), 0.95).Center
}
