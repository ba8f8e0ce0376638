package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/job"
)

// A runner carries out the jobs of a bench, and keeps its results saved.
type runner struct {
	plan     *plan
	opts     Options
	clusters job.Runner
	results  *Results
	forecast *forecast

	// round is the one under way, from 1, and queue has its jobs that are not finished.
	round int
	queue []*agenda
	// began is when the run would have begun if it had never been interrupted.
	began time.Time
}

// newRunner returns one for a run that has no trials yet. It writes nothing.
func newRunner(p *plan, opts Options) (*runner, error) {
	empty := &Results{Format: Format, Manifest: p.manifest(opts.File), Trials: []Trial{}, Pending: p.pending(opts)}
	r := p.runner(opts, empty)

	trialsByRound, err := p.chooseRounds(r.forecast)
	if err != nil {
		return nil, err
	}
	r.setRounds(trialsByRound)
	return r, nil
}

// runner returns one that stands before the first round.
func (p *plan) runner(opts Options, results *Results) *runner {
	return &runner{
		plan:     p,
		opts:     opts,
		clusters: p.clusterRunner(),
		results:  results,
		forecast: newForecast(p),
		began:    p.began,
	}
}

// clusterRunner runs the clusters beside the results.
func (p *plan) clusterRunner() job.Runner {
	return job.Runner{Out: p.out, Prefix: clusterPrefix}
}

// trialsByRound returns the trials of each scenario in every round, from the first. A budget may shorten its end.
func (r *runner) trialsByRound() []int { return r.results.Pending.TrialsByRound }

func (r *runner) setRounds(trialsByRound []int) {
	r.results.Pending.TrialsByRound = trialsByRound

	manifest := &r.results.Manifest
	manifest.Trials = sum(trialsByRound)
	manifest.Rounds = len(trialsByRound)
	if warning := r.plan.budgetWarning(trialsByRound); warning != "" && !slices.Contains(manifest.Warnings, warning) {
		isOutdated := func(earlier string) bool { return strings.HasPrefix(earlier, budgetWarningPrefix) }
		manifest.Warnings = slices.DeleteFunc(manifest.Warnings, isOutdated)
		r.warn("%s", warning)
	}
}

// run needs the directory to be locked, and the results to be saved there.
func (r *runner) run(ctx context.Context) error {
	r.clusters.Claim = r.claimCluster
	if err := r.measureNetworks(ctx); err != nil {
		return err
	}
	for len(r.queue) > 0 || r.beginRound() {
		if err := r.runJob(ctx, r.queue[0]); err != nil {
			return err
		}
		finished := r.queue[0].job
		r.queue = r.queue[1:]
		if len(r.queue) == 0 {
			r.keepToBudget()
		}
		r.reportFigures(finished)
	}
	return r.finish()
}

// beginRound fills the queue with the next round's jobs. It returns false if there are none.
func (r *runner) beginRound() bool {
	if r.round == len(r.trialsByRound()) {
		return false
	}
	r.round++
	for _, j := range r.plan.jobsOfRound(r.round, r.trialsByRound()[r.round-1]) {
		r.queue = append(r.queue, newAgenda(j, r.plan.allowance()))
	}
	return len(r.queue) > 0
}

// keepToBudget shortens the rounds that have not begun, by what the earlier ones have shown.
// A round that has begun is always finished, so that all targets have the same trials.
func (r *runner) keepToBudget() {
	budget := r.plan.cfg.Bench.Budget
	if budget == 0 {
		return
	}
	fitted := r.forecast.fit(r.trialsByRound()[r.round:], budget-time.Since(r.began))
	r.setRounds(slices.Concat(r.trialsByRound()[:r.round], fitted))
}

// runJob runs a job's trials on a fresh cluster, and on another after each trial that fails.
// It returns an error only if the whole run must end.
func (r *runner) runJob(ctx context.Context, a *agenda) error {
	for !a.done() {
		s := &session{runner: r, about: r.entryOf(a.job), todo: a, began: time.Now()}
		s.report("starting")
		err := r.clusters.Run(ctx, a.job, s)
		if lost := r.plan.provider.Err(); lost != nil {
			// A lost host explains whatever else went wrong.
			return lost
		}
		if err != nil {
			return err
		}
		r.forecast.learnStart(a.job, time.Since(s.began)-s.inTrials)
	}
	return nil
}

// entryOf returns the manifest's entry for a job's target, size and failure timeout.
func (r *runner) entryOf(j job.Job) *Target {
	entries := r.results.Manifest.Targets
	return &entries[slices.IndexFunc(entries, func(t Target) bool { return t.describes(j) })]
}

func (t Target) describes(j job.Job) bool {
	sameTimeout := t.AskedTimeoutMS == 0 || t.AskedTimeoutMS == clock.Milliseconds(j.Timeout())
	sameTimers := sameTimeout && t.OwnTimers == j.Shape.Config.Kafka.OwnTimers
	return t.Name == j.Target.String() && t.Partitions == j.Shape.Partitions && sameTimers
}

// warn gives a warning that the plan could not, unless it has been given before.
func (r *runner) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	manifest := &r.results.Manifest
	if !slices.Contains(manifest.Warnings, text) {
		manifest.Warnings = append(manifest.Warnings, text)
		r.opts.Warn(text)
	}
}

// finish marks the results as complete, and returns an error if any trial failed.
func (r *runner) finish() error {
	r.warnOfUnplanned()
	pending := r.results.Pending
	r.results.Pending = nil
	r.results.Manifest.Complete = true
	if err := r.save(); err != nil {
		return err
	}
	if err := pending.removeListing(r.plan.out); err != nil {
		return err
	}
	return failuresOf(r.results, r.clusters.LogsDir())
}

// failuresOf goes by the errors' texts, since some trials may be from before an interruption.
func failuresOf(results *Results, logsDir string) error {
	failed := 0
	violated := false
	for _, t := range results.Trials {
		if !t.Verified {
			failed++
			violated = violated || strings.Contains(t.Error, ErrViolation.Error())
		}
	}
	if failed == 0 {
		return nil
	}

	err := fmt.Errorf("%d of %d %w; their logs are in %s", failed, len(results.Trials), ErrTrialsFailed, logsDir)
	if violated {
		return fmt.Errorf("%w: %w", ErrViolation, err)
	}
	return err
}

func (r *runner) warnOfUnplanned() {
	disturbed := 0
	for _, t := range r.results.Trials {
		if t.Replaces != nil || t.Verified && t.Disturbed() {
			disturbed++
		}
	}
	hadUnplanned := func(t Target) bool { return *t.Unplanned != Unplanned{} }
	switch {
	case disturbed > 0:
		r.warn("unplanned elections or expiries disturbed %d of the trials; "+
			"this load needs a longer --failure-timeout on this machine", disturbed)
	case slices.ContainsFunc(r.results.Manifest.Targets, hadUnplanned):
		r.warn("there were unplanned elections or expiries, though only between trials; " +
			"a longer --failure-timeout may avoid them")
	}
}
