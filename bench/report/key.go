package report

import (
	"fmt"
	"slices"
)

// The paragraphs of the key.
const (
	keyToColumns = "Times are medians of n trials. Recovery is load + decide + commit + propagate. " +
		"It leaves out detection, which for a death is mostly the failure timeout. " +
		"The ratio is to the lowest recovery, and that of totals to the lowest total."
	keyToFailed      = "Where n is a fraction, the other trials failed and are in no figure."
	keyToUnrecovered = "Where n is a fraction, the other trials did not recover, or are listed as failed, " +
		"and are in no figure."
	keyToFlagged = "Marked " + markFlagged + ": a trial shows signs of an unplanned election or expiry, " +
		"of a slow emulation, of late clients or of a snapshot, and still counts."
	keyToClients = "Clients' times are known to within the interval of their requests, at most %s. " +
		"A write outage of about that is none."
	keyToClockError = "Detect, propagate, recovery and the total may be off by the clock error. " +
		"A phase marked < came out shorter than that."
	keyToLowerBound = "Marked " + markAtLeast + ": a lower bound, " +
		"since a write that was still waiting counts with its wait so far."
	keyToMigration = "No ratio is given between Kafka's two controllers, since it would not hold for whole clusters."
	keyToTied      = "Marked " + markTied + ": the difference is not significant."
	keyToTooFew    = "Under %d trials the range stands in for the interval, " +
		"and a comparison (marked " + markTooFew + ") proves nothing."
	keyToMergedPhases = "Marked " + markLaterPhase + ": on %s, %s cannot be told apart, and the last holds their sum."
)

// key explains the columns in its first paragraph, and then each mark that the report uses.
func (s *summary) key() []string {
	cells := s.cells()
	key := []string{keyToColumns}

	switch {
	case slices.ContainsFunc(cells, (*cell).hasUnrecovered):
		key = append(key, keyToUnrecovered)
	case slices.ContainsFunc(cells, (*cell).leavesTrialsOut):
		key = append(key, keyToFailed)
	}
	if slices.ContainsFunc(cells, (*cell).hasFlaggedTrials) {
		key = append(key, keyToFlagged)
	}
	if interval := highestIn(cells, clientIntervalOf); interval > 0 {
		key = append(key, fmt.Sprintf(keyToClients, duration(interval)))
	}
	if highestIn(cells, clockErrorOf) > 0 {
		key = append(key, keyToClockError)
	}
	if slices.ContainsFunc(cells, (*cell).hasWaitingWrites) {
		key = append(key, keyToLowerBound)
	}
	if len(s.migrations()) > 0 {
		key = append(key, keyToMigration)
	}
	if s.marksATie() {
		key = append(key, keyToTied)
	}
	if slices.ContainsFunc(cells, (*cell).restsOnFewTrials) {
		key = append(key, fmt.Sprintf(keyToTooFew, enoughTrials))
	}
	for _, c := range filter(cells, (*cell).hasMergedPhases) {
		key = appendNew(key, fmt.Sprintf(keyToMergedPhases, c.target.name, andList(c.mergedPhases)))
	}
	return key
}

// marksATie reports whether any difference in the report is marked as not significant.
func (s *summary) marksATie() bool {
	for _, g := range s.groups() {
		if len(g.byRecovery.tied) > 0 || len(g.byTotal.tied) > 0 || g.attributionMarksATie() {
			return true
		}
	}
	return slices.ContainsFunc(s.migrations(), migration.marksATie)
}

func highestIn(cells []*cell, of quantity) float64 {
	highest := 0.0
	for _, c := range cells {
		highest = max(highest, c.highest(of))
	}
	return highest
}
