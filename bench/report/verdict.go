package report

import (
	"fmt"
	"slices"

	"github.com/kctl/kctl/internal/stats"
)

// verdict says who won one group, or several groups whose rankings agree, and who did not recover.
func verdict(groups ...*group) string {
	return bareVerdict(groups...) + mixedDesignsWarning(groups)
}

// bareVerdict is verdict, for a report that gives the warning about designs once for all its groups.
func bareVerdict(groups ...*group) string {
	unranked := namesOf(filter(cellsOf(groups), (*cell).isUnranked))
	return rankedVerdict(groups) +
		textIf(len(unranked) > 0, " Not ranked, for the loss of a primary that no election replaces: "+andList(unranked)+".")
}

func rankedVerdict(groups []*group) string {
	var unrecovered []string
	for _, c := range filter(cellsOf(groups), (*cell).hasUnrecovered) {
		if c.isUnranked() {
			continue
		}
		name := c.target.name
		if c.hasFigures() {
			name += " in some trials"
		}
		unrecovered = appendNew(unrecovered, name)
	}

	switch {
	case len(unrecovered) == 0:
		return outcomeText(groups)
	case groups[0].byRecovery.outcome == noFigures:
		return andList(unrecovered) + " did not recover in the time given."
	}
	return outcomeText(groups) + " No recovery in the time given: " + andList(unrecovered) + "."
}

// outcomeText names the winner, or says why there is none.
func outcomeText(groups []*group) string {
	r := groups[0].byRecovery
	switch r.outcome {
	case noFigures:
		return "every trial failed."
	case unopposed:
		only := r.lowest()
		figures := "figures" + textIf(slices.ContainsFunc(cellsOf(groups), (*cell).isUnranked), " to rank")
		if len(groups) > 1 {
			return "only " + only.target.name + " has " + figures + "."
		}
		return only.target.name + " recovers in " + only.timeText(recoveryOf) + "; no other target has " + figures + "."
	case tooFewRounds:
		return fmt.Sprintf("no winner can be named: that takes %d rounds of each target.", stats.FewestToCompare)
	case tie:
		return tieText(groups)
	case lowestIncomplete:
		return "no winner can be named: " + r.lowest().target.name +
			" has the lowest median, but some of its trials failed or did not recover."
	}
	return winnerText(groups)
}

// tieText names the targets that share the lead. For one group, it also says how far behind the others begin.
func tieText(groups []*group) string {
	g := groups[0]
	text := "no winner: the rounds cannot tell " + andList(g.byRecovery.frontRunners()) + " apart."

	slower := g.byRecovery.firstSlower()
	if slower == nil || len(groups) > 1 {
		return text
	}
	if gap := g.gapText(slower); gap != "" {
		text += " Against " + g.byRecovery.lowest().target.name + ", " + slower.target.name + " takes " + gap + "."
	}
	return text
}

// winnerText names the target that won some groups, with its lead and with what qualifies that lead.
func winnerText(groups []*group) string {
	text := groups[0].byRecovery.lowest().target.name + " recovers fastest" + leadText(groups)

	if others := fasterWithDetection(groups); len(others) > 0 {
		text += ". With detection, the median is lower on " + andList(others)
		if len(groups) > 1 {
			text += " at one size or more"
		}
	}
	return text + "."
}

// lead pairs the runner-up of a group with its winner.
func (g *group) lead() pair { return g.byRecovery.againstLowest(g.byRecovery.runnerUp()) }

// leadText says how far behind the runner-up is. Of several groups, it speaks of the closest.
func leadText(groups []*group) string {
	closest := slices.MinFunc(groups, func(a, b *group) int { return byRatioOfRecovery(a.lead(), b.lead()) })
	runnerUp := closest.byRecovery.runnerUp()
	gap := closest.gapText(runnerUp)
	switch {
	case gap == "":
		return ""
	case len(groups) > 1:
		return fmt.Sprintf("; where it is closest, at %s, %s takes %s", closest.size, runnerUp.target.name, gap)
	}
	return fmt.Sprintf("; %s takes %s", runnerUp.target.name, gap)
}

// gapText says how much longer a cell takes than the group's lowest. It is empty if that took no time.
func (g *group) gapText(c *cell) string {
	p := g.byRecovery.againstLowest(c)
	if hasNoRatio(p.first, p.second) {
		return differenceText(p.difference(recoveryOf), duration) + " longer"
	}
	if !p.hasRatio(recoveryOf) {
		return ""
	}

	text := p.ratioText(recoveryOf) + " as long"
	if g.detectionMatters() {
		text += ", or " + p.ratioText(totalOf) + " with detection"
	}
	return text
}

// fasterWithDetection names the targets whose total is below that of the target that recovers fastest.
func fasterWithDetection(groups []*group) []string {
	var names []string
	for _, g := range groups {
		winnersTotal := g.byRecovery.lowest().median(totalOf)
		for _, c := range g.byRecovery.order[1:] {
			if c.median(totalOf) < winnersTotal {
				names = appendNew(names, c.target.name)
			}
		}
	}
	return names
}

// detectionMatters reports whether detection is over a fifth of some target's total.
// A ratio of recovery alone would then mislead.
func (g *group) detectionMatters() bool {
	for _, c := range g.cells {
		if 5*c.median(detectOf) > c.median(totalOf) {
			return true
		}
	}
	return false
}
