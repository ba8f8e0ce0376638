package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// StartCompanion starts this binary again, as a process that lives for as long as this one, even after [Become].
// The companion's input is a pipe whose other end this process holds, and the kernel closes that however it ends.
func StartCompanion(args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	defer ours.Close()

	cmd := exec.Command(self, args...)
	cmd.Stdin = theirs
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", args[0], err)
	}
	// Unlike Go's own descriptors, a duplicate stays open across an exec.
	_, err = unix.Dup(int(ours.Fd()))
	return err
}

// WhileAccompanied returns, in a companion, a context that ends with the process that started it.
func WhileAccompanied(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return ctx
}
