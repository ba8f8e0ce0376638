package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/kctl/kctl/bench"
)

// An incident is a failure or a flag, with the trials of one cell that had it.
type incident struct {
	Kind  string // "Failed", "Flagged" or "Run again"
	Where string
	Cause string
}

// incidents lists every failed trial of some cells, then every flagged one, and then each that was run again.
func incidents(cells []*cell) []incident {
	var failed, flagged, repeated []incident
	for _, c := range cells {
		failed = append(failed, c.incidents("Failed", failureOf)...)
		flagged = append(flagged, c.incidents("Flagged", flagsOf)...)
		repeated = append(repeated, c.incidents("Run again", firstAttemptOf)...)
	}
	return slices.Concat(failed, flagged, repeated)
}

// String shortens an incident for the formats that have no room for a stack trace.
func (in incident) String() string {
	return in.Kind + ": " + in.Where + ": " + runewidth.Truncate(in.Cause, 4*terminalWidth, "...")
}

func incidentLines(cells []*cell) []string {
	var lines []string
	for _, in := range incidents(cells) {
		lines = append(lines, in.String())
	}
	return lines
}

func failureOf(t bench.Trial) string {
	if passed(t) {
		return ""
	}
	return cmp.Or(clean(t.Error), "not verified")
}

func flagsOf(t bench.Trial) string { return clean(strings.Join(t.Flags, "; ")) }

// firstAttemptOf describes the disturbed trial that t has replaced, and is empty if there was none.
func firstAttemptOf(t bench.Trial) string {
	if t.Replaces == nil {
		return ""
	}
	return fmt.Sprintf("the first attempt took %s in all, with: %s", duration(t.Replaces.TotalMS), flagsOf(*t.Replaces))
}

// incidents returns one incident for each distinct cause that the cell's trials have.
func (c *cell) incidents(kind string, causeOf func(bench.Trial) string) []incident {
	var causes []string
	trialNumbers := map[string][]string{}
	for i, t := range c.trials {
		if cause := causeOf(t); cause != "" {
			causes = appendNew(causes, cause)
			trialNumbers[cause] = append(trialNumbers[cause], strconv.Itoa(i+1))
		}
	}

	var all []incident
	for _, cause := range causes {
		noun := "trial"
		if len(trialNumbers[cause]) > 1 {
			noun = "trials"
		}
		where := fmt.Sprintf("%s, %s %s", c, noun, andList(trialNumbers[cause]))
		all = append(all, incident{Kind: kind, Where: where, Cause: cause})
	}
	return all
}
