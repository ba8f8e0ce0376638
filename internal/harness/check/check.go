// Package check runs admin clients against a real cluster under a seeded schedule of faults, and
// then tests what they saw, what the nodes traced and what the store holds.
package check

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/input/config"
)

// Format is the version of every JSON document that a check writes.
const Format = 1

// Options say how to run one of a check's jobs.
type Options struct {
	// Duration is for how long new faults begin.
	Duration time.Duration
	// Out is where the cluster runs, and where a run that does not pass leaves its evidence.
	Out string
	// Replay is the command that repeats the run.
	Replay string
	// Progress hears each step.
	Progress func(string)
}

// Run checks one target with one seed. It returns an error only if it was interrupted or could
// not write its files: whatever the cluster does is in the Result.
func Run(ctx context.Context, j job.Job, opts Options) (*Result, error) {
	made := missingDirs(opts.Out)
	if err := os.MkdirAll(opts.Out, 0o755); err != nil {
		problem := fmt.Sprintf("cannot use %s for the check's files: %v; choose another with --out", opts.Out, err)
		return nil, &config.Error{Problem: problem}
	}
	defer removeIfEmpty(made)

	clusters := job.Runner{Out: opts.Out, Prefix: fmt.Sprintf("check-%s-%d-", job.FileName(j.Target), j.Seed)}
	r := newRun(j, opts)
	opts.Progress("starting")
	err := clusters.Run(ctx, j, r)
	return r.result, err
}

// missingDirs lists a directory and those above it, as far as they do not exist.
func missingDirs(dir string) []string {
	var missing []string
	for path := filepath.Clean(dir); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); err == nil {
			break
		}
		missing = append(missing, path)
	}
	return missing
}

func removeIfEmpty(dirs []string) {
	for _, dir := range dirs {
		_ = os.Remove(dir)
	}
}
