package bench

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// A runner carries out a plan: round by round, size by size, and one target at a time.
type runner struct {
	*plan
	opts     Options
	results  *Results
	total    int
	violated bool
}

func (r *runner) file() string { return filepath.Join(r.out, "results.json") }

func (r *runner) save() error {
	r.results.Manifest.Targets, r.results.Manifest.Hosts = nil, r.describeHosts()
	for _, c := range r.cells {
		r.results.Manifest.Targets = append(r.results.Manifest.Targets, *c.about)
	}
	return r.results.Save(r.file())
}

func (r *runner) run(ctx context.Context) error {
	if err := r.prepareOut(); err != nil {
		return err
	}
	if err := r.measureNetworks(ctx); err != nil {
		return err
	}
	for _, c := range r.cells {
		r.total += len(c.scenarios) * len(r.networks) * r.cfg.Bench.Trials
	}
	// Every round covers every size, so that a slow spell of the machine does not pass for growth.
	for round, trials := range r.rounds() {
		for _, s := range r.sizes {
			if err := r.runSize(ctx, s, round, trials); err != nil {
				return err
			}
		}
	}
	return r.finish()
}

func (r *runner) runSize(ctx context.Context, s *size, round, trials int) error {
	s.build(r.cfg)
	cells := slices.DeleteFunc(slices.Clone(r.cells), func(c cell) bool { return c.size != s })
	for _, network := range r.networks {
		for turn := range cells {
			// Rotated, so that no target always has the first or the last turn.
			c := cells[(turn+round)%len(cells)]
			if err := r.runRound(ctx, c, s.on(network, c.timeout), round+1, trials); err != nil {
				return err
			}
		}
	}
	if len(r.sizes) > 1 { // they are generated, and can be again
		s.Topology = nil
	}
	return nil
}

// prepareOut keeps the results of an earlier run into the same directory.
func (r *runner) prepareOut() error {
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return r.cfg.Errorf("bench.out", "%v", err)
	}
	if earlier, err := os.Stat(r.file()); err == nil {
		aside := filepath.Join(r.out, "results-"+earlier.ModTime().Format("2006-01-02-150405.000")+".json")
		if err := os.Rename(r.file(), aside); err != nil {
			return err
		}
		r.opts.Warn("the results of an earlier run are now in " + aside)
	}
	return r.save()
}

// warnLate gives a warning that the plan could not, unless it has been given.
func (r *runner) warnLate(warning string) {
	if m := &r.results.Manifest; !slices.Contains(m.Warnings, warning) {
		m.Warnings = append(m.Warnings, warning)
		r.opts.Warn(warning)
	}
}

func (r *runner) finish() error {
	failed, flagged := 0, 0
	for _, t := range r.results.Trials {
		if !t.Verified {
			failed++
		} else if slices.ContainsFunc(t.Flags, measure.IsUnplanned) {
			flagged++
		}
	}
	if flagged > 0 {
		r.warnLate(fmt.Sprintf("unplanned elections or expiries disturbed %d of the trials; "+
			"this load needs a longer --failure-timeout on this machine", flagged))
	} else if slices.ContainsFunc(r.cells, func(c cell) bool { return *c.about.Unplanned != Unplanned{} }) {
		r.warnLate("there were unplanned elections or expiries, though only between trials; a longer --failure-timeout may avoid them")
	}
	r.results.Manifest.Complete = true
	if err := r.save(); err != nil || failed == 0 {
		return err
	}
	err := fmt.Errorf("%d of %d %w; their logs are in %s", failed, len(r.results.Trials), ErrTrialsFailed, filepath.Join(r.out, "logs"))
	if r.violated {
		return fmt.Errorf("%w: %w", ErrViolation, err)
	}
	return err
}

// runRound runs a cell's trials on a fresh cluster, and on another after each that fails.
// It returns an error only if the whole run must end.
func (r *runner) runRound(ctx context.Context, c cell, shape harness.Shape, round, trials int) error {
	// Every target draws the same pauses.
	random := rand.New(rand.NewPCG(uint64(r.cfg.Bench.Seed), uint64(round)))
	todo := &agenda{allowance: r.cfg.Bench.ScenarioTime / time.Duration(len(r.rounds()))}
	for _, sc := range c.scenarios {
		todo.pending = append(todo.pending, slices.Repeat([]scenario.Scenario{sc}, trials)...)
	}
	for len(todo.pending) > 0 {
		s := &session{runner: r, cell: c, shape: shape, round: round, random: random}
		if err := s.run(ctx, todo); err != nil || r.hosts.Err() != nil {
			return cmp.Or(r.hosts.Err(), err)
		}
	}
	if figures := r.figures(c, shape); figures != "" {
		r.opts.Progress(Progress{Done: len(r.results.Trials), Total: r.total, Doing: r.where(c, shape) + ": done", Figures: figures})
	}
	return nil
}

// An agenda is the trials that one round of one cell has left.
type agenda struct {
	pending []scenario.Scenario
	// allowance is how long one scenario may go on starting trials; 0 for ever.
	allowance, spent time.Duration
}

// advance takes off the first trial, and returns how many more the allowance has cost its scenario.
func (a *agenda) advance(took time.Duration) (cut int) {
	name := a.pending[0].Name
	a.pending, a.spent = a.pending[1:], a.spent+took
	for a.allowance > 0 && a.spent >= a.allowance && len(a.pending) > 0 && a.pending[0].Name == name {
		a.pending, cut = a.pending[1:], cut+1
	}
	if len(a.pending) > 0 && a.pending[0].Name != name {
		a.spent = 0
	}
	return cut
}
