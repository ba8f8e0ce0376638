// Package cli is kctl's command line: it reads flags, calls the packages that do the work, and prints.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kctl/kctl/backend"
)

// An app is what every command shares.
type app struct {
	drivers  []backend.Driver
	stdin    io.Reader
	stdout   io.Writer
	stderr   io.Writer
	progress *progress
	// running says that the command line was understood, and that the command has begun.
	running bool
}

// Run runs one command line, and returns its exit code.
func Run(args []string, drivers []backend.Driver) int {
	ctx, stopListening := signal.NotifyContext(context.Background(), endingSignals()...)
	defer stopListening()

	// After the first Ctrl-C the signal has its usual effect again, so a second one does not wait for the clean-up.
	cancelReset := context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })
	defer cancelReset()

	a := &app{
		drivers: drivers,
		stdin:   interruptibleReader{ctx: ctx, r: os.Stdin},
		stdout:  os.Stdout,
		stderr:  os.Stderr,
	}
	return a.run(ctx, args)
}

// endingSignals returns the signals that interrupt a command. A hang-up that is ignored, as under nohup, stays so.
func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func (a *app) run(ctx context.Context, args []string) int {
	a.progress = &progress{w: a.stderr, began: time.Now()}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.progress.stop()
	return a.finish(ctx, cmd, err)
}

// outlivePipes is for a command that must clean up. A write to a closed pipe then fails, and does not end the process.
func outlivePipes() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
}

// An interruptibleReader lets Ctrl-C end a command that is waiting for its standard input.
type interruptibleReader struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptibleReader) Read(p []byte) (int, error) {
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)

	// A read of standard input cannot be cancelled, so this goroutine may be abandoned as the process is about to exit.
	// It has a buffer of its own, since p must not be written to once Read has returned.
	go func() {
		buffer := make([]byte, len(p))
		n, err := i.r.Read(buffer)
		done <- result{data: buffer[:n], err: err}
	}()

	select {
	case read := <-done:
		return copy(p, read.data), read.err
	case <-i.ctx.Done():
		return 0, i.ctx.Err()
	}
}
