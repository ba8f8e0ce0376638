package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// A Program is a server, or one of its tools, that a launcher runs.
type Program struct {
	Path string
	Args []string
	// Env is the program's whole environment.
	Env    []string
	Input  string
	Output io.Writer
	// Stop asks the program to end.
	Stop syscall.Signal
}

// RunUnprivileged runs a program to its end, and asks it to stop when ctx ends.
// If this process is root, the program is another user, with the same access to files.
func RunUnprivileged(ctx context.Context, p Program) error {
	// The signal for a parent's death is sent when the thread that forked has ended.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	return p.runAsAnyOf(ctx, identities(os.Geteuid() == 0))
}

func (p Program) runAsAnyOf(ctx context.Context, identities []*syscall.SysProcAttr) error {
	err := errors.New("it must not run as root; run kctl as another user")
	for _, identity := range identities {
		cmd := p.command(ctx, identity)
		err = cmd.Start()
		if err == nil {
			return cmd.Wait()
		}
	}
	return fmt.Errorf("start %s: %w", p.Path, err)
}

func (p Program) command(ctx context.Context, identity *syscall.SysProcAttr) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Path, p.Args...)
	cmd.Dir = "/"
	cmd.Env = p.Env
	cmd.Stdin = strings.NewReader(p.Input)
	cmd.Stdout = p.Output
	cmd.Stderr = p.Output
	cmd.SysProcAttr = identity
	cmd.Cancel = func() error { return cmd.Process.Signal(p.Stop) }
	return cmd
}
