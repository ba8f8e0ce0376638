package report

import (
	"cmp"
	"fmt"
	"slices"
)

// Slower describes each cell whose metric is significantly higher, and by more than fraction
// (0.2 for 20%). Unjudged describes all that could hide such a cell: too few trials, failed trials,
// a cell that the new run lacks, a new run that did not finish, or runs with nothing in common.
// A gate has passed only if both are empty.
func (c Comparison) Slower(fraction float64) (slower, unjudged []string) {
	if !slices.ContainsFunc(c.changes, change.isInBothRuns) {
		reason := cmp.Or(c.networkWarning, "the runs have no scenario, size, target and settings in common")
		return nil, []string{reason}
	}

	if c.metric.name == Leaderless {
		unjudged = append(unjudged, c.whyNoLeaderlessFigures())
	}
	if c.newRunCutShort {
		unjudged = append(unjudged, "the new run did not finish")
	}
	for _, ch := range c.changes {
		slower = append(slower, ch.regression(fraction))
		unjudged = append(unjudged, ch.whyUnjudged())
	}
	return withoutEmpty(slower), withoutEmpty(unjudged)
}

// whyNoLeaderlessFigures is empty if some trial has a leaderless time. A gate on nothing but zeros could never fail.
func (c Comparison) whyNoLeaderlessFigures() string {
	var cells []*cell
	for _, ch := range c.changes {
		cells = append(cells, ch.before, ch.after)
	}

	switch {
	case highestIn(cells, c.metric.of) > 0:
		return ""
	case slices.ContainsFunc(cells, (*cell).leavesTrialsOut), highestIn(cells, leaderlessPartitionsOf) > 0:
		// Partitions may have been leaderless, though no figure says for how long.
		return "no trial that recovered has a time for which partitions were without a leader"
	}
	return "no trial left a partition without a leader; run a scenario that does, such as crash"
}

// regression describes a change that fails the gate, and is empty for any other.
func (ch change) regression(allowedFraction float64) string {
	if ch.stoppedRecovering() {
		return fmt.Sprintf("%s: it recovered in every old trial, and in no new one", ch.after)
	}
	if ch.status != statusSlower || ch.newMedian() <= ch.oldMedian()*(1+allowedFraction) {
		return ""
	}
	format := ch.metric.format
	return fmt.Sprintf("%s: %s went from %s to %s (%s, p=%s)",
		ch.after, ch.metric.noun, format(ch.oldMedian()), format(ch.newMedian()), ch.fractionText(), ch.pText())
}

// stoppedRecovering reports whether enough old trials all recovered, and the new ones all passed without recovering.
func (ch change) stoppedRecovering() bool {
	alwaysRecovered := ch.before.hasEnoughTrials() && !ch.before.leavesTrialsOut()
	neverRecovers := ch.after.hasUnrecovered() && len(ch.after.unrecovered) == len(ch.after.trials)
	return alwaysRecovered && neverRecovers
}

// whyUnjudged describes what could hide a regression in the cell, and is empty if nothing could.
func (ch change) whyUnjudged() string {
	before, after := ch.before, ch.after
	switch {
	case ch.status == statusOnlyOld:
		return fmt.Sprintf("%s: the new run lacks it", before)
	case after.failures() > 0:
		return fmt.Sprintf("%s: %s failed in the new run", after, plural(after.failures(), "trial"))
	case before.failures() > 0:
		return fmt.Sprintf("%s: %s failed in the old run", after, plural(before.failures(), "trial"))
	case ch.status == statusUnrecovered && before.hasFigures() && !ch.stoppedRecovering():
		return fmt.Sprintf("%s: %d old and %d new trials did not recover",
			after, len(before.unrecovered), len(after.unrecovered))
	case ch.status == statusTooFew:
		return fmt.Sprintf("%s: %d old and %d new trials are too few; run both with --trials %d or more",
			after, len(before.recovered), len(after.recovered), enoughTrials)
	}
	return ""
}
