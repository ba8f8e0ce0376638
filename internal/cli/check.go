package cli

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kctl/kctl/internal/harness/check"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/shell"
)

type checkFlags struct {
	duration time.Duration
	seed     int64
	seeds    int
	out      string
	format   *choice
}

// checkDocument is what `kctl check --format json` prints.
type checkDocument struct {
	Format int             `json:"format"`
	Runs   []*check.Result `json:"runs"`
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
	bind(cmd, "backends", "bench.backends", kindList,
		"targets, such as zk:log,etcd,raft, or all (default: each backend that can run)")
	cmd.Flags().DurationVar(&flags.duration, "duration", 30*time.Second,
		"the `DURATION` of the faults, for each target and seed")
	cmd.Flags().Int64Var(&flags.seed, "seed", 0, "the seed `N` of the schedule (default: a random one)")
	cmd.Flags().IntVar(&flags.seeds, "seeds", 1, "run `N` consecutive seeds")
	failureTimeoutFlag(cmd)
	networkFlags(cmd, oneRoundTrip)
	cmd.Flags().StringVar(&flags.out, "out", "kctl-results", "the `DIR` where clusters run and evidence is kept")
	flags.format = dataFormatFlag(cmd)
	completeList(cmd, "backends", a.targets()...)
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

func (flags checkFlags) validate() error {
	switch {
	case flags.duration <= 0 || flags.duration > 24*time.Hour:
		return usagef("--duration must be above 0 and at most 24h, not %s", flags.duration)
	case flags.seeds < 1:
		return usagef("--seeds must be at least 1, not %d", flags.seeds)
	case flags.out == "":
		return usagef("--out needs a directory")
	}
	return nil
}

func (a *app) check(cmd *cobra.Command, flags checkFlags) error {
	if err := flags.validate(); err != nil {
		return err
	}
	if !cmd.Flags().Changed("seed") {
		flags.seed = rand.Int64N(1_000_000_000)
	}
	cfg, err := a.load(cmd)
	if err != nil {
		return err
	}

	outlivePipes()
	a.progress.step("looking at the stores")
	plan, err := check.NewPlan(cmd.Context(), cfg, a.warn)
	if err != nil {
		return err
	}
	announce := func([]string) { a.progress.step("logging in to the hosts") }
	if err := plan.Provider.Connect(cmd.Context(), announce); err != nil {
		return err
	}
	defer plan.Provider.Close()

	fmt.Fprintf(a.stderr, "Checking %s with %s from %d, for %s each.\n",
		plural(len(plan.Targets), "target"), plural(flags.seeds, "seed"), flags.seed, flags.duration)
	results, runErr := a.runChecks(cmd, plan, flags)
	var writeErr error
	if flags.format.json() {
		writeErr = writeJSON(a.stdout, checkDocument{Format: check.Format, Runs: results})
	}
	return errors.Join(checkVerdict(results), runErr, writeErr)
}

// runChecks prints each run as it ends. Even beside an error, it returns those that have ended.
func (a *app) runChecks(cmd *cobra.Command, plan check.Plan, flags checkFlags) ([]*check.Result, error) {
	ctx := cmd.Context()
	out := a.stdout
	if flags.format.json() {
		// Beside the JSON, these lines are only progress.
		out = a.stderr
	}

	results := []*check.Result{}
	for j := range plan.Jobs(flags.seed, flags.seeds) {
		result, err := check.Run(ctx, j, check.Options{
			Duration: flags.duration,
			Out:      flags.out,
			Replay:   replayCommand(cmd, j, flags.duration),
			Progress: func(doing string) { a.progress.step(fmt.Sprintf("%s, seed %d: %s", j.Target, j.Seed, doing)) },
		})
		if result != nil && ctx.Err() == nil {
			results = append(results, result)
			printCheck(out, result)
		}
		if err := errors.Join(err, plan.Provider.Err()); err != nil {
			return results, err
		}
	}
	return results, nil
}

// replayCommand spells out what decides a job's schedule, and repeats the flags that say where it ran.
func replayCommand(cmd *cobra.Command, j job.Job, duration time.Duration) string {
	words := []string{
		shell.Quote(os.Args[0]), "check",
		"--backends", j.Target.String(),
		"--seed", strconv.FormatInt(j.Seed, 10),
		"--duration", duration.String(),
		"--failure-timeout", j.Timeout().String(),
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value := shell.Quote(flag.Value.String())
		switch flag.Name {
		case "config-file", "out", "network", "rtt", "fsync", "hosts", "ssh-config":
			words = append(words, "--"+flag.Name, value)
		case "insecure":
			words = append(words, "--insecure="+value)
		}
	})
	return strings.Join(words, " ")
}

func printCheck(w io.Writer, r *check.Result) {
	verdict := string(r.Verdict)
	if r.Timeout != nil {
		verdict += " (timed out)"
	}
	ops := r.Operations
	fmt.Fprintf(w, "%-10s seed %d  %s: %d changes, %d reads, %d refused, %d unknown; %s, %s, progress in %s\n",
		r.Target, r.Seed, verdict, ops.Changes, ops.Reads, ops.Refused, ops.Unknown,
		plural(r.Faults, "fault"), plural(r.Elections, "election"), plural(r.ProgressShown, "episode"))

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

// checkVerdict sums up the runs that have not passed, or returns nil.
func checkVerdict(results []*check.Result) error {
	verdicts := map[check.Verdict]int{}
	timeouts := 0
	for _, r := range results {
		verdicts[r.Verdict]++
		if r.Timeout != nil {
			timeouts++
		}
	}

	runs := plural(len(results), "run")
	if violated := verdicts[check.Violated]; violated > 0 {
		return exitError{exitViolation, fmt.Errorf("a guarantee was violated in %d of %s", violated, runs)}
	}
	if verdicts[check.Inconclusive] == 0 {
		return nil
	}
	summary := fmt.Sprintf("%d of %s proved nothing", verdicts[check.Inconclusive], runs)
	if timeouts == 0 {
		return errors.New(summary)
	}
	return fmt.Errorf("%s; %d timed out, with no violation seen. Either the cluster hangs or the machine is too busy: "+
		"the logs end with each process's stacks, and a replay on an idle machine tells which", summary, timeouts)
}
