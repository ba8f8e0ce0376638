package report

import (
	"cmp"
	"fmt"
	"slices"
)

// Slower describes each cell whose metric is significantly higher, and by more than fraction
// (0.2 for 20%). Unjudged describes all that could hide such a cell: too few rounds, failed trials,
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
		unjudged = append(unjudged, ch.whyUnjudged(fraction))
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
	if ch.status != statusSlower || !ch.exceeds(allowedFraction) {
		return ""
	}
	format := ch.metric.format
	return fmt.Sprintf("%s: %s went from %s to %s (%s, p=%.3f)",
		ch.after, ch.metric.noun, format(ch.oldMedian()), format(ch.newMedian()), ch.fractionText(), ch.test.P)
}

func (ch change) exceeds(fraction float64) bool { return ch.newMedian() > ch.oldMedian()*(1+fraction) }

// stoppedRecovering reports whether the old trials all recovered, in several rounds,
// and the new ones all passed without recovering.
func (ch change) stoppedRecovering() bool {
	alwaysRecovered := ch.before.hasInterval() && !ch.before.leavesTrialsOut()
	neverRecovers := ch.after.hasUnrecovered() && len(ch.after.unrecovered) == len(ch.after.trials)
	return alwaysRecovered && neverRecovers
}

// whyUnjudged describes what could hide a regression in the cell, and is empty if nothing could.
func (ch change) whyUnjudged(allowedFraction float64) string {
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
	case ch.status == statusTooFew, ch.status == statusSame && ch.isTooWeakToClear(allowedFraction):
		return fmt.Sprintf("%s: %d old and %d new rounds are too few; use --trials %d --rounds %[4]d",
			after, before.rounds, after.rounds, roundsForGate)
	}
	return ""
}

// roundsForGate is how many rounds it takes to catch a tripling on a machine whose speed drifts.
const roundsForGate = 4

// isTooWeakToClear reports whether the median has passed the limit, with so few rounds on one side
// that hardly any change could be significant.
func (ch change) isTooWeakToClear(allowedFraction float64) bool {
	return ch.exceeds(allowedFraction) && (ch.before.restsOnFewRounds() || ch.after.restsOnFewRounds())
}
