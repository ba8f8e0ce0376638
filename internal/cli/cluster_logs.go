package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

// logPollInterval is how often `cluster logs --follow` looks for new lines.
const logPollInterval = 100 * time.Millisecond

func (a *app) clusterLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "logs [NODE]",
		Short:             "Print the log of one node, or of all",
		Example:           "  kctl cluster logs controller\n  kctl cluster logs -f",
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeNode,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing new lines until Ctrl-C")
	timeout := timeoutFlag(cmd, 15*time.Second)

	return a.local(cmd, func(c *own.Cluster, args []string) error {
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		names, err := a.namedOrAll(ctx, c, args)
		if err != nil {
			return err
		}

		logs := make([]processLog, len(names))
		for i, name := range names {
			logs[i].tail = host.Tail{Host: c.Host, Path: c.Dir.Log(name), Final: !*follow}
			if len(names) > 1 {
				logs[i].prefix = fmt.Sprintf("%-7s | ", name)
			}
		}
		if *follow {
			// The timeout is only for finding the node.
			return followLogs(cmd.Context(), a.stdout, logs)
		}
		return printNewLines(a.stdout, logs)
	})
}

// namedOrAll returns the processes that the arguments name, or all of the cluster's if there are no arguments.
func (a *app) namedOrAll(ctx context.Context, c *own.Cluster, args []string) ([]string, error) {
	if len(args) == 0 {
		return c.Names(), nil
	}
	step, err := a.aim(ctx, c, scenario.Step{Who: selectors(args...)})
	if err != nil {
		return nil, err
	}
	return step.Names, nil
}

// A processLog is the log of one process, with what is printed before each of its lines.
type processLog struct {
	tail   host.Tail
	prefix string
}

// printNewLines prints what each log has gained since it was last read.
func printNewLines(out io.Writer, logs []processLog) error {
	w := bufio.NewWriter(out)
	for i := range logs {
		err := logs[i].tail.Read(func(line string) {
			fmt.Fprintf(w, "%s%s\n", logs[i].prefix, line)
		})
		if err != nil {
			return err
		}
	}
	return w.Flush()
}

// followLogs prints new lines until ctx ends.
func followLogs(ctx context.Context, out io.Writer, logs []processLog) error {
	for {
		if err := printNewLines(out, logs); err != nil {
			return err
		}
		if !wait.For(ctx, logPollInterval) {
			return ctx.Err()
		}
	}
}
