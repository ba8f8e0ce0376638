package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kctl/kctl/internal/harness/check"
	"github.com/kctl/kctl/internal/host/remote"
)

type checkFlags struct {
	duration time.Duration
	seed     int64
	seeds    int
	out      string
	format   *choice
}

func (a *app) checkCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test that nothing is lost while processes are killed and paused",
		Long: `Run admin clients against a local cluster under a seeded schedule of kills, pauses and
restarts, heal it, and test that the history is linearizable, that no acknowledged change is lost,
that no epoch falls or has two controllers, and that every broker ends with the store's image.
On an emulated network the schedule also cuts links, loses packets and stalls disks.

A violation exits 4. A run that proves nothing, such as one whose cluster did not recover in time,
is inconclusive and exits 1. Both keep the schedule, the history and the logs; a pass leaves nothing.`,
		Example: `  kctl check
  kctl check --backends raft,zk:log --seed 1 --seeds 20
  kctl check --network zones`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.check(cmd, flags) },
	}
	cmd.Flags().SortFlags = false
	fileFlag(cmd, configFileUsage)
	bind(cmd, "backends", "bench.backends", kindList, "targets, such as zk:log,etcd,raft (default: each backend that can run)")
	cmd.Flags().DurationVar(&flags.duration, "duration", 30*time.Second, "the `DURATION` of the faults, for each target and seed")
	cmd.Flags().Int64Var(&flags.seed, "seed", 0, "the seed `N` of the schedule (default: a random one)")
	cmd.Flags().IntVar(&flags.seeds, "seeds", 1, "run `N` consecutive seeds")
	bind(cmd, "failure-timeout", "failure_timeout", "DURATION", "typical time to notice a death")
	networkFlags(cmd)
	cmd.Flags().StringVar(&flags.out, "out", "kctl-results", "the `DIR` where clusters run and evidence is kept")
	flags.format = dataFormatFlag(cmd)
	completeList(cmd, "backends", a.targets()...)
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

func (a *app) check(cmd *cobra.Command, flags checkFlags) error {
	switch {
	case flags.duration <= 0 || flags.duration > 24*time.Hour:
		return usagef("--duration must be above 0 and at most 24h, not %s", flags.duration)
	case flags.seeds < 1:
		return usagef("--seeds must be at least 1, not %d", flags.seeds)
	case flags.out == "":
		return usagef("--out needs a directory")
	case !cmd.Flags().Changed("seed"):
		flags.seed = rand.Int64N(1_000_000_000)
	}
	cfg, err := a.load(cmd)
	if err != nil {
		return err
	}
	outlivePipes()
	a.progress.step("looking at the stores")
	targets, err := check.Targets(cmd.Context(), cfg, a.warn)
	if err != nil {
		return err
	}
	a.progress.step("logging in to the hosts")
	hosts, err := remote.Reach(cmd.Context(), cfg.Remote())
	if err != nil {
		return err
	}
	defer hosts.Close()
	fmt.Fprintf(a.stderr, "Checking %s with %s from %d, for %s each.\n",
		plural(len(targets), "target"), plural(flags.seeds, "seed"), flags.seed, flags.duration)

	results := []*check.Result{}
	for i := 0; i < flags.seeds*len(targets) && err == nil; i++ {
		opts := check.Options{
			Config: cfg, Hosts: hosts, Target: targets[i%len(targets)], Seed: flags.seed + int64(i/len(targets)), Duration: flags.duration, Out: flags.out,
		}
		opts.Progress = func(doing string) { a.progress.step(fmt.Sprintf("%s, seed %d: %s", opts.Target, opts.Seed, doing)) }
		opts.Replay = replayCommand(cmd, opts)
		var result *check.Result
		if result, err = check.Run(cmd.Context(), opts); result != nil && cmd.Context().Err() == nil {
			results = append(results, result)
			a.printCheck(result, flags.format.json())
		}
		err = errors.Join(err, hosts.Err())
	}
	if flags.format.json() {
		err = errors.Join(err, writeJSON(a.stdout, struct {
			Format int             `json:"format"`
			Runs   []*check.Result `json:"runs"`
		}{check.Format, results}))
	}
	return errors.Join(checkVerdict(results), err)
}

func replayCommand(cmd *cobra.Command, opts check.Options) string {
	words := []string{shellWord(os.Args[0]), "check", "--backends", opts.Target.String(), "--seed", fmt.Sprint(opts.Seed),
		"--duration", opts.Duration.String(), "--failure-timeout", opts.Config.FailureTimeout.String()}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains([]string{"config-file", "out", "network", "rtt", "fsync", "hosts", "ssh-config"}, flag.Name) {
			words = append(words, "--"+flag.Name, shellWord(flag.Value.String()))
		} else if flag.Name == "insecure" {
			words = append(words, "--insecure="+shellWord(flag.Value.String()))
		}
	})
	return strings.Join(words, " ")
}

// printCheck prints one run as it ends. Beside JSON it is only progress.
func (a *app) printCheck(r *check.Result, json bool) {
	w := a.stdout
	if json {
		w = a.stderr
	}
	verdict := string(r.Verdict)
	if r.Timeout != nil {
		verdict += " (timed out)"
	}
	ops := r.Operations
	fmt.Fprintf(w, "%-10s seed %d  %s: %d changes, %d reads, %d refused, %d unknown; %s, %s\n",
		r.Target, r.Seed, verdict, ops.Changes, ops.Reads, ops.Refused, ops.Unknown, plural(r.Faults, "fault"), plural(r.Elections, "election"))
	for _, v := range r.Violations {
		fmt.Fprintf(w, "  %s: %s\n", v.Rule, v.Detail)
	}
	if r.Timeout != nil {
		fmt.Fprintf(w, "  %s, not in time: %s\n", r.Timeout.Rule, r.Timeout.Detail)
	}
	for _, doubt := range r.Doubts {
		fmt.Fprintf(w, "  %s\n", doubt)
	}
	if r.Verdict != check.Passed {
		fmt.Fprintf(w, "  evidence: %s\n  replay:   %s\n", r.Evidence, r.Replay)
	}
}

func checkVerdict(results []*check.Result) error {
	verdicts := map[check.Verdict]int{}
	timeouts := 0
	for _, r := range results {
		verdicts[r.Verdict]++
		if r.Timeout != nil {
			timeouts++
		}
	}
	if n := verdicts[check.Violated]; n > 0 {
		return exitError{exitViolation, fmt.Errorf("a guarantee was violated in %d of %s", n, plural(len(results), "run"))}
	}
	if verdicts[check.Inconclusive] == 0 {
		return nil
	}
	summary := fmt.Sprintf("%d of %s proved nothing", verdicts[check.Inconclusive], plural(len(results), "run"))
	if timeouts == 0 {
		return errors.New(summary)
	}
	return fmt.Errorf("%s; %d timed out, with no violation seen. Either the cluster hangs or the machine is too busy: "+
		"the logs end with each process's stacks, and a replay on an idle machine tells which", summary, timeouts)
}
