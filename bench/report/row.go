package report

import (
	"slices"
	"strconv"
)

// The marks that figures carry. Each is explained below the table that has it: see key.go.
const (
	markFlagged    = "*"
	markLaterPhase = "->"
	markNone       = "-"
	markAtLeast    = ">"
)

// timeColumns returns the headings above the medians of some groups, and their ratios.
func timeColumns(groups ...*group) []string {
	spread := spreadHeading(cellsOf(groups))
	return []string{"target", "n", "recovery", spread, "ratio", "total", spread, "ratio"}
}

// spreadHeading says what stands beside the medians of some cells.
func spreadHeading(cells []*cell) string {
	if slices.ContainsFunc(cells, (*cell).hasInterval) {
		return "95% interval"
	}
	return "range"
}

// timeRow returns the cell's text under each of the timeColumns.
func (c *cell) timeRow() []string {
	row := []string{c.target.name, c.trialCount()}
	if !c.hasFigures() {
		return filledUp(append(row, c.whyNoFigures()), len(timeColumns()))
	}
	for _, r := range []ranking{c.group.byRecovery, c.group.byTotal} {
		row = append(row, duration(c.median(r.of)), c.spreadText(r.of), c.ratioText(r))
	}
	return row
}

func phaseColumns() []string {
	columns := []string{"phases of", detectPhase().name}
	for _, p := range recoveryPhases() {
		columns = append(columns, p.name)
	}
	return columns
}

// phaseRow returns the cell's text under each of the phaseColumns.
func (c *cell) phaseRow() []string {
	row := []string{c.target.name}
	if !c.hasFigures() {
		return filledUp(row, len(phaseColumns()))
	}

	row = append(row, c.phaseText(detectPhase()))
	for _, p := range recoveryPhases() {
		if c.countsUnderLaterPhase(p) {
			row = append(row, markLaterPhase)
		} else {
			row = append(row, c.phaseText(p))
		}
	}
	return row
}

func filledUp(row []string, columns int) []string {
	for len(row) < columns {
		row = append(row, markNone)
	}
	return row
}

// trialCount is "6" if the medians rest on all six trials, and "5/6" if one of them is left out.
func (c *cell) trialCount() string {
	text := strconv.Itoa(len(c.counted))
	if len(c.counted) < len(c.trials) {
		text += "/" + strconv.Itoa(len(c.trials))
	}
	if slices.ContainsFunc(c.counted, isFlagged) {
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

// spreadText words a median's interval. If no cell of the group has one, it words the range of the trials.
func (c *cell) spreadText(of quantity) string {
	othersHaveIntervals := slices.ContainsFunc(c.group.cells, (*cell).hasInterval)
	switch {
	case c.hasInterval() && c.highest(of) == 0:
		return "0"
	case c.hasInterval():
		return intervalText(c.estimate(of), durationRange)
	case othersHaveIntervals:
		return "one round"
	case len(c.counted) == 1:
		return "one trial"
	}
	e := c.estimate(of)
	return durationRange(e.Low, e.High)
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

// ratioText compares the cell with the lowest of its group.
func (c *cell) ratioText(r ranking) string {
	switch {
	case c.isUnranked():
		return "unranked"
	case r.wonBy(c):
		return "fastest"
	case r.outcome == unopposed, hasNoRatio(c, r.lowest()):
		return markNone
	case c == r.lowest():
		return "lowest"
	}
	return r.againstLowest(c).ratioText(r.of)
}
