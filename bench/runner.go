package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/measure"
)

// A runner carries out the jobs of a bench, and keeps its results saved.
type runner struct {
	plan     *plan
	opts     Options
	clusters job.Runner
	results  *Results
	// total counts the trials that the run will have had in the end.
	total int
	// violated says that some trial has failed with ErrViolation.
	violated bool
}

func newRunner(p *plan, opts Options) *runner {
	return &runner{
		plan:     p,
		opts:     opts,
		clusters: p.clusterRunner(),
		results:  &Results{Format: Format, Manifest: p.manifest(opts.File), Trials: []Trial{}},
	}
}

// clusterRunner runs the clusters beside the results.
func (p *plan) clusterRunner() job.Runner {
	return job.Runner{Out: p.out, Prefix: "cluster-"}
}

func (r *runner) run(ctx context.Context, jobs []job.Job) error {
	if err := r.prepareOut(); err != nil {
		return err
	}
	if err := r.measureNetworks(ctx); err != nil {
		return err
	}
	r.total = job.CountTrials(jobs)
	for _, j := range jobs {
		if err := r.runJob(ctx, j); err != nil {
			return err
		}
	}
	return r.finish()
}

// runJob runs a job's trials on a fresh cluster, and on another after each trial that fails.
// It returns an error only if the whole run must end.
func (r *runner) runJob(ctx context.Context, j job.Job) error {
	random := j.Random()
	allowance := r.plan.cfg.Bench.ScenarioTime / time.Duration(r.results.Manifest.Rounds)
	todo := newAgenda(j.Trials, allowance)
	for !todo.done() {
		r.report(j, "starting")
		s := &session{runner: r, job: j, about: r.entryOf(j), todo: todo, random: random}
		err := r.clusters.Run(ctx, j, s)
		if lost := r.plan.provider.Err(); lost != nil {
			// A lost host explains whatever else went wrong.
			return lost
		}
		if err != nil {
			return err
		}
	}
	r.reportFigures(j)
	return nil
}

// entryOf returns the manifest's entry for a job's target, size and failure timeout.
func (r *runner) entryOf(j job.Job) *Target {
	entries := r.results.Manifest.Targets
	i := slices.IndexFunc(entries, func(t Target) bool {
		sameTimeout := t.AskedTimeoutMS == 0 || t.AskedTimeoutMS == clock.Milliseconds(j.Timeout())
		return t.Name == j.Target.String() && t.Partitions == j.Shape.Partitions && sameTimeout
	})
	return &entries[i]
}

func (r *runner) file() string { return filepath.Join(r.plan.out, "results.json") }

func (r *runner) save() error {
	// The hosts' clocks are compared again for each trial, and jars may have been copied since.
	r.results.Manifest.Hosts = r.plan.describeHosts()
	return r.results.Save(r.file())
}

// prepareOut keeps the results of an earlier run into the same directory.
func (r *runner) prepareOut() error {
	if err := r.plan.makeOut(); err != nil {
		return err
	}
	if earlier, err := os.Stat(r.file()); err == nil {
		name := "results-" + earlier.ModTime().Format("2006-01-02-150405.000") + ".json"
		aside := filepath.Join(r.plan.out, name)
		if err := os.Rename(r.file(), aside); err != nil {
			return err
		}
		r.opts.Warn("the results of an earlier run are now in " + aside)
	}
	return r.save()
}

func (p *plan) makeOut() error {
	if err := os.MkdirAll(p.out, 0o755); err != nil {
		return p.cfg.Errorf("bench.out", "%v", err)
	}
	return nil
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
	r.results.Manifest.Complete = true
	if err := r.save(); err != nil {
		return err
	}

	failed := 0
	for _, t := range r.results.Trials {
		if !t.Verified {
			failed++
		}
	}
	if failed == 0 {
		return nil
	}
	err := fmt.Errorf("%d of %d %w; their logs are in %s",
		failed, len(r.results.Trials), ErrTrialsFailed, r.clusters.LogsDir())
	if r.violated {
		return fmt.Errorf("%w: %w", ErrViolation, err)
	}
	return err
}

func (r *runner) warnOfUnplanned() {
	disturbed := 0
	for _, t := range r.results.Trials {
		if t.Verified && slices.ContainsFunc(t.Flags, measure.IsUnplanned) {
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
