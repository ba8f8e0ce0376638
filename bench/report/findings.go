package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// winnersAnswer says who recovers fastest, over all groups.
func (s *summary) winnersAnswer() answer {
	groups := s.groups()
	switch len(groups) {
	case 0:
		return answer{headline: "No trial has finished."}
	case 1:
		only := groups[0]
		first, rest, hasMore := strings.Cut(verdict(only), ". ")
		headline := fmt.Sprintf("In %s at %s, %s%s", only.scenario, only.size, first, textIf(hasMore, "."))
		return answer{headline: headline, evidence: rest}
	}

	evidence := s.winsWithDetection() + mixedDesignsWarning(groups)
	return answer{headline: s.countWins(), evidence: strings.TrimSpace(evidence)}
}

// winsWithDetection is empty unless some target has won by recovery, and cannot be said to have won by its total.
func (s *summary) winsWithDetection() string {
	decided := filter(s.groups(), func(g *group) bool { return g.byRecovery.outcome == won })
	holding := filter(decided, func(g *group) bool { return g.byTotal.wonBy(g.byRecovery.lowest()) })
	if len(holding) == len(decided) {
		return ""
	}
	return fmt.Sprintf("That leaves out detection. Over the whole outage, the winner stays clearly ahead in %d of %d.",
		len(holding), len(decided))
}

// countWins says how many comparisons each target won. A comparison is a group in which two targets have figures.
func (s *summary) countWins() string {
	wins := map[*target]int{}
	var comparisons, undecided int
	for _, g := range s.groups() {
		switch g.byRecovery.outcome {
		case won:
			comparisons++
			wins[g.byRecovery.lowest().target]++
		case tooFewRounds, tie, lowestIncomplete:
			comparisons++
			undecided++
		}
	}
	switch {
	case comparisons == 0:
		return "No two targets have figures for the same test, so there is nothing to compare."
	case undecided == comparisons:
		return "No winner can be named in any comparison."
	}

	winners := filter(s.targets, func(t *target) bool { return wins[t] > 0 })
	slices.SortStableFunc(winners, func(a, b *target) int { return cmp.Compare(wins[b], wins[a]) })
	best := winners[0]
	if wins[best] == comparisons {
		return best.name + " recovers fastest in every comparison."
	}

	clauses := []string{fmt.Sprintf("%s recovers fastest in %d of %d comparisons", best.name, wins[best], comparisons)}
	for _, t := range winners[1:] {
		clauses = append(clauses, fmt.Sprintf("%s in %d", t.name, wins[t]))
	}
	text := andList(clauses) + "."
	if undecided > 0 {
		text += fmt.Sprintf(" In %d, no winner can be named.", undecided)
	}
	return text
}

// verdictsBySize says who wins at which size, with one sentence for neighbouring sizes that agree.
func (sc *scenario) verdictsBySize() []fact {
	var verdicts []fact
	for _, sweep := range sc.sizeSweeps() {
		for _, groups := range splitByVerdict(sweep.groups) {
			where := "At " + groups[0].size
			if len(groups) > 1 {
				smallest := groups[0].shape.Partitions
				largest := groups[len(groups)-1].shape.Partitions
				where = fmt.Sprintf("At %d sizes from %s to %s partitions", len(groups), count(smallest), count(largest))
				if len(sweep.groups) < len(sc.groups) {
					where += " (" + sweep.layout + ")"
				}
			}
			verdicts = append(verdicts, fact{Label: where, Value: verdict(groups...)})
		}
	}
	return verdicts
}

// splitByVerdict cuts a list of groups into stretches that one verdict fits.
func splitByVerdict(groups []*group) [][]*group {
	var stretches [][]*group
	for len(groups) > 0 {
		n := 1
		for n < len(groups) && sameVerdict(groups[0], groups[n]) {
			n++
		}
		stretches = append(stretches, groups[:n])
		groups = groups[n:]
	}
	return stretches
}

func sameVerdict(a, b *group) bool {
	if a.hasUnrecovered() || b.hasUnrecovered() || a.byRecovery.outcome != b.byRecovery.outcome {
		return false
	}
	namesNoTarget := a.byRecovery.outcome == tooFewRounds
	return namesNoTarget || slices.Equal(a.byRecovery.frontRunners(), b.byRecovery.frontRunners())
}

// longestPhase returns the longest phase of the cell's recovery, and its share of them all.
// The share is 0 if the recovery took no time.
func (c *cell) longestPhase() (longest phase, share float64) {
	var longestMS float64
	for _, p := range recoveryPhases() {
		if ms := c.median(p.of); ms > longestMS {
			longest = p
			longestMS = ms
		}
	}
	if longestMS == 0 {
		return phase{}, 0
	}
	return longest, longestMS / c.sumOfPhases()
}

// sumOfPhases adds up the medians of the phases, which need not give the median recovery.
func (c *cell) sumOfPhases() float64 {
	sum := 0.0
	for _, p := range recoveryPhases() {
		sum += c.median(p.of)
	}
	return sum
}

// longestPhasesFinding says where each target spends most of its recovery, at the largest size that it reached.
func (sc *scenario) longestPhasesFinding(targets []*target) string {
	largest := map[*target]*cell{}
	for _, c := range filter(cellsOf(sc.groups), (*cell).hasFigures) {
		largest[c.target] = c
	}

	targetsByPhase := map[string][]string{}
	for _, t := range targets {
		c := largest[t]
		if c == nil {
			continue
		}
		p, share := c.longestPhase()
		if share > 0 && !c.isMerged(p) {
			targetsByPhase[p.name] = append(targetsByPhase[p.name], fmt.Sprintf("%s (%.0f%%)", t.name, 100*share))
		}
	}

	var clauses []string
	for _, p := range recoveryPhases() {
		if names := targetsByPhase[p.name]; len(names) > 0 {
			clauses = append(clauses, p.name+" on "+andList(names))
		}
	}
	switch {
	case len(clauses) == 0:
		return ""
	case len(sc.groups) > 1:
		return "At each target's largest size, the longest phase is " + strings.Join(clauses, "; ") + "."
	}
	return "The longest phase is " + strings.Join(clauses, "; ") + "."
}
