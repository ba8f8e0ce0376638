// Package report renders the results of benchmark runs, and compares two of them.
//
// The unit of a report is the cell: the trials of one scenario, on one shape of cluster, on one
// target, under the same settings. A cell is one row of a table. Its figures are medians of the trials
// that were verified and recovered. The other trials are counted and listed.
//
// A trial, such as one shutdown of a broker, reaches its row in four steps:
//
//  1. summary.go files it under its scenario, its group (the shape of the cluster) and its cell (the target).
//  2. cell.go sets it aside if it failed or did not recover, and takes medians of the trials that are left.
//  3. ranking.go orders the cells of each group, and decides whether the rounds name a winner.
//  4. brief.go makes the first screen's table of each group, and full.go the tables that have every figure.
//
// Each format then has a file of its own, such as terminal.go or html.go.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kctl/kctl/bench"
)

// A Format is a way of rendering results. Its value is its name on the command line.
type Format string

// The formats.
const (
	Table     Format = "table"     // the answer, as plain text that fits 100 columns
	Markdown  Format = "markdown"  // all the figures, in GitHub's tables
	CSV       Format = "csv"       // a row for each trial
	JSON      Format = "json"      // a results file
	Benchstat Format = "benchstat" // Go's benchmark format
	SVG       Format = "svg"       // one standalone image
	HTML      Format = "html"      // one page that needs no network
)

// Formats returns every format that [Write] takes.
func Formats() []Format { return []Format{Table, Markdown, CSV, JSON, Benchstat, SVG, HTML} }

// Write renders runs as one report. It pools the trials of runs whose settings and machines are alike,
// and keeps the others apart, labelled with what differs.
func Write(w io.Writer, f Format, runs ...*bench.Results) error {
	if err := checkRuns(runs); err != nil {
		return err
	}

	s := summarize(runs...)
	switch f {
	case Table:
		return writeText(w, s.briefDocument().terminal())
	case Markdown:
		return writeText(w, s.markdown())
	case CSV:
		return writeCSV(w, s)
	case JSON:
		if len(runs) == 1 {
			return writeJSON(w, runs[0])
		}
		return writeJSON(w, s.merged())
	case Benchstat:
		return writeText(w, s.benchstat())
	case SVG:
		return writeSVG(w, s)
	case HTML:
		return writeHTML(w, s)
	}
	return fmt.Errorf("unknown format %q; use one of %s", f, Formats())
}

// WriteVerbose is [Write] as a [Table] that also has every ratio, the phases, memory and the method.
func WriteVerbose(w io.Writer, runs ...*bench.Results) error {
	if err := checkRuns(runs); err != nil {
		return err
	}
	s := summarize(runs...)
	d := s.fullDocument()
	d.notes = slices.Insert(d.notes, 0, s.certainty())
	return writeText(w, d.terminal())
}

// WriteProvisional renders the medians of a run that is still under way, as one small table that claims nothing.
func WriteProvisional(w io.Writer, run *bench.Results) error {
	if err := checkRuns([]*bench.Results{run}); err != nil {
		return err
	}
	return writeText(w, summarize(run).provisionalDocument().terminal())
}

func checkRuns(runs []*bench.Results) error {
	if len(runs) == 0 || slices.Contains(runs, nil) {
		return errors.New("no results to report")
	}
	return nil
}

func writeText(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}

func writeJSON[T *bench.Results | *bench.Plan | *bench.Tuning | comparisonJSON](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}
