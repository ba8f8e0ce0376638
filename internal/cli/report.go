package cli

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/bench/report"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report RESULTS...",
		Short: "Render saved results",
		Long: `Render results files, or the directories that hold them, as one report.
Runs are pooled only if their settings and machines are alike; the others are kept apart and labelled.
With -o and no --format, the file's extension chooses the format.`,
		Example: `  kctl report results/run1
  kctl report results/run1 results/run2 -o report.html
  kctl report results/run1 --format benchstat`,
		Args:              arguments(1, -1),
		ValidArgsFunction: completeFiles,
	}
	format := formatFlag(cmd, report.Formats()...)
	output := cmd.Flags().StringP("output", "o", "", "write to `FILE` instead of standard output")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		runs, err := readRuns(paths)
		if err != nil {
			return err
		}
		chosen := report.Format(format.value)
		if *output == "" || *output == "-" {
			return report.Write(a.stdout, chosen, runs...)
		}
		for _, path := range paths {
			if sameFile(*output, path) || sameFile(*output, filepath.Join(path, "results.json")) {
				return usagef("-o %s would overwrite the results that it is made from", *output)
			}
		}
		byExtension := map[string]report.Format{
			".html": report.HTML, ".svg": report.SVG, ".md": report.Markdown, ".csv": report.CSV, ".json": report.JSON,
		}
		if implied, ok := byExtension[strings.ToLower(filepath.Ext(*output))]; ok && !cmd.Flags().Changed("format") {
			chosen = implied
		}
		return writeReport(*output, chosen, runs...)
	}
	return cmd
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func readRuns(paths []string) ([]*bench.Results, error) {
	runs := make([]*bench.Results, len(paths))
	for i, path := range paths {
		var err error
		if runs[i], err = bench.Read(path); err != nil {
			return nil, exitError{exitUsage, err}
		}
	}
	return runs, nil
}

// writeReport leaves the file alone unless the whole report could be rendered.
func writeReport(path string, format report.Format, runs ...*bench.Results) error {
	var text bytes.Buffer
	if err := report.Write(&text, format, runs...); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}

func (a *app) compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Show what changed between two runs, and whether it is significant",
		Long: `Compare two runs, and warn where their settings or machines differ. The metric is the recovery,
the total with detection, or the partition-seconds without a leader.

With --fail-if-slower the exit code is 3 if anything is significantly slower by more than that,
and 1 if too few or failed trials could hide it.`,
		Example: `  kctl compare results/before results/after
  kctl compare baseline.json results/after --metric total --fail-if-slower 20%`,
		Args:              arguments(2, 2),
		ValidArgsFunction: completeFiles,
	}
	format := formatFlag(cmd, report.Table, report.Markdown, report.CSV, report.JSON)
	metric := choiceFlag(cmd, "metric", report.Recovery, report.Total, report.Leaderless)
	limit := cmd.Flags().String("fail-if-slower", "", "exit 3 if the metric is worse by more than `PERCENT`, such as 20%")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		gated := cmd.Flags().Changed("fail-if-slower")
		number, isPercent := strings.CutSuffix(strings.TrimSpace(*limit), "%")
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if gated && (err != nil || !isPercent || !(percent >= 0) || math.IsInf(percent, 0)) {
			return usagef("--fail-if-slower: %q is not a percentage, such as 20%%", *limit)
		}
		runs, err := readRuns(paths)
		if err != nil {
			return err
		}
		comparison, err := report.CompareBy(report.Metric(metric.value), runs[0], runs[1])
		if err != nil {
			return err
		}
		if err := comparison.Write(a.stdout, report.Format(format.value)); err != nil || !gated {
			return err
		}
		slower, unjudged := comparison.Slower(percent / 100)
		switch {
		case len(slower) > 0:
			return exitError{exitThreshold, fmt.Errorf("slower by more than %s:\n  %s", *limit, strings.Join(slower, "\n  "))}
		case len(unjudged) > 0:
			return fmt.Errorf("cannot tell whether it is slower:\n  %s", strings.Join(unjudged, "\n  "))
		}
		return nil
	}
	return cmd
}
