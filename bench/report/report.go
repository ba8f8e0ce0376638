// Package report renders the results of benchmark runs, and compares two of them.
//
// The unit of a report is the cell: the trials of one scenario, on one shape of cluster, on one
// target, under the same settings. A cell's figures are medians of its verified trials. Failed trials
// are counted and listed.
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
	Table     Format = "table"     // plain text that fits 100 columns
	Markdown  Format = "markdown"  // the same, with GitHub's tables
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
	if len(runs) == 0 || slices.Contains(runs, nil) {
		return errors.New("no results to report")
	}
	s := summarize(runs...)
	switch f {
	case Table:
		return writeText(w, s.document().terminal())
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

func writeText(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}

func writeJSON[T *bench.Results | *bench.Tuning | comparisonJSON](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}
