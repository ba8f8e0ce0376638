package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/input/topology"
)

// A Task is what one command does with a job's cluster.
type Task interface {
	// Play is called once the cluster serves, and not at all if it does not start.
	Play(context.Context, *harness.TestCluster) error
	// Finish is called once every process is gone. It says which files to keep, and what Run returns.
	Finish(context.Context, Outcome) (Keep, error)
}

// An Outcome is what became of a job's cluster.
type Outcome struct {
	// Dir still holds the cluster's files.
	Dir datadir.Dir
	// Started says whether the task was played.
	Started bool
	// Err says why the cluster did not start, or else joins the errors of Play and of closing the cluster.
	Err error
}

// Keep says which of a cluster's files outlast it.
type Keep int

const (
	// KeepNothing removes the cluster's directory.
	KeepNothing Keep = iota
	// KeepLogs moves the logs and the trace to a directory below [Runner.LogsDir], and removes the rest.
	KeepLogs
	// KeepDir leaves the directory where it is. It removes only the data of nodes and stores, which is large.
	KeepDir
)

// A Runner runs jobs of one plan, one at a time.
type Runner struct {
	// Out is the directory in which each cluster gets one of its own.
	// It should not be a temporary directory, which may be in memory, where an fsync costs nothing.
	Out string
	// Prefix begins the name of each cluster's directory.
	Prefix string
	// Claim, if not nil, is told of each such directory while that is still empty.
	Claim func(datadir.Dir) error
	// StartLimit, unless it is 0, ends a start sooner than the shape's WaitLimit would. StartLimitErr then says why.
	StartLimit    time.Duration
	StartLimitErr error

	// generated has the topics that were generated last. Jobs of one size follow each other,
	// and several large sizes might not fit in memory together.
	generated *topology.Topology
}

// LogsDir returns the directory below which KeepLogs puts each cluster's logs.
func (r *Runner) LogsDir() string { return filepath.Join(r.Out, "logs") }

// Run makes a directory, starts the job's cluster there, has the task play on it, closes it, and keeps the files
// that the task asks for. It leaves no process running.
func (r *Runner) Run(ctx context.Context, j Job, task Task) error {
	path, err := os.MkdirTemp(r.Out, r.Prefix)
	if err != nil {
		return err
	}
	if r.Claim != nil {
		if err := r.Claim(datadir.Dir(path)); err != nil {
			return errors.Join(err, os.Remove(path))
		}
	}
	outcome := r.play(ctx, j, task, datadir.Dir(path))
	keep, err := task.Finish(ctx, outcome)
	return errors.Join(err, r.cleanUp(j, outcome.Dir, keep))
}

func (r *Runner) play(ctx context.Context, j Job, task Task, dir datadir.Dir) Outcome {
	cluster, err := r.start(ctx, j, dir)
	if err != nil {
		return Outcome{Dir: dir, Err: err}
	}
	playErr := task.Play(ctx, cluster)
	closeErr := cluster.Close()
	return Outcome{Dir: dir, Started: true, Err: errors.Join(playErr, closeErr)}
}

func (r *Runner) start(ctx context.Context, j Job, dir datadir.Dir) (*harness.TestCluster, error) {
	shape := r.complete(j.Shape)
	if r.StartLimit > 0 {
		limited, cancel := context.WithTimeoutCause(ctx, r.StartLimit, r.StartLimitErr)
		defer cancel()
		ctx = limited
	}
	return harness.Start(ctx, j.Target, shape, string(dir))
}

// complete generates a shape's topics unless they come from a listing, and chooses the victim.
func (r *Runner) complete(shape harness.Shape) harness.Shape {
	if shape.Partitions == 0 {
		return shape
	}
	if shape.Topology == nil {
		shape.Topology = r.topicsFor(shape)
	}
	shape.Victim = shape.Config.Bench.Victim
	if shape.Victim < 0 {
		shape.Victim = shape.Topology.Busiest()
	}
	return shape
}

// topicsFor relies on the generated shapes of one plan having the same topics if they have as many partitions.
func (r *Runner) topicsFor(shape harness.Shape) *topology.Topology {
	if r.generated != nil && r.generated.Partitions() == shape.Partitions {
		return r.generated
	}
	// The old topics can be collected while the new ones are made.
	r.generated = nil
	r.generated = generateTopics(shape)
	return r.generated
}

func (r *Runner) cleanUp(j Job, dir datadir.Dir, keep Keep) error {
	switch keep {
	case KeepDir:
		return os.RemoveAll(dir.Data())
	case KeepLogs:
		moveErr := r.moveLogs(j, dir)
		removeErr := os.RemoveAll(string(dir))
		return errors.Join(moveErr, removeErr)
	}
	return os.RemoveAll(string(dir))
}

func (r *Runner) moveLogs(j Job, dir datadir.Dir) error {
	// A cluster that failed early has no directory of logs yet.
	if err := dir.Prepare(); err != nil {
		return err
	}
	if err := os.MkdirAll(r.LogsDir(), 0o755); err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%d-%s", FileName(j.Target), j.Shape.Partitions, filepath.Base(string(dir)))
	kept := filepath.Join(r.LogsDir(), name)
	if err := os.Rename(dir.Logs(), kept); err != nil {
		return err
	}
	// There is no trace before a node has started.
	_ = os.Rename(dir.Trace(), datadir.Dir(kept).Trace())
	return nil
}

// FileName spells a target without its colon.
func FileName(target harness.Target) string {
	return strings.ReplaceAll(target.String(), ":", "-")
}
