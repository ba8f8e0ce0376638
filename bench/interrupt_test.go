package bench_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/wait"
)

func TestNoProcessOutlivesTheBenchAndFinishedTrialsAreKept(t *testing.T) {
	// Under nohup a child would inherit the ignoring of SIGHUP, and keep to it. A handler is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	exitCodes := map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGHUP: 130, syscall.SIGKILL: -1}
	for sent, wantExit := range exitCodes {
		t.Run(sent.String(), func(t *testing.T) {
			t.Parallel()
			ctx := kctltest.Context(t)
			out := t.TempDir()
			cmd := startEndlessBench(ctx, t, out)
			children := kctltest.Processes(filepath.Join(out, "cluster-*"))
			if len(children) != 9 {
				t.Errorf("the cluster has %d processes", len(children))
			}

			if err := cmd.Process.Signal(sent); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait()
			if cmd.ProcessState.ExitCode() != wantExit {
				t.Errorf("ended with %v", cmd.ProcessState)
			}

			for _, p := range children {
				if err := host.Await(ctx, p, host.Gone); err != nil {
					t.Errorf("process %d: %v", p.ID().PID, err)
				}
			}
			if sent != syscall.SIGKILL {
				wantOnlyResultsAndReport(t, out)
			}
			wantUnfinishedResults(t, out)
		})
	}
}

// startEndlessBench returns once the bench has saved two trials.
func startEndlessBench(ctx context.Context, t *testing.T, out string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(ctx, os.Args[0], "bench", "create", "--backends", "etcd", "--partitions", "100",
		"--brokers", "3", "--trials", "1000", "--rounds", "1", "--failure-timeout", "3s", "--out", out)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	awaitTrials(ctx, t, out, 2)
	return cmd
}

func awaitTrials(ctx context.Context, t *testing.T, out string, count int) {
	t.Helper()
	err := wait.Until(ctx, 20*time.Millisecond, func() error {
		results, err := bench.Read(out)
		if err != nil {
			return err
		}
		if len(results.Trials) < count {
			return errors.New("too few trials")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func wantOnlyResultsAndReport(t *testing.T, out string) {
	t.Helper()
	left, _ := filepath.Glob(filepath.Join(out, "*"))
	want := []string{filepath.Join(out, "report.html"), filepath.Join(out, "results.json")}
	if !slices.Equal(left, want) {
		t.Errorf("the bench left %v", left)
	}
}

func wantUnfinishedResults(t *testing.T, out string) {
	t.Helper()
	results, err := bench.Read(out)
	if err != nil {
		t.Fatal(err)
	}
	trials := results.Trials
	if results.Manifest.Complete || len(trials) < 2 || !trials[len(trials)-1].Verified {
		t.Errorf("the results are %+v", results)
	}
}
