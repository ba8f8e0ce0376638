package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

// The exit codes, which scripts rely on.
const (
	exitFailed      = 1
	exitUsage       = 2 // also bad config or input
	exitThreshold   = 3
	exitViolation   = 4
	exitInterrupted = 130
)

// An exitError is an error with an exit code of its own.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return e.err.Error() }
func (e exitError) Unwrap() error { return e.err }

// usagef returns an error about a mistake in what the user typed or supplied.
func usagef(format string, args ...any) error {
	return exitError{code: exitUsage, err: fmt.Errorf(format, args...)}
}

// badInput makes a mistake in a file a usage error. It leaves any other error, such as an interruption, as it is.
func badInput(err error) error {
	if _, bad := errors.AsType[*topology.InputError](err); bad {
		return usagef("%w", err)
	}
	return err
}

// finish prints a command's error, and returns the exit code.
func (a *app) finish(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}

	// A signal is the ordinary way to stop a server, so a server's error is a real failure even after one.
	isServer := cmd.Annotations[serverAnnotation] != ""
	if ctx.Err() != nil && !isServer {
		text := "interrupted"
		if errors.Is(err, admin.ErrUnknownOutcome) {
			text += "; " + admin.ErrUnknownOutcome.Error()
		}
		fmt.Fprintln(a.stderr, "kctl:", text)
		return exitInterrupted
	}

	fmt.Fprintf(a.stderr, "kctl: %v\n", err)
	if !a.running {
		fmt.Fprintf(a.stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitCodeOf(err)
}

func exitCodeOf(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	_, isBadConfig := errors.AsType[*config.Error](err)
	_, isBadOption := errors.AsType[*backend.OptionError](err)
	if isBadConfig || isBadOption {
		return exitUsage
	}
	return exitFailed
}
