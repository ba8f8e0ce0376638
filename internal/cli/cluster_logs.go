package cli

import (
	"bufio"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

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
		names := c.Names()
		if len(args) > 0 {
			ctx, cancel := timeout.bound(cmd.Context())
			defer cancel()
			m, err := a.aim(ctx, c, scenario.Step{Who: selectors(args...)})
			if err != nil {
				return err
			}
			names = m.Names
		}
		logs := make([]host.Tail, len(names))
		for i, name := range names {
			logs[i] = host.Tail{Host: c.Host, Path: c.Dir.Log(name), Final: !*follow}
		}
		for w := bufio.NewWriter(a.stdout); ; {
			for i, name := range names {
				err := logs[i].Read(func(line string) {
					if len(names) > 1 {
						fmt.Fprintf(w, "%-7s | ", name)
					}
					fmt.Fprintln(w, line)
				})
				if err != nil {
					return err
				}
			}
			if err := w.Flush(); err != nil || !*follow {
				return err
			}
			if !wait.For(cmd.Context(), 100*time.Millisecond) {
				return cmd.Context().Err()
			}
		}
	})
}
