package host

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
)

// LookPath finds a program on this machine.
func LookPath(name string) (string, error) { return exec.LookPath(name) }

// Run runs a tool on this machine to its end, in a directory unless that is empty, and returns all its output.
func Run(ctx context.Context, dir, path string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = dir
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return string(out), err
}

// RunsWith says whether a process of this machine has this last argument, and is not paused.
func RunsWith(lastArg string) bool {
	pids, _ := ps.Pids()
	return slices.ContainsFunc(pids, func(pid int32) bool {
		p := &ps.Process{Pid: pid}
		args, _ := p.CmdlineSlice()
		if len(args) == 0 || args[len(args)-1] != lastArg {
			return false
		}
		_, state := inspect(int(pid))
		return state == Running
	})
}

// Become replaces this process with another program, or with this one again if the path is empty.
func Become(path string, args []string) error {
	if path == "" {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		path = self
	}
	argv := append([]string{path}, args...)
	return syscall.Exec(path, argv, os.Environ())
}
