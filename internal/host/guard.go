package host

import (
	"io"
	"os/exec"
	"syscall"
)

// guardScript waits for its input to close, and then kills its own process group. It ignores the
// SIGHUP that the kernel sends to an orphaned group that has a paused member.
const guardScript = `trap '' HUP INT TERM; read _; kill -s KILL 0`

// A guard is a small shell that kills the processes in its group when this process ends, even by SIGKILL.
// It reads from a pipe whose other end this process holds, and the kernel closes that end however the process ends.
type guard struct {
	shell *exec.Cmd
	pipe  io.Closer
}

func startGuard() (*guard, error) {
	shell := exec.Command("/bin/sh", "-c", guardScript)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return &guard{shell: shell, pipe: pipe}, nil
}

// processGroup returns the group that a process must join to be guarded.
func (g *guard) processGroup() int { return g.shell.Process.Pid }

// killGroup has the guard kill its group now, and waits for the guard.
func (g *guard) killGroup() {
	_ = g.pipe.Close()
	_ = g.shell.Wait() // The error is expected: the guard dies of its own signal.
}
