package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/bench/report"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/shell"
)

func (a *app) benchCommand() *cobra.Command {
	completions := append([]string{"all\tevery scenario"}, scenarioCompletions()...)
	cmd := &cobra.Command{
		Use:   "bench [SCENARIO...]",
		Short: "Time how each backend recovers from failures",
		Long: `Start a cluster on each backend, break it, and time and verify its recovery.
results.json is saved after every trial, and report.html beside it at the end.

` + config.WhichAreKafka + `

A SCENARIO is a file of your own, for which --show prints a starting point, or one of
these (default: shutdown and failover; "all" for every one):
` + scenarioHelp(),
		Example: `  kctl bench
  kctl bench failover --backends zk:classic,raft --partitions 1k,10k,100k
  kctl bench --backends kafka:zk,kafka --dry-run
  kctl bench crash --backends kafka:zk-full,kafka:full --brokers 4
  kctl bench all --network zones --budget 20m
  kctl bench --resume kctl-results/2026-01-31-120000
  kctl bench all --topology my-cluster.txt --scale 10
  kctl bench --rtt 1ms,10ms,30ms --backends etcd,raft
  kctl bench isolate zone --network zones
  kctl bench failover crash --probe --failure-timeout 500ms,2s
  kctl bench --show double > my-outage.yaml`,
		ValidArgsFunction: cobra.FixedCompletions(completions, cobra.ShellCompDirectiveDefault),
	}
	cmd.Flags().SortFlags = false
	fileFlag(cmd, configFileUsage)
	trialFlags(cmd)
	shapeFlags(cmd)
	kafkaFlags(cmd)
	networkFlags(cmd, severalRoundTrips)
	show := cmd.Flags().String("show", "", "print the file of a `SCENARIO`, and run nothing")
	run := runFlags(cmd, "fit the run into this time, with fewer trials of everything")
	format := formatFlag(cmd, report.Table, report.JSON, report.CSV, report.Markdown, report.Benchstat)
	verbose := verboseFlag(cmd)
	a.completeTargets(cmd)
	completeFlag(cmd, "show", scenarioCompletions()...)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("show") {
			return a.showScenario(*show, args)
		}

		options := a.benchOptions(cmd)
		if len(args) > 0 {
			options.Set["bench.scenarios"] = strings.Join(args, ",")
			options.Names["bench.scenarios"] = "bench"
		}
		return a.planOrRun(cmd, options, run, rendering{format: report.Format(format.value), verbose: *verbose})
	}
	return cmd
}

// scenarioHelp lists the built-in scenarios with their summaries.
func scenarioHelp() string {
	var text strings.Builder
	list := func(scenarios []bench.Scenario) {
		for _, s := range scenarios {
			fmt.Fprintf(&text, "  %-16s %s\n", s.Name, s.Summary)
		}
	}
	list(bench.Scenarios())
	text.WriteString("\nWith --network:\n")
	list(bench.NetworkScenarios())
	return strings.TrimRight(text.String(), "\n")
}

func scenarioCompletions() []string {
	var completions []string
	for _, s := range append(bench.Scenarios(), bench.NetworkScenarios()...) {
		completions = append(completions, s.Name+"\t"+s.Summary)
	}
	return completions
}

func (a *app) planOrRun(cmd *cobra.Command, options bench.Options, run *runChoices, how rendering) error {
	if cmd.Flags().Changed("resume") && run.resume == "" {
		return usagef("--resume is empty; name the directory of the run")
	}
	options.Resume = run.resume
	if run.dryRun {
		return a.printPlan(cmd.Context(), options, how.format)
	}
	return a.runBench(cmd.Context(), options, how)
}

func (a *app) printPlan(ctx context.Context, options bench.Options, format report.Format) error {
	if format == report.CSV || format == report.Benchstat {
		return usagef("--dry-run has no trials to print as %s; use table, markdown or json", format)
	}
	plan, err := bench.DryRun(ctx, options)
	if err != nil {
		return err
	}
	a.progress.stop()
	return report.WritePlan(a.stdout, format, plan)
}

// runBench publishes the trials that have finished, even if the run as a whole has failed.
func (a *app) runBench(ctx context.Context, options bench.Options, how rendering) error {
	results, dir, err := bench.Run(ctx, options)
	a.progress.stop()
	if errors.Is(err, bench.ErrViolation) {
		err = exitError{exitViolation, err}
	}
	if results == nil {
		return err
	}

	command, publish := "bench", a.publish
	if results.Manifest.Migration != nil {
		command, publish = "migration", a.publishMemo
	}
	if len(results.Trials) > 0 {
		err = errors.Join(err, publish(results, dir, how))
	}
	if results.Pending != nil {
		fmt.Fprintf(a.stderr, "To go on: kctl %s --resume %s\n", command, shell.Quote(shortPath(dir)))
	}
	return err
}

func (a *app) completeTargets(cmd *cobra.Command) {
	names := a.targets()
	for _, reference := range targets.References() {
		names = append(names, reference.String())
	}
	completeList(cmd, "backends", names...)
}

func (a *app) benchOptions(cmd *cobra.Command) bench.Options {
	in := a.input(cmd)
	outlivePipes()
	options := bench.Options{
		Drivers:  a.drivers,
		File:     in.File,
		Set:      map[string]string{},
		Names:    map[string]string{},
		Stdin:    a.stdin,
		Progress: a.progress.update,
		Warn:     a.warn,
	}
	for key, flag := range in.Flags {
		options.Set[key] = flag.Value
		options.Names[key] = flag.Name
	}
	return options
}

func (a *app) showScenario(name string, args []string) error {
	if len(args) > 0 {
		return usagef("--show prints one scenario and runs none, so leave out %q", args[0])
	}
	s, err := scenario.Find(name)
	if err != nil {
		return err
	}
	if !s.Own {
		s.Text = scenario.Legend() + "\n" + s.Text
	}
	_, err = fmt.Fprint(a.stdout, s.Text)
	return err
}

// publish writes the page first, so that a closed pipe cannot lose it.
func (a *app) publish(results *bench.Results, dir string, how rendering) error {
	page := filepath.Join(dir, "report.html")
	pageErr := writeReport(page, rendering{format: report.HTML}, results)
	printErr := how.write(a.stdout, results)
	fmt.Fprintf(a.stderr, "\nResults: %s\n", shortPath(filepath.Join(dir, "results.json")))
	if pageErr == nil {
		fmt.Fprintf(a.stderr, "Report:  %s\n", shortPath(page))
	}
	return errors.Join(pageErr, printErr)
}
