package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/bench/report"
)

func (a *app) migrationCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migration",
		Short: "Measure what a move from ZooKeeper to KRaft gains",
		Long: `Run real Kafka on ZooKeeper and on KRaft through a broker's shutdown, its crash, the
controller's death and a rolling restart, with producers, and write a memo of one page.

Whole clusters run at the largest scale of the topology that the machines and the budget hold.
Kafka's controllers also run at its full size, with stand-in brokers.
It needs Java 17, and fetches Kafka and ZooKeeper with Maven if they are missing.`,
		Example: `  kctl migration
  kctl migration --topology my-cluster.txt --racks racks.txt --properties server.properties
  kctl migration --topology kafka://localhost:9092 --budget 1h --dry-run
  kctl migration --resume kctl-results/2026-01-31-120000`,
		Args: arguments(0, 0),
	}
	cmd.Flags().SortFlags = false
	fileFlag(cmd, configFileUsage)
	shapeFlags(cmd)
	generatedTopicFlags(cmd, "N", "partitions, in place of a topology")
	kafkaFlags(cmd)
	bind(cmd, "failure-timeout", "bench.failure_timeouts", "DURATION",
		"one typical time to notice a death, for both sides (default: stock, which is each side's own)")
	bind(cmd, "whole-partitions", "kafka.whole_partitions", "N",
		"the size of the whole clusters (default: the largest that fits)")
	networkFlags(cmd, oneRoundTrip)
	repetitionFlags(cmd)
	run := runFlags(cmd, fmt.Sprintf("fit the run into this time (default %.0fm)", bench.MigrationBudget.Minutes()))
	format := formatFlag(cmd, report.Table, report.Markdown, report.JSON)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := a.benchOptions(cmd)
		options.Migration = true
		return a.planOrRun(cmd, options, run, rendering{format: report.Format(format.value)})
	}
	return cmd
}

// publishMemo writes the files first, so that a closed pipe cannot lose them.
func (a *app) publishMemo(results *bench.Results, dir string, how rendering) error {
	markdown := filepath.Join(dir, "memo.md")
	page := filepath.Join(dir, "memo.html")
	filesErr := errors.Join(
		writeMemo(markdown, report.Markdown, results),
		writeMemo(page, report.HTML, results),
		writeReport(filepath.Join(dir, "report.html"), rendering{format: report.HTML}, results),
	)

	var printErr error
	if how.format == report.Table || how.format == report.Markdown {
		printErr = report.WriteMemo(a.stdout, how.format, results)
	} else {
		printErr = how.write(a.stdout, results)
	}

	fmt.Fprintf(a.stderr, "\nResults: %s\n", shortPath(filepath.Join(dir, "results.json")))
	if filesErr == nil {
		fmt.Fprintf(a.stderr, "Memo:    %s\n         %s\n", shortPath(markdown), shortPath(page))
	}
	return errors.Join(filesErr, printErr)
}

func writeMemo(path string, format report.Format, results *bench.Results) error {
	return writeRendered(path, func(w io.Writer) error { return report.WriteMemo(w, format, results) })
}
