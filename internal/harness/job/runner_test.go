package job_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// fileTarget starts no process. It only leaves the files that a cluster would.
type fileTarget struct {
	harness.Target
	// hangs makes each start last until it is cut short.
	hangs bool
}

func (fileTarget) String() string { return "some:mode" }

func (t fileTarget) Start(ctx context.Context, fleet *harness.Fleet, _ harness.Shape) (harness.Subject, error) {
	for _, path := range []string{fleet.Dir.Log("1"), fleet.Dir.Trace(), filepath.Join(fleet.Dir.Data(), "wal")} {
		if err := fleet.Machine("1").WriteFile(ctx, path, nil); err != nil {
			return nil, err
		}
	}
	if t.hangs {
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	return nil, nil
}

// notingTask notes what the runner has shown it.
type notingTask struct {
	keep    job.Keep
	playErr error

	played  *harness.Shape
	outcome job.Outcome
}

func (n *notingTask) Play(_ context.Context, cluster *harness.TestCluster) error {
	n.played = &cluster.Shape
	return n.playErr
}

func (n *notingTask) Finish(_ context.Context, outcome job.Outcome) (job.Keep, error) {
	n.outcome = outcome
	return n.keep, outcome.Err
}

func jobOf(target harness.Target, partitions int) job.Job {
	cfg := new(config.Default())
	shape := job.GeneratedShape(cfg, harness.ChooseHosting(cfg), partitions)
	return job.Job{Target: target, Shape: job.At(shape, spec.Network{}, time.Second)}
}

// filesBelow lists them with an N for the random number in a cluster's name.
func filesBelow(t *testing.T, dir string) []string {
	t.Helper()
	random := regexp.MustCompile(`cluster-\d+`)
	var files []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, random.ReplaceAllString(path, "cluster-N"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestOnlyTheFilesThatATaskAsksForAreKept(t *testing.T) {
	kept := map[job.Keep][]string{
		job.KeepNothing: nil,
		job.KeepLogs:    {"logs/some-mode-10-cluster-N/1.log", "logs/some-mode-10-cluster-N/trace.jsonl"},
		job.KeepDir:     {"cluster-N/logs/1.log", "cluster-N/trace.jsonl"},
	}
	for keep, want := range kept {
		runner := job.Runner{Out: t.TempDir(), Prefix: "cluster-"}
		task := &notingTask{keep: keep, playErr: errors.New("the trial failed")}

		err := runner.Run(t.Context(), jobOf(fileTarget{}, 10), task)
		if !errors.Is(err, task.playErr) || !task.outcome.Started {
			t.Errorf("got %v after %+v", err, task.outcome)
		}
		if diff := cmp.Diff(want, filesBelow(t, runner.Out)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStartThatHangsEndsAtItsLimitAndNothingIsPlayed(t *testing.T) {
	runner := job.Runner{Out: t.TempDir(), StartLimit: time.Millisecond, StartLimitErr: errors.New("out of budget")}
	task := &notingTask{}

	err := runner.Run(t.Context(), jobOf(fileTarget{hangs: true}, 10), task)
	if err == nil || !strings.Contains(err.Error(), "the cluster did not start: out of budget") {
		t.Errorf("got %v", err)
	}
	if task.played != nil || task.outcome.Started {
		t.Errorf("the task was played: %+v", task.outcome)
	}
}

func TestEachJobGetsTopicsOfItsOwnSizeAndTheBusiestBrokerAsVictim(t *testing.T) {
	runner := job.Runner{Out: t.TempDir()}
	for _, partitions := range []int{250, 250, 1, 250} {
		task := &notingTask{}
		if err := runner.Run(t.Context(), jobOf(fileTarget{}, partitions), task); err != nil {
			t.Fatal(err)
		}
		topics := task.played.Topology
		if topics.Partitions() != partitions || len(topics.Topics) != task.played.Topics {
			t.Errorf("a job of %d partitions got %d, in %d topics", partitions, topics.Partitions(), len(topics.Topics))
		}
		if task.played.Victim != topics.Busiest() {
			t.Errorf("the victim is %d, and the busiest broker %d", task.played.Victim, topics.Busiest())
		}
	}
}
