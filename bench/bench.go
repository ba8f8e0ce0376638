// Package bench times how a cluster recovers from faults on each backend, and holds the results.
package bench

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

// ErrTrialsFailed means that a run finished, but not every trial was verified.
var ErrTrialsFailed = errors.New("trials failed")

// ErrViolation comes with ErrTrialsFailed if a cluster did what it must never do, such as lose a write.
var ErrViolation = harness.ErrViolation

// Options says what to run. Settings come from Set, then KCTL_* variables, then File, then the defaults.
type Options struct {
	Drivers []backend.Driver
	// File is a config file, or empty.
	File string
	// Set has settings as text, by their dotted key, such as "bench.trials".
	Set map[string]string
	// Names has what to call a key of Set in an error, such as the name of a flag.
	Names map[string]string
	// Stdin is read when the topology is "-".
	Stdin io.Reader
	// Resume is the directory of a run that was cut short, to go on with. That run's settings apply.
	// Any that are given again must be the same, but for bench.budget.
	Resume string
	// Migration compares real Kafka on ZooKeeper and on KRaft, in place of the targets and scenarios of the settings.
	// Whole clusters run at the largest scale of the topology that fits, and stand-ins at its full size.
	// What is missing of Kafka and ZooKeeper is fetched first.
	Migration bool
	// Progress and Warn may be nil.
	Progress func(Progress)
	Warn     func(string)

	// listing, if not nil, was read from the topology's source when the run began.
	listing *topology.Topology
	// dryRun says that the plan is only to be shown.
	dryRun bool
}

// Progress says how far a run has come.
type Progress struct {
	// Done and Total count trials. Both are 0 until the run is planned, and throughout [Tune].
	Done, Total int
	Doing       string
	// Figures has a target's medians so far, once, as it finishes a round, or why [Tune] has given up a timeout.
	Figures string

	// Left is about how long the rest of the run will take. Round counts from 1. Both are 0 while Total is.
	Left  time.Duration
	Round int
	// Results has the trials so far each time that a cluster has finished, and RoundEnded says that it was the last
	// of its round. The run goes on changing them once the call has returned.
	Results    *Results
	RoundEnded bool
}

// Run runs a bench, and saves results.json into the returned directory after every trial.
// Even with an error it returns the trials that finished, and leaves no process running.
//
// Nodes are processes of the running binary, which must therefore hand its arguments to kctl.Main.
func Run(ctx context.Context, opts Options) (results *Results, dir string, err error) {
	opts = opts.withListeners()
	if opts.Resume != "" {
		results, err := resume(ctx, opts)
		return results, opts.resumeDir(), err
	}

	r, err := plannedRunner(ctx, opts)
	if err != nil {
		return nil, "", err
	}
	defer r.plan.provider.Close()

	dir = r.plan.out
	if err := r.plan.makeOut(); err != nil {
		return nil, dir, err
	}
	unlock, err := lockOut(dir)
	if err != nil {
		return nil, dir, err
	}
	defer unlock()
	if err := r.prepareOut(ctx); err != nil {
		return nil, dir, err
	}
	return r.results, dir, r.run(ctx)
}

// plannedRunner returns one for a new run. The caller closes its plan's provider.
func plannedRunner(ctx context.Context, opts Options) (*runner, error) {
	p, err := planBench(ctx, opts)
	if err != nil {
		return nil, err
	}
	r, err := newRunner(p, opts)
	if err != nil {
		p.provider.Close()
	}
	return r, err
}

// planBench makes the same plan for a new run and for one that is resumed.
func planBench(ctx context.Context, opts Options) (*plan, error) {
	cfg, err := opts.loadConfig()
	if err != nil {
		return nil, err
	}
	if opts.Migration {
		if err := adaptForMigration(cfg); err != nil {
			return nil, err
		}
	}
	return newPlan(ctx, cfg, opts, targets.ComparedModes)
}

// withListeners replaces the functions that are nil by ones that do nothing.
func (opts Options) withListeners() Options {
	if opts.Progress == nil {
		opts.Progress = func(Progress) {}
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	return opts
}

// say reports a step that is no trial.
func (opts Options) say(doing string) { opts.Progress(Progress{Doing: doing}) }

func (opts Options) loadConfig() (*config.Config, error) { return config.Load(opts.input()) }

func (opts Options) input() config.Input {
	in := config.Input{File: opts.File, Drivers: opts.Drivers, Flags: map[string]config.Flag{}}
	for key, value := range opts.Set {
		in.Flags[key] = config.Flag{Name: opts.Names[key], Value: value}
	}
	return in
}
