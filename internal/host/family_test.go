package host

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/kctl/kctl/internal/wait"
)

// startFamily returns a launcher, and its grandchild, which has left the launcher's process group.
func startFamily(t *testing.T, l *Loopback) (launcher, grandchild Process) {
	spec := shell(t, `bash -c 'set -m; sleep 120 & exec sleep 120' & wait`)
	spec.Launcher = true
	launcher = startProcess(t, l, spec)
	var below []int
	must(t, wait.Until(withTimeout(t), pollInterval, func() error {
		below = descendants(launcher.ID().PID)
		if len(below) != 2 {
			return fmt.Errorf("the launcher has the descendants %v", below)
		}
		if group, _ := syscall.Getpgid(below[1]); group != below[1] {
			return fmt.Errorf("the grandchild is in group %d", group)
		}
		return nil
	}))
	grandchild = adopt(Identify(below[1]))
	t.Cleanup(func() { must(t, Kill(withTimeout(t), grandchild)) })
	return launcher, grandchild
}

func TestALaunchersDescendantsArePausedResumedAndKilledWithIt(t *testing.T) {
	launcher, grandchild := startFamily(t, &Loopback{})
	for _, step := range []struct {
		signal syscall.Signal
		want   State
	}{{syscall.SIGSTOP, Paused}, {syscall.SIGCONT, Running}, {syscall.SIGSTOP, Paused}, {syscall.SIGKILL, Gone}} {
		if launcher.Usage().PeakRSS == 0 {
			t.Error("the descendants take no memory")
		}
		signalAndAwait(t, launcher, step.signal, step.want)
		must(t, Await(withTimeout(t), grandchild, step.want))
	}
}

func TestClosingTheHostKillsALaunchersDescendants(t *testing.T) {
	l := &Loopback{}
	_, grandchild := startFamily(t, l)
	must(t, l.Close())
	must(t, Await(withTimeout(t), grandchild, Gone))
}

func TestPausedDescendantsAreResumedIfThisProcessDies(t *testing.T) {
	launcher, grandchild := startFamily(t, &Loopback{})
	signalAndAwait(t, launcher, syscall.SIGSTOP, Paused)
	must(t, Await(withTimeout(t), grandchild, Paused))

	launcher.(*process).waker.release() // The kernel would close the pipe in the same way.
	must(t, Await(withTimeout(t), grandchild, Running))
}
