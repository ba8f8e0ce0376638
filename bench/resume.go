package bench

// This file goes on with a run that was cut short. It makes the same plan again, and subtracts the saved trials.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/version"
)

// resumeDir is the directory of the run to resume, which the user may have named by its results file.
func (opts Options) resumeDir() string {
	if info, err := os.Stat(opts.Resume); err == nil && !info.IsDir() && info.Name() == resultsName {
		return filepath.Dir(opts.Resume)
	}
	return opts.Resume
}

func cannotResume(dir string, cause error) error {
	return &config.Error{Source: dir, Problem: "cannot resume: " + cause.Error()}
}

func resume(ctx context.Context, opts Options) (*Results, error) {
	dir := opts.resumeDir()
	unlock, err := lockOut(dir)
	if err != nil {
		return nil, err
	}
	defer unlock()

	saved, err := readToResume(opts)
	if err != nil {
		return nil, err
	}
	if saved.Manifest.Complete {
		opts.Warn("this run has finished, so there is nothing to resume")
		clusters := job.Runner{Out: dir}
		return saved, failuresOf(saved, clusters.LogsDir())
	}
	// The space may be needed, and should come back even if the run cannot go on.
	if err := clearLeftovers(ctx, dir, saved, opts); err != nil {
		return nil, err
	}

	r, err := resumedRunner(ctx, opts, saved)
	if err != nil {
		return nil, err
	}
	defer r.plan.provider.Close()
	manifest := &r.results.Manifest
	manifest.Resumed = append(manifest.Resumed, time.Now().UTC().Truncate(time.Second))
	return r.results, r.run(ctx)
}

func readToResume(opts Options) (*Results, error) {
	dir := opts.resumeDir()
	saved, err := Read(filepath.Join(dir, resultsName))
	if err != nil {
		return nil, cannotResume(dir, err)
	}
	if opts.Migration && saved.Manifest.Migration == nil {
		return nil, cannotResume(dir, errors.New("it is no migration; go on with `kctl bench --resume`"))
	}
	if !saved.Manifest.Complete && saved.Pending == nil {
		return nil, cannotResume(dir, errors.New("its results have no plan, as those of an older kctl or of merged runs "+
			"do not; run the rest into another directory, and give both to `kctl report`"))
	}
	return saved, nil
}

// resumedRunner returns one that stands where the saved run stopped. The caller closes its plan's provider.
func resumedRunner(ctx context.Context, opts Options, saved *Results) (*runner, error) {
	dir := opts.resumeDir()
	if now := version.String(); saved.Manifest.Version != now {
		return nil, cannotResume(dir, fmt.Errorf("it was begun by kctl %q, and this is %s", saved.Manifest.Version, now))
	}
	opts.Migration = saved.Manifest.Migration != nil
	opts, err := opts.over(saved.Pending, dir)
	if err != nil {
		return nil, cannotResume(dir, err)
	}
	p, err := planBench(ctx, opts)
	if err != nil {
		return nil, err
	}

	r := p.runner(opts, saved)
	if err := r.catchUp(); err != nil {
		p.provider.Close()
		return nil, cannotResume(dir, err)
	}
	return r, nil
}

// over lays the options over those that a run was begun with.
func (opts Options) over(pending *Pending, dir string) (Options, error) {
	if out, given := opts.Set["bench.out"]; given && absolute(out) != absolute(dir) {
		return opts, fmt.Errorf("a run goes on in its own directory, and not in %s", out)
	}
	set := map[string]string{}
	maps.Copy(set, pending.Set)
	maps.Copy(set, opts.Set)
	set["bench.out"] = dir

	var err error
	opts.Set = set
	opts.File = cmp.Or(opts.File, pending.File)
	opts.listing, err = pending.readListing(dir)
	return opts, err
}

// catchUp checks that the plan is the one that the saved trials came from, and takes them off it.
func (r *runner) catchUp() error {
	pending := r.results.Pending
	if err := pending.checkWork(r.plan.work()); err != nil {
		return err
	}
	if err := checkSameMachine(r.results.Manifest.Machine, describeMachine(r.plan.here)); err != nil {
		return err
	}
	if !r.fitsPlan() {
		return errors.New("its results are damaged: their targets or rounds are not those of their own plan")
	}

	var spent time.Duration
	for i, t := range r.results.Trials {
		took, planned := r.subtract(t)
		if !planned {
			return fmt.Errorf("trial %d of its results, %s on %s, is not the one that the plan has there",
				i+1, t.Scenario, t.Backend)
		}
		spent += took
	}
	r.began = r.began.Add(-spent)

	// A new budget is kept for the next interruption too.
	if budget, given := r.plan.given["bench.budget"]; given && pending.Set != nil {
		pending.Set["bench.budget"] = budget
	}
	if r.round > 0 {
		r.keepToBudget()
	}
	return nil
}

// checkSameMachine lets the kernel and the free memory differ, as they may after a reboot.
func checkSameMachine(then, now Machine) error {
	describe := func(m Machine) string { return fmt.Sprintf("%d cores of %q, %s/%s", m.Cores, m.CPU, m.OS, m.Arch) }
	if describe(then) != describe(now) {
		return fmt.Errorf("it was begun on %s, and this machine has %s", describe(then), describe(now))
	}
	return nil
}

func (r *runner) fitsPlan() bool {
	isCellsEntry := func(t Target, c cell) bool {
		sameCell := t.Name == c.about.Name && t.Partitions == c.about.Partitions
		return sameCell && t.AskedTimeoutMS == c.about.AskedTimeoutMS && t.Unplanned != nil
	}
	rounds := r.trialsByRound()
	asked := r.plan.askedTrials()
	roundsFit := len(rounds) > 0 && slices.Min(rounds) > 0 && slices.Max(rounds) <= asked && sum(rounds) <= asked
	return roundsFit && slices.EqualFunc(r.results.Manifest.Targets, r.plan.cells, isCellsEntry)
}

// subtract takes a saved trial off the plan as playing it did, and returns the time that went into it.
// It returns false if the plan's next trial is another.
func (r *runner) subtract(t Trial) (took time.Duration, planned bool) {
	if len(r.queue) == 0 && !r.beginRound() {
		return 0, false
	}
	a := r.queue[0]
	sc := a.next()
	if !t.ranAs(blankTrial(a.job, *r.entryOf(a.job), sc)) {
		return 0, false
	}

	start := milliseconds(t.StartMS)
	if start > 0 {
		r.forecast.learnStart(a.job, start)
	}
	if t.Verified {
		r.forecast.learnTrial(a.job, sc, milliseconds(t.ElapsedMS))
	}

	a.advance(t.withFirstAttempt())
	if a.done() {
		r.queue = r.queue[1:]
	}
	return start + t.withFirstAttempt(), true
}

// ranAs says whether a trial has all that a blank one says is run.
func (t Trial) ranAs(blank Trial) bool {
	sameTarget := t.Backend == blank.Backend && t.Mode == blank.Mode
	sameShape := t.Partitions == blank.Partitions && t.BrokerProcesses == blank.BrokerProcesses
	sameConditions := t.FailureTimeoutMS == blank.FailureTimeoutMS && t.OwnTimers == blank.OwnTimers &&
		t.RTTMS == blank.RTTMS
	return t.Scenario == blank.Scenario && t.Round == blank.Round && sameTarget && sameShape && sameConditions
}

// withFirstAttempt is the time that a trial took, together with the disturbed one that it may have replaced.
func (t Trial) withFirstAttempt() time.Duration {
	took := milliseconds(t.ElapsedMS)
	if t.Replaces != nil {
		took += milliseconds(t.Replaces.ElapsedMS)
	}
	return took
}

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
