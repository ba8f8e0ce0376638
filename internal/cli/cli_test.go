package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// newApp returns an app with no input, which writes all its output to out.
func newApp(out io.Writer) *app {
	return &app{drivers: []backend.Driver{&memstore.Driver{}}, stdout: out, stderr: out}
}

func newRoot() *cobra.Command {
	return newApp(io.Discard).root()
}

// visible returns cmd, and then every command below it that is not hidden.
func visible(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			all = append(all, visible(child)...)
		}
	}
	return all
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range visible(newRoot()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			if err := parseCommandLine(argumentsOfExample(line)); err != nil {
				t.Errorf("%s: %v", strings.TrimSpace(line), err)
			}
		}
	}
}

// argumentsOfExample returns the arguments of the last kctl in a line, without a remark, a redirection or a bracket.
func argumentsOfExample(line string) []string {
	const program = "kctl "
	line = line[strings.LastIndex(line, program)+len(program):]
	line, _, _ = strings.Cut(line, "  ")
	line, _, _ = strings.Cut(line, ">")
	return strings.Fields(strings.TrimSuffix(line, ")"))
}

// parseCommandLine makes the checks that cobra would before it runs a command.
func parseCommandLine(words []string) error {
	cmd, args, err := newRoot().Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	if err := cmd.ValidateArgs(cmd.Flags().Args()); err != nil {
		return err
	}
	if err := cmd.ValidateRequiredFlags(); err != nil {
		return err
	}
	return cmd.ValidateFlagGroups()
}

func TestCtrlCEndsACommandThatWaitsForInput(t *testing.T) {
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	ctx, pressCtrlC := context.WithCancel(t.Context())
	go func() {
		// This write returns once the command is reading.
		_, _ = keyboard.Write([]byte("{"))
		pressCtrlC()
	}()

	a := newApp(io.Discard)
	a.stdin = interruptibleReader{ctx: ctx, r: stdin}
	code := a.run(ctx, []string{"topic", "reassign", "-"})
	if code != exitInterrupted {
		t.Errorf("exit code %d", code)
	}
}
