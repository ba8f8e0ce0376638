//go:build !linux

package emulated

import (
	"context"
	"errors"
)

var errNotLinux = errors.New(
	"an emulated network needs Linux; run kctl in a Linux virtual machine, or use --network loopback")

func launch(context.Context, Options) (*Network, error) { return nil, errNotLinux }

func dial(context.Context, string) (*Network, error) { return nil, ErrNotRunning }

// Serve is the supervisor, which only Linux can run.
func Serve(context.Context, []string) error { return errNotLinux }
