package kv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kctl/kctl/internal/host"
)

// A Program is a server, or one of its tools, that is installed on the member's machine.
//
// It gets none of kctl's environment, and is never root: if kctl is, the program runs as another user who has
// the same access to files.
type Program struct {
	Path string
	Args []string
	// Input is its standard input.
	Input string
	// Stop asks it to end. The default is SIGTERM.
	Stop syscall.Signal
}

// Run runs the program to its end, and asks it to stop when ctx ends. Its output goes to the member's log.
func (p Program) Run(ctx context.Context) error {
	program := p.onHost()
	program.Output = os.Stderr
	if err := host.RunUnprivileged(ctx, program); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(p.Path), err)
	}
	return nil
}

// Output runs the program to its end, and returns what it has printed. So does its error.
func (p Program) Output(ctx context.Context) (string, error) {
	var printed strings.Builder
	program := p.onHost()
	program.Output = &printed
	err := host.RunUnprivileged(ctx, program)
	output := strings.TrimSpace(printed.String())
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(p.Path), err, strings.Join(strings.Fields(output), " "))
	}
	return output, nil
}

func (p Program) onHost() host.Program {
	return host.Program{
		Path:  p.Path,
		Args:  p.Args,
		Env:   []string{"LC_ALL=C"},
		Input: p.Input,
		Stop:  cmp.Or(p.Stop, syscall.SIGTERM),
	}
}
