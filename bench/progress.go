package bench

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/stats"
)

// label names a job by its target and size, and by whatever else differs between the jobs of this run.
func (r *runner) label(j job.Job) string {
	label := fmt.Sprintf("%s, %s partitions", j.Target, thousands(j.Shape.Partitions))
	if len(r.plan.networks) > 1 {
		label += ", " + j.Network().RTT.String()
	}
	if len(r.plan.timeouts) > 1 && !j.Shape.Config.Kafka.OwnTimers {
		label += ", timeout " + j.Timeout().String()
	}
	return label
}

func (r *runner) progress(j job.Job, doing string) Progress {
	now := Progress{
		Done:  len(r.results.Trials),
		Total: len(r.results.Trials),
		Doing: r.label(j) + ": " + doing,
		Round: r.round,
	}
	for _, a := range r.queue {
		now.Total += job.CountTrials(a.pending)
		now.Left += r.forecast.start(a.job) + r.forecast.trials(a.job, a.pending)
	}

	laterRounds := r.trialsByRound()[r.round:]
	for _, j := range r.plan.jobsOfRound(r.round, 1) {
		now.Total += len(j.Trials) * sum(laterRounds)
	}
	now.Left += r.forecast.rounds(laterRounds)
	return now
}

// report says what the session does now.
func (s *session) report(doing string) {
	now := s.runner.progress(s.todo.job, doing)
	start := s.runner.forecast.start(s.todo.job)
	if s.started {
		now.Left -= start
	} else {
		now.Left -= min(time.Since(s.began), start)
	}
	s.runner.opts.Progress(now)
}

// reportFigures gives the median recovery from each of a job's scenarios, over this round and the earlier ones.
func (r *runner) reportFigures(j job.Job) {
	var parts []string
	for _, series := range j.Trials {
		times := recoveriesLike(blankTrial(j, *r.entryOf(j), series.Scenario), r.results.Trials)
		if len(times) > 0 {
			typical := humanize.CommafWithDigits(stats.Median(times), 1)
			parts = append(parts, fmt.Sprintf("%s %s ms (n=%d)", series.Scenario.Name, typical, len(times)))
		}
	}

	done := r.progress(j, "done")
	done.Results = r.results
	done.RoundEnded = len(r.queue) == 0
	if len(parts) > 0 {
		done.Figures = r.label(j) + ": recovery from " + strings.Join(parts, ", ")
	}
	r.opts.Progress(done)
}

// recoveriesLike returns the recovery time of each trial that repeats a given one and that did recover.
func recoveriesLike(like Trial, trials []Trial) []float64 {
	var times []float64
	for _, t := range trials {
		like.Round = t.Round
		if t.ranAs(like) && t.Verified && !t.Stuck() {
			times = append(times, t.Phases.Recovery())
		}
	}
	return times
}
