package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/bench/report"
)

func (a *app) compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Show what changed between two runs, and whether it is significant",
		Long: `Compare two runs, and warn where their settings or machines differ. The metric is the recovery,
the total with detection, or the partition-seconds without a leader.

With --fail-if-slower the exit code is 3 if anything is significantly slower by more than that,
and 1 if too few rounds or failed trials could hide it. Run each side with --rounds 4 or more.`,
		Example: `  kctl compare results/before results/after
  kctl compare baseline.json results/after --metric total --fail-if-slower 20%`,
		Args:              arguments(2, 2),
		ValidArgsFunction: completeFiles,
	}
	format := formatFlag(cmd, report.Table, report.Markdown, report.CSV, report.JSON)
	metric := choiceFlag(cmd, "metric", report.Recovery, report.Total, report.Leaderless)
	limit := cmd.Flags().String("fail-if-slower", "", "exit 3 if the metric is worse by more than `PERCENT`, such as 20%")

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		hasLimit := cmd.Flags().Changed("fail-if-slower")
		allowed, isPercentage := parsePercentage(*limit)
		if hasLimit && !isPercentage {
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
		if err := comparison.Write(a.stdout, report.Format(format.value)); err != nil {
			return err
		}
		if !hasLimit {
			return nil
		}
		slower, unjudged := comparison.Slower(allowed)
		return judgeSlowdown(*limit, slower, unjudged)
	}
	return cmd
}

// parsePercentage reads "20%" as 0.2. It refuses a bare 0.2, which could mean either 20% or 0.2%.
func parsePercentage(text string) (fraction float64, ok bool) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !hasSign {
		return 0, false
	}
	if percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0) {
		return 0, false
	}
	return percent / 100, true
}

// judgeSlowdown takes the rows that are slower by more than the limit, and those whose trials cannot tell.
func judgeSlowdown(limit string, slower, unjudged []string) error {
	if len(slower) > 0 {
		err := fmt.Errorf("slower by more than %s:\n  %s", limit, strings.Join(slower, "\n  "))
		return exitError{code: exitThreshold, err: err}
	}
	if len(unjudged) > 0 {
		return fmt.Errorf("cannot tell whether it is slower:\n  %s", strings.Join(unjudged, "\n  "))
	}
	return nil
}
