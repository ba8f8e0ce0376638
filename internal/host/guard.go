package host

import (
	"io"
	"os/exec"
	"syscall"
)

// Each script waits for its input to close, and then acts. It ignores the SIGHUP that the kernel sends to an
// orphaned group that has a paused member.
const (
	// killScript kills its own process group.
	killScript = `trap '' HUP INT TERM; read _; kill -s KILL 0`
	// resumeScript resumes the processes that its arguments name, unless its input is the word that calls it off.
	resumeScript = `trap '' HUP INT TERM; read word; [ "$word" = dismissed ] || kill -s CONT "$@"`
)

// A guard is a small shell that acts when this process ends, even by SIGKILL.
// It reads from a pipe whose other end this process holds, and the kernel closes that end however the process ends.
type guard struct {
	shell *exec.Cmd
	pipe  io.WriteCloser
}

func startGuard(script string, args ...string) (*guard, error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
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

// processGroup returns the group that a process must join to be killed by [killScript].
func (g *guard) processGroup() int { return g.shell.Process.Pid }

// release has the guard act now, and waits for it.
func (g *guard) release() {
	_ = g.pipe.Close()
	_ = g.shell.Wait() // An error is expected: the guard may die of its own signal.
}

// dismiss ends a guard of [resumeScript] without its acting.
func (g *guard) dismiss() {
	_, _ = io.WriteString(g.pipe, "dismissed\n")
	g.release()
}
