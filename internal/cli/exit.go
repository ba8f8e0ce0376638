package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/input/config"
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
	error
}

func (e exitError) Unwrap() error { return e.error }

// usagef returns an error that is the fault of what the user typed or supplied.
func usagef(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// finish prints a command's error, and returns the exit code.
func (a *app) finish(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	code := exitFailed
	if own, ok := errors.AsType[exitError](err); ok {
		code = own.code
	} else if _, ok := errors.AsType[*config.Error](err); ok {
		code = exitUsage
	} else if _, ok := errors.AsType[*backend.OptionError](err); ok {
		code = exitUsage
	}
	switch {
	case ctx.Err() != nil && cmd.Annotations[serverAnnotation] == "":
		text := "interrupted"
		if errors.Is(err, admin.ErrUnknownOutcome) {
			text += "; " + admin.ErrUnknownOutcome.Error()
		}
		fmt.Fprintln(a.stderr, "kctl:", text)
		return exitInterrupted
	case !a.running:
		fmt.Fprintf(a.stderr, "kctl: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(a.stderr, "kctl: %v\n", err)
	return code
}
