package report

import (
	"fmt"
	"slices"
)

const keyToColumns = "Times are medians of n trials. Recovery is load + decide + commit + propagate. " +
	"The total adds detection, which for a death is mostly the failure timeout. " +
	"A ratio is to the lowest median, and takes two rounds; if its 95% interval holds 1, it may be chance."

// The notes that stand below a table, each only if it applies there.
const (
	keyToLeftOut = "Where n is a fraction, the other trials failed, did not recover or were disturbed, " +
		"and are in no median."
	keyToFlagged = "Marked " + markFlagged + ": a trial that counts was flagged."
	keyToClients = "Clients' times are known to within the interval of their requests, at most %s. " +
		"A write outage of about that is none."
	keyToClockError = "Detect, propagate, recovery and the total may be off by the clock error. " +
		"A phase marked < came out shorter than that."
	keyToLowerBound = "Marked " + markAtLeast + ": a lower bound, " +
		"since a write that was still waiting counts with its wait so far."
	keyToMergedPhases = "Marked " + markLaterPhase + ": on %s, %s cannot be told apart, and the last holds their sum."
)

// keyToTimes explains the marks in the timeRows of some cells.
func keyToTimes(cells []*cell) []string {
	var key []string
	for _, c := range cells {
		key = appendNew(key,
			textIf(len(c.counted) < len(c.trials), keyToLeftOut),
			textIf(slices.ContainsFunc(c.counted, isFlagged), keyToFlagged))
	}
	return withoutEmpty(key)
}

// keyToPhases explains the marks in the phaseRows of some cells.
func keyToPhases(cells []*cell) []string {
	var key []string
	if highestIn(cells, clockErrorOf) > 0 {
		key = append(key, keyToClockError)
	}
	for _, c := range filter(cells, (*cell).hasMergedPhases) {
		key = appendNew(key, fmt.Sprintf(keyToMergedPhases, c.target.name, andList(c.mergedPhases)))
	}
	return key
}

// keyToHarm explains the harmLines of some cells.
func keyToHarm(cells []*cell) []string {
	var key []string
	if interval := highestIn(cells, clientIntervalOf); interval > 0 {
		key = append(key, fmt.Sprintf(keyToClients, duration(interval)))
	}
	if slices.ContainsFunc(cells, (*cell).hasWaitingWrites) {
		key = append(key, keyToLowerBound)
	}
	if slices.ContainsFunc(cells, func(c *cell) bool { return c.target.key == kafkaZKWhole && c.hadClients() }) {
		key = append(key, "On kafka:zk-full a client's write of a topic's config needs no controller.")
	}
	return key
}

func highestIn(cells []*cell, of quantity) float64 {
	highest := 0.0
	for _, c := range cells {
		highest = max(highest, c.highest(of))
	}
	return highest
}
