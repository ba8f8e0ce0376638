package report

import (
	"slices"
	"strconv"
)

// The marks that figures carry. The key below the tables explains them.
const (
	markFlagged    = "*"
	markTied       = "~"
	markTooFew     = "?"
	markLaterPhase = "->"
	markNone       = "-"
	markAtLeast    = ">"
)

// largestRatio is the ratio from which on a figure would not fit its column.
const largestRatio = 1e7

// columns returns the headings above the rows of some groups.
func columns(groups ...*group) []string {
	spread := "range"
	if slices.ContainsFunc(cellsOf(groups), (*cell).hasEnoughTrials) {
		spread = "95% interval"
	}
	return []string{
		"target", "n", "recovery", spread,
		"load", "decide", "commit", "propagate",
		"detect", "total", "ratio", "of totals",
	}
}

// row returns the cell's text under each of the columns.
func (c *cell) row() []string {
	row := []string{c.target.name, c.trialCount()}
	if !c.hasFigures() {
		row = append(row, c.whyNoFigures())
		for len(row) < len(columns()) {
			row = append(row, markNone)
		}
		return row
	}

	row = append(row, duration(c.recovery.median), c.spreadText(c.recovery, durationRange))
	for _, p := range recoveryPhases() {
		if c.countsUnderLaterPhase(p) {
			row = append(row, markLaterPhase)
		} else {
			row = append(row, c.phaseText(p))
		}
	}
	row = append(row, c.phaseText(detectPhase()), duration(c.median(totalOf)))
	return append(row, c.ratioText(c.group.byRecovery), c.ratioText(c.group.byTotal))
}

// trialCount is "6" if the figures rest on all six trials, and "5/6" if one of them is left out.
func (c *cell) trialCount() string {
	text := strconv.Itoa(len(c.recovered))
	if c.leavesTrialsOut() {
		text += "/" + strconv.Itoa(len(c.trials))
	}
	if c.hasFlaggedTrials() {
		text += markFlagged
	}
	return text
}

// whyNoFigures is the word that stands in place of a recovery time.
func (c *cell) whyNoFigures() string {
	if c.hasUnrecovered() {
		return "none"
	}
	return "failed"
}

// spreadText words an estimate's interval or range. A single trial has neither.
func (c *cell) spreadText(e estimate, format func(low, high float64) string) string {
	if len(c.recovered) < 2 {
		return markNone
	}
	return format(e.low, e.high)
}

// phaseText gives a phase's median, or only a bound if that median is within the error between the hosts' clocks.
// The error affects only the first and the last phase, which begin on one host and end on another.
func (c *cell) phaseText(p phase) string {
	median := c.median(p.of)
	clockError := c.highest(clockErrorOf)
	crossesHosts := p.name == "detect" || p.name == "propagate"
	if crossesHosts && median < clockError {
		return "<" + duration(clockError)
	}
	return duration(median)
}

// ratioText compares the cell with the lowest of its group, and marks a ratio that proves nothing.
func (c *cell) ratioText(r ranking) string {
	if r.wonBy(c) {
		return "fastest"
	}

	lowest := r.lowest()
	ratio := r.ratio(c)
	if r.outcome == unopposed || areKafkasControllers(c, lowest) || ratio == 0 || ratio >= largestRatio {
		return markNone
	}

	text := threeDigits(ratio) + "x"
	switch {
	case !c.hasEnoughTrials(), !lowest.hasEnoughTrials(), c == lowest && r.outcome == tooFewTrials:
		return text + markTooFew
	case slices.Contains(r.tied, c), c == lowest && r.outcome == tie:
		return markTied + text
	}
	return text
}
