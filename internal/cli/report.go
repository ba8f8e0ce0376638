package cli

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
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
		Args:              arguments(1, noLimit),
		ValidArgsFunction: completeFiles,
	}
	chosen := formatFlag(cmd, report.Formats()...)
	verbose := verboseFlag(cmd)
	output := cmd.Flags().StringP("output", "o", "", "write to `FILE` instead of standard output")

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		runs, err := readRuns(paths)
		if err != nil {
			return err
		}
		how := rendering{format: report.Format(chosen.value), verbose: *verbose}
		if *output == "" || *output == "-" {
			return how.write(a.stdout, runs...)
		}

		if isAmongResults(*output, paths) {
			return usagef("-o %s would overwrite the results that it is made from", *output)
		}
		if implied, ok := formatByExtension(*output); ok && !cmd.Flags().Changed("format") {
			how.format = implied
		}
		return writeReport(*output, how, runs...)
	}
	return cmd
}

// A rendering is how results are to be shown.
type rendering struct {
	format report.Format
	// verbose matters only to a table, since the other formats leave nothing out.
	verbose bool
}

func verboseFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("verbose", "v", false, "add every ratio, the phases, memory and the method to the table")
}

func (r rendering) write(w io.Writer, runs ...*bench.Results) error {
	if r.verbose && r.format == report.Table {
		return report.WriteVerbose(w, runs...)
	}
	return report.Write(w, r.format, runs...)
}

func formatByExtension(path string) (report.Format, bool) {
	formats := map[string]report.Format{
		".html": report.HTML,
		".svg":  report.SVG,
		".md":   report.Markdown,
		".csv":  report.CSV,
		".json": report.JSON,
	}
	format, ok := formats[strings.ToLower(filepath.Ext(path))]
	return format, ok
}

// isAmongResults says whether a file is one of the results files that paths name, themselves or by their directories.
func isAmongResults(file string, paths []string) bool {
	for _, path := range paths {
		if sameFile(file, path) || sameFile(file, filepath.Join(path, "results.json")) {
			return true
		}
	}
	return false
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func readRuns(paths []string) ([]*bench.Results, error) {
	var runs []*bench.Results
	for _, path := range paths {
		run, err := bench.Read(path)
		if err != nil {
			return nil, usagef("%w", err)
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func writeReport(path string, how rendering, runs ...*bench.Results) error {
	return writeRendered(path, func(w io.Writer) error { return how.write(w, runs...) })
}

// writeRendered leaves the file alone unless the whole text could be rendered.
func writeRendered(path string, render func(io.Writer) error) error {
	var text bytes.Buffer
	if err := render(&text); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}
