package cli

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func newApp(stdin io.Reader, out io.Writer) *app {
	return &app{drivers: []backend.Driver{&memstore.Driver{}}, stdin: stdin, stdout: out, stderr: out}
}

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
	for _, cmd := range visible(newApp(nil, io.Discard).root()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(line[strings.LastIndex(line, "kctl ")+len("kctl "):], "  ")
			line, _, _ = strings.Cut(line, ">")
			named, args, err := newApp(nil, io.Discard).root().Find(strings.Fields(strings.TrimSuffix(line, ")")))
			if err == nil {
				err = errors.Join(named.ParseFlags(args), named.ValidateArgs(named.Flags().Args()), named.ValidateRequiredFlags(), named.ValidateFlagGroups())
			}
			if err != nil {
				t.Errorf("kctl %s: %v", line, err)
			}
		}
	}
}

func TestCtrlCEndsACommandThatWaitsForInput(t *testing.T) {
	silent, w := io.Pipe()
	defer w.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		_, _ = w.Write([]byte("{")) // returns once the command is reading
		interrupt()
	}()
	if code := newApp(interruptible{ctx, silent}, io.Discard).run(ctx, []string{"topic", "reassign", "-"}); code != exitInterrupted {
		t.Errorf("exit code %d", code)
	}
}

func TestCompareGatesOnASlowerRun(t *testing.T) {
	save := func(ms float64) string {
		run := bench.Results{Format: bench.Format, Manifest: bench.Manifest{Complete: true}}
		for i := range 6 {
			took := ms + float64(i)
			run.Trials = append(run.Trials, bench.Trial{
				Scenario: "failover", Backend: "raft", Mode: "log", Partitions: 10, Brokers: 3, Verified: true,
				TotalMS: took, Phases: bench.Phases{Load: took},
			})
		}
		path := filepath.Join(t.TempDir(), "results.json")
		if err := run.Save(path); err != nil {
			t.Fatal(err)
		}
		return path
	}
	before, after := save(100), save(150)
	for limit, want := range map[string]int{"20%": exitThreshold, "60%": 0, "0.2": exitUsage, "NaN%": exitUsage} {
		var out strings.Builder
		if code := newApp(nil, &out).run(t.Context(), []string{"compare", before, after, "--fail-if-slower", limit}); code != want {
			t.Errorf("%s: exit code %d, want %d:\n%s", limit, code, want, &out)
		}
	}
}
