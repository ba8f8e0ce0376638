package check_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/wait"
)

func TestSignalLeavesNoProcess(t *testing.T) {
	wantNoProcessAfterSignal(t, "loopback")
}

func wantNoProcessAfterSignal(t *testing.T, network string) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			cmd := start(t, "--backends", "raft", "--duration", "10m", "--network", network)
			clusters := filepath.Join(cmd.Dir, "kctl-results", "*")
			processes := awaitPaused(t, clusters)
			dirs, _ := filepath.Glob(clusters)
			// The supervisor of an emulated network has the cluster's directory as its last argument.
			supervisorRuns := func() bool { return host.RunsWith(dirs[0]) }
			if supervisorRuns() != (network != "loopback") {
				t.Errorf("on %s, the supervisor is missing or needless", network)
			}

			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if signal == syscall.SIGINT {
				cmd.awaitExit(t, exitInterrupted)
				cmd.wantNothingLeft(t)
			} else {
				_ = cmd.Wait()
			}

			eventually(t, func() error {
				if supervisorRuns() {
					return errors.New("the supervisor, which holds the namespaces, outlives the check")
				}
				return checkGone(processes)
			})
		})
	}
}

func checkGone(processes []host.Process) error {
	for _, p := range processes {
		if p.State() != host.Gone {
			return fmt.Errorf("process %d outlives the check", p.ID().PID)
		}
	}
	return nil
}

// awaitPaused returns the processes of some clusters once one is paused, which is the hardest kind to get rid of.
func awaitPaused(t *testing.T, clusters string) []host.Process {
	t.Helper()
	var processes []host.Process
	eventually(t, func() error {
		processes = kctltest.Processes(clusters)
		for _, p := range processes {
			if p.State() == host.Paused {
				return nil
			}
		}
		return errors.New("no process is paused")
	})
	return processes
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if err := wait.Until(ctx, 20*time.Millisecond, condition); err != nil {
		t.Fatal(err)
	}
}
