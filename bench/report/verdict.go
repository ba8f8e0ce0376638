package report

import (
	"fmt"
	"slices"
)

// verdict says who won one group, or several groups whose rankings agree, and who did not recover.
func verdict(groups ...*group) string {
	var unrecovered []string
	for _, c := range filter(cellsOf(groups), (*cell).hasUnrecovered) {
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
		if len(groups) > 1 {
			return "only " + only.target.name + " has figures."
		}
		return only.target.name + " recovers in " + duration(only.recovery.median) + "; no other target has figures."
	case tooFewTrials:
		return fmt.Sprintf("no winner can be named: that takes %d verified trials of each target.", enoughTrials)
	case tie:
		return "no winner can be named among " + andList(r.frontRunners()) +
			": the lead of the lowest median is not significant."
	case lowestIncomplete:
		return "no winner can be named: " + r.lowest().target.name +
			" has the lowest median, but some of its trials failed or did not recover."
	}
	return winnerText(groups)
}

// winnerText names the target that won some groups, with its lead and with what qualifies that lead.
func winnerText(groups []*group) string {
	text := groups[0].byRecovery.lowest().target.name + " recovers fastest"
	if slices.ContainsFunc(groups, (*group).isLedByKafkasControllers) {
		text += leadAsTime(groups)
	} else {
		text += leadAsRatio(groups)
	}

	if others := fasterWithDetection(groups); len(others) > 0 {
		text += ". With detection, the median is lower on " + andList(others)
		if len(groups) > 1 {
			text += " at one size or more"
		}
	}
	text += "."

	if slices.ContainsFunc(groups, (*group).mixesDesignAndStore) {
		text += mixesDesignAndStoreText
	}
	return text
}

// lead pairs the runner-up of a group with its winner.
func (g *group) lead() pair {
	return pair{first: g.byRecovery.runnerUp(), second: g.byRecovery.lowest()}
}

func (g *group) isLedByKafkasControllers() bool {
	return areKafkasControllers(g.byRecovery.lowest(), g.byRecovery.runnerUp())
}

// leadAsRatio says how many times as long the runner-up takes. It is empty if the winner took no time.
func leadAsRatio(groups []*group) string {
	var ratios, ratiosOfTotals []float64
	for _, g := range groups {
		ratios = append(ratios, g.byRecovery.ratio(g.byRecovery.runnerUp()))
		ratiosOfTotals = append(ratiosOfTotals, g.lead().ratio(totalOf))
	}
	least, most := slices.Min(ratios), slices.Max(ratios)
	if least == 0 {
		return ""
	}

	winner := groups[0].byRecovery.lowest()
	runnerUp := groups[0].byRecovery.runnerUp()
	var text string
	if len(groups) > 1 {
		text = fmt.Sprintf("; the next takes %s to %s times as long", threeDigits(least), threeDigits(most))
	} else {
		text = fmt.Sprintf(", in %s; %s takes %s times as long",
			duration(winner.recovery.median), runnerUp.target.name, threeDigits(least))
	}

	if slices.ContainsFunc(groups, (*group).detectionMatters) {
		text += ", or " + factorRange(ratiosOfTotals) + " times with detection"
		if len(groups) == 1 && pValue(winner, runnerUp, totalOf) >= alpha {
			text += ", which is not significant"
		}
	}
	return text
}

// leadAsTime says how much longer the runner-up takes. It is for Kafka's two controllers, which get no ratio.
func leadAsTime(groups []*group) string {
	var leads []float64
	for _, g := range groups {
		leads = append(leads, g.lead().difference(recoveryOf))
	}
	if len(groups) > 1 {
		return "; the next takes " + duration(slices.Min(leads)) + " to " + duration(slices.Max(leads)) + " longer"
	}
	r := groups[0].byRecovery
	return fmt.Sprintf(", in %s; %s takes %s longer",
		duration(r.lowest().recovery.median), r.runnerUp().target.name, duration(leads[0]))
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

// detectionMatters reports whether detection is over a tenth of some target's total.
// A ratio of recovery alone would then mislead.
func (g *group) detectionMatters() bool {
	for _, c := range g.cells {
		if 10*c.median(detectOf) > c.median(totalOf) {
			return true
		}
	}
	return false
}
