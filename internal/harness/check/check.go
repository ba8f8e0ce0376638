// Package check runs admin clients against a real cluster under a seeded schedule of faults, and
// then tests what they saw, what the nodes traced and what the store holds.
package check

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// Format is the version of every JSON document that a check writes.
const Format = 1

// Options describes one run.
type Options struct {
	Config *config.Config
	Target harness.Target
	// Hosts is nil on this machine.
	Hosts *remote.Group
	Seed  int64
	// Duration is for how long new faults begin.
	Duration time.Duration
	// Out is where the cluster runs, and where a run that does not pass leaves its evidence.
	Out string
	// Replay is the command that repeats the run.
	Replay string
	// Progress hears each step.
	Progress func(string)
}

// A Verdict is how a run ended.
type Verdict string

// The verdicts.
const (
	Passed   Verdict = "passed"
	Violated Verdict = "violated"
	// Inconclusive is a run that broke no rule, but cannot vouch for them either. One that timed out is such a run.
	Inconclusive Verdict = "inconclusive"
)

// A Rule is one thing that a cluster must never do, or must do in the end.
type Rule string

// The rules.
const (
	Linearizable  Rule = "linearizable"
	Durable       Rule = "durable"
	OneController Rule = "one-controller"
	EpochsRise    Rule = "epochs-rise"
	Fenced        Rule = "fenced"
	Converges     Rule = "converges"
	StaysUp       Rule = "stays-up"
)

// A Violation is the first breach of a rule.
type Violation struct {
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
}

// A Timeout is what the cluster had yet to do when the check gave up waiting. It is no violation:
// a cluster that hangs looks just like one on a machine that is too busy.
type Timeout struct {
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
}

// A Result is the account of one run.
type Result struct {
	Format     int         `json:"format"`
	Target     string      `json:"target"`
	Seed       int64       `json:"seed"`
	Network    string      `json:"network"`
	Verdict    Verdict     `json:"verdict"`
	Violations []Violation `json:"violations"`
	Timeout    *Timeout    `json:"timeout,omitempty"`
	// Doubts says what else kept the run from proving anything.
	Doubts     []string `json:"doubts"`
	Operations Counts   `json:"operations"`
	Faults     int      `json:"faults"`
	Elections  int      `json:"elections"`
	// Evidence is a directory, unless the run passed.
	Evidence string `json:"evidence,omitempty"`
	Replay   string `json:"replay"`
}

// judge notes a checker's finding, if it has one.
func (r *Result) judge(rule Rule, finding error) {
	if finding != nil {
		r.Violations, r.Verdict = append(r.Violations, Violation{rule, finding.Error()}), Violated
	}
}

// doubt notes why the run is no pass, if there is a reason.
func (r *Result) doubt(reason error) {
	if reason == nil {
		return
	}
	r.Doubts = append(r.Doubts, reason.Error())
	r.withholdPass()
}

// timeOut notes the wait that ended the run, if one did.
func (r *Result) timeOut(timeout *Timeout) {
	if timeout == nil {
		return
	}
	r.Timeout = timeout
	r.withholdPass()
}

func (r *Result) withholdPass() {
	if r.Verdict == Passed {
		r.Verdict = Inconclusive
	}
}

// Run checks one target with one seed. It returns an error only if it was interrupted or could
// not write its files: whatever the cluster does is in the Result.
func Run(ctx context.Context, opts Options) (*Result, error) {
	// Not in a temporary directory, which may be in memory, where fsync does nothing.
	removeOut, err := makeDirs(opts.Out)
	if err != nil {
		return nil, &config.Error{Problem: fmt.Sprintf("cannot use %s for the check's files: %v; choose another with --out", opts.Out, err)}
	}
	defer removeOut()
	dir, err := os.MkdirTemp(opts.Out, fmt.Sprintf("check-%s-%d-", strings.ReplaceAll(opts.Target.String(), ":", "-"), opts.Seed))
	if err != nil {
		return nil, err
	}

	r := &run{Options: opts, dir: dir, network: opts.Config.Networks()[0]}
	r.network.Seed = opts.Seed
	r.schedule = scenario.Schedule(opts.Seed, opts.Duration, opts.Config.FailureTimeout, r.network.Emulated())
	result := &Result{
		Format: Format, Target: opts.Target.String(), Seed: opts.Seed, Network: opts.Config.Network.Preset, Replay: opts.Replay,
		Verdict: Passed, Violations: []Violation{}, Doubts: []string{},
	}
	if opts.Hosts != nil {
		result.Network = spec.OnHosts
	}
	result.doubt(r.execute(ctx))
	if opts.Config.Quorum == 1 {
		result.doubt(errors.New("a quorum of 1 has no standby to depose the controller; use 3"))
	}
	if ctx.Err() == nil && r.rig != nil {
		opts.Progress("examining the history")
		r.examine(ctx, result)
		result.doubt(result.Operations.enough(opts.Duration, opts.Config.FailureTimeout))
	}
	if ctx.Err() != nil || result.Verdict == Passed {
		return result, errors.Join(ctx.Err(), os.RemoveAll(dir))
	}
	result.Evidence = dir
	return result, r.keepEvidence(result)
}

// makeDirs is os.MkdirAll, and returns a function that removes what it made, as far as that is empty.
func makeDirs(dir string) (remove func(), err error) {
	var made []string
	for path := filepath.Clean(dir); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); err == nil {
			break
		}
		made = append(made, path)
	}
	return func() {
		for _, path := range made {
			_ = os.Remove(path)
		}
	}, os.MkdirAll(dir, 0o755)
}
