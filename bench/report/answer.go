package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/stats"
)

// An answer is what a whole report has found. The evidence may be empty.
type answer struct{ headline, evidence string }

func (a answer) String() string { return strings.TrimSpace(a.headline + " " + a.evidence) }

func (s *summary) answer() answer {
	groups := s.groups()
	found := cmp.Or(s.migrationAnswer(), s.designAnswer(), s.winnersAnswer())

	// The verdict of a single group says who did not recover.
	if len(groups) == 1 {
		return found
	}
	var scenarios []string
	for _, g := range filter(groups, (*group).hasUnrecovered) {
		scenarios = appendNew(scenarios, g.scenario.name)
	}
	if len(scenarios) > 0 {
		found.headline += " Not every target recovered from " + andList(scenarios) + "."
	}
	return found
}

// overallFinding is what follows from several tables together, if that is more than each says below itself.
func (s *summary) overallFinding() string {
	return cmp.Or(s.migrationAnswer(), s.designAnswer()).String()
}

// certainty says how much evidence there is, and whether that is enough.
func (s *summary) certainty() string {
	cells := filter(s.cells(), (*cell).hasFigures)
	if len(cells) == 0 {
		return "No trial has figures."
	}

	text := "Medians of " + describeEvidence(cells) + "."
	few := filter(cells, (*cell).restsOnFewRounds)
	switch {
	case len(few) == len(cells):
		text += fmt.Sprintf(" That is too little to compare targets, which takes %d rounds.", stats.FewestToCompare)
	case len(few) > 0:
		text += fmt.Sprintf(" Some figures of %s have fewer than the %d rounds that a comparison takes.",
			andList(namesOf(few)), stats.FewestToCompare)
	}
	return text
}

// describeEvidence says what the medians of some cells rest on, as in "6 trials in 3 rounds on fresh clusters".
func describeEvidence(cells []*cell) string {
	var trials, rounds []int
	for _, c := range filter(cells, (*cell).hasFigures) {
		trials = append(trials, len(c.counted))
		rounds = append(rounds, c.rounds)
	}
	if len(trials) == 0 {
		return "no figures"
	}

	if slices.Max(rounds) == 1 {
		return countsText(trials, "trial") + " on one cluster"
	}
	return countsText(trials, "trial") + " in " + countsText(rounds, "round") + " on fresh clusters"
}

// countsText is "3 trials" if all the counts are 3, and otherwise such as "2 to 3 trials".
func countsText(counts []int, noun string) string {
	least := slices.Min(counts)
	most := slices.Max(counts)
	if least == most {
		return plural(most, noun)
	}
	return count(least) + " to " + plural(most, noun)
}
