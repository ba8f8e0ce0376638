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
	Kind  string // "Failed" or "Flagged"
	Where string
	Cause string
}

// incidents lists every failed trial of some cells, and then every flagged one.
func incidents(cells []*cell) []incident {
	var failed, flagged []incident
	for _, c := range cells {
		failed = append(failed, c.incidents("Failed", failureOf)...)
		flagged = append(flagged, c.incidents("Flagged", flagsOf)...)
	}
	return slices.Concat(failed, flagged)
}

// incidentLines shortens the incidents for the formats that have no room for a stack trace.
func incidentLines(cells []*cell) []string {
	var lines []string
	for _, in := range incidents(cells) {
		cause := runewidth.Truncate(in.Cause, 4*terminalWidth, "...")
		lines = append(lines, in.Kind+": "+in.Where+": "+cause)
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
