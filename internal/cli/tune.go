package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/bench/report"
)

func (a *app) tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune",
		Short: "Find the shortest failure timeout that rides out a pause, a stall or packet loss",
		Long: `For each target, start clusters at rising failure timeouts, disturb each while it is written to,
restart members of its store, and stop at the first that holds no needless election and fences no
broker. Then time real failovers there, and print what to set where. Ctrl-C prints what is known so far.

With --failure-timeout, judge that one value instead, and exit 3 if it is not safe.`,
		Example: `  kctl tune --backends etcd,zk,raft --network zones --pause 300ms
  kctl tune --backends kafka --network zones --stall 200ms --loss 1% --budget 10m
  kctl tune --backends kafka:zk --pause 2s --failure-timeout 6s`,
		Args: arguments(0, 0),
	}
	cmd.Flags().SortFlags = false
	fileFlag(cmd, configFileUsage)
	bind(cmd, "backends", "bench.backends", kindList,
		"targets, such as etcd,raft,kafka, or all (default: each backend that can run)")
	bind(cmd, "pause", "tune.pause", "DURATION", "a pause of any one process (default: 300ms, if nothing else is named)")
	bind(cmd, "stall", "tune.stall", "DURATION", "a stall of a store member's disk; needs --network (default: none)")
	bind(cmd, "loss", "network.loss", "PERCENT", "the packets that every link loses, such as 1% (default: none)")
	bind(cmd, "failure-timeout", "tune.failure_timeout", "DURATION", "say whether this value is safe (default: search)")
	bind(cmd, "disturbances", "tune.disturbances", "N", "how many a timeout must survive; at least one of each kind")
	bind(cmd, "budget", "tune.budget", "DURATION", "limit on the whole search (default: 4m for each target)")
	bind(cmd, "partitions", "bench.partitions", "N", "the size of the cluster")
	bind(cmd, "load", "bench.load", "N", "metadata writes a second (default: 20, which is the least)")
	bind(cmd, "seed", "bench.seed", "N", "seed of every random choice")
	shapeFlags(cmd)
	networkFlags(cmd, oneRoundTrip)
	bind(cmd, "out", "bench.out", "DIR", "where clusters run (default: a new directory)")
	format := formatFlag(cmd, report.Table, report.JSON, report.Markdown)
	a.completeTargets(cmd)
	_ = cmd.MarkFlagDirname("out")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		found, err := bench.Tune(cmd.Context(), a.benchOptions(cmd))
		a.progress.stop()
		switch {
		case errors.Is(err, bench.ErrViolation):
			err = exitError{exitViolation, err}
		case errors.Is(err, bench.ErrUnsafe):
			err = exitError{exitThreshold, err}
		}
		if found == nil {
			return err
		}
		return errors.Join(err, report.WriteTuning(a.stdout, report.Format(format.value), found))
	}
	return cmd
}
