package bench_test

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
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
	for sent, wantExit := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGHUP: 130, syscall.SIGKILL: -1} {
		t.Run(sent.String(), func(t *testing.T) {
			t.Parallel()
			ctx, out := kctltest.Context(t), t.TempDir()
			cmd := exec.CommandContext(ctx, os.Args[0], "bench", "create", "--backends", "etcd", "--partitions", "100",
				"--brokers", "3", "--trials", "1000", "--rounds", "1", "--failure-timeout", "3s", "--out", out)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			err := wait.Until(ctx, 20*time.Millisecond, func() error {
				results, err := bench.Read(out)
				if err == nil && len(results.Trials) < 2 {
					err = errors.New("too few trials")
				}
				return err
			})
			children := kctltest.Processes(filepath.Join(out, "cluster-*"))
			if err := errors.Join(err, cmd.Process.Signal(sent)); err != nil {
				t.Fatal(err)
			}
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != wantExit {
				t.Errorf("ended with %v", cmd.ProcessState)
			}
			for _, p := range children {
				if err := host.Await(ctx, p, host.Gone); err != nil {
					t.Errorf("process %d: %v", p.ID().PID, err)
				}
			}
			if left, _ := filepath.Glob(filepath.Join(out, "*")); sent != syscall.SIGKILL && (len(left) != 2 || filepath.Base(left[0]) != "report.html") {
				t.Errorf("it left %v", left)
			}
			results, err := bench.Read(out)
			if err != nil || len(children) != 9 || len(results.Trials) < 2 || results.Manifest.Complete || !results.Trials[len(results.Trials)-1].Verified {
				t.Errorf("%d processes; results %+v, %v", len(children), results, err)
			}
		})
	}
}
