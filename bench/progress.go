package bench

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/perf/benchmath"

	"github.com/kctl/kctl/internal/harness/job"
)

// label names a job by its target and size, and by whatever else differs between the jobs of this run.
func (r *runner) label(j job.Job) string {
	label := fmt.Sprintf("%s, %s partitions", j.Target, humanize.Comma(int64(j.Shape.Partitions)))
	if len(r.plan.networks) > 1 {
		label += ", " + j.Network().RTT.String()
	}
	if len(r.plan.timeouts) > 1 {
		label += ", timeout " + j.Timeout().String()
	}
	return label
}

func (r *runner) progress(j job.Job, doing string) Progress {
	return Progress{Done: len(r.results.Trials), Total: r.total, Doing: r.label(j) + ": " + doing}
}

func (r *runner) report(j job.Job, doing string) { r.opts.Progress(r.progress(j, doing)) }

// reportFigures gives the median recovery from each of a job's scenarios, over this round and the earlier ones.
func (r *runner) reportFigures(j job.Job) {
	var parts []string
	for _, series := range j.Trials {
		times := recoveriesLike(blankTrial(j, *r.entryOf(j), series.Scenario), r.results.Trials)
		if len(times) > 0 {
			typical := humanize.CommafWithDigits(median(times), 1)
			parts = append(parts, fmt.Sprintf("%s %s ms (n=%d)", series.Scenario.Name, typical, len(times)))
		}
	}
	if len(parts) == 0 {
		return
	}
	done := r.progress(j, "done")
	done.Figures = r.label(j) + ": recovery from " + strings.Join(parts, ", ")
	r.opts.Progress(done)
}

// recoveriesLike returns the recovery time of each trial that repeats a given one and that did recover.
func recoveriesLike(like Trial, trials []Trial) []float64 {
	var times []float64
	for _, t := range trials {
		sameTarget := t.Backend == like.Backend && t.Mode == like.Mode
		sameShape := t.Partitions == like.Partitions && t.FailureTimeoutMS == like.FailureTimeoutMS && t.RTTMS == like.RTTMS
		if sameTarget && sameShape && t.Scenario == like.Scenario && t.Verified && !t.Stuck() {
			times = append(times, t.Phases.Recovery())
		}
	}
	return times
}

func median(values []float64) float64 {
	sample := benchmath.NewSample(values, &benchmath.DefaultThresholds)
	return benchmath.AssumeNothing.Summary(sample, 0.95).Center
}
