package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A Metric is the figure that a comparison is of. Its value is its name on the command line.
type Metric string

// The metrics.
const (
	Recovery   Metric = "recovery"   // the time after detection
	Total      Metric = "total"      // the whole outage
	Leaderless Metric = "leaderless" // partition-seconds without a live leader
)

// A metricSpec says how a metric is taken from a trial, and how it is worded.
type metricSpec struct {
	name        Metric
	noun        string
	of          quantity
	format      func(float64) string
	formatRange rangeFormat
}

func recoveryMetric() metricSpec {
	return metricSpec{name: Recovery, noun: "recovery", of: recoveryOf, format: duration, formatRange: durationRange}
}

func totalMetric() metricSpec {
	return metricSpec{name: Total, noun: "total", of: totalOf, format: duration, formatRange: durationRange}
}

func leaderlessMetric() metricSpec {
	return metricSpec{
		name:        Leaderless,
		noun:        "partition-seconds without a leader",
		of:          partitionSecondsOrBoundOf,
		format:      threeDigits,
		formatRange: threeDigitsRange,
	}
}

// A Comparison is the change in a metric, cell by cell, from one run to another.
type Comparison struct {
	metric   metricSpec
	changes  []change
	warnings []string
	notes    []string
	// newRunCutShort says that the new run did not finish.
	newRunCutShort bool
	// networkWarning is empty unless the runs have no network in common.
	networkWarning string
}

// Compare matches the cells of two runs, by recovery. Each cluster counts once, and all cells are judged together:
// where nothing has changed, some cell is significantly slower in about one comparison in 20.
func Compare(before, after *bench.Results) Comparison {
	return compare(recoveryMetric(), summarize(before), summarize(after))
}

// CompareBy is [Compare] by any metric.
func CompareBy(metric Metric, before, after *bench.Results) (Comparison, error) {
	for _, spec := range []metricSpec{recoveryMetric(), totalMetric(), leaderlessMetric()} {
		if spec.name == metric {
			return compare(spec, summarize(before), summarize(after)), nil
		}
	}
	return Comparison{}, fmt.Errorf("unknown metric %q; use one of %s", metric, []Metric{Recovery, Total, Leaderless})
}

// Warnings says where the runs differ in a way that moves figures, and what each run warned of. Write includes them.
func (c Comparison) Warnings() []string { return slices.Clone(c.warnings) }

func compare(metric metricSpec, before, after *summary) Comparison {
	c := Comparison{
		metric:         metric,
		changes:        matchCells(metric, before.cells(), after.cells()),
		newRunCutShort: after.cutShort(),
		networkWarning: networkWarning(before.networks(), after.networks()),
	}

	judgeChanges(c.changes)

	c.warnings = warningsAboutRuns(before.runs, after.runs)
	if c.networkWarning != "" {
		c.warnings = append(c.warnings, c.networkWarning)
	}
	c.warnings = append(c.warnings, prefixed("old run: ", before.warnings)...)
	c.warnings = append(c.warnings, prefixed("new run: ", after.warnings)...)

	c.notes = slices.Concat(
		prefixed("Old run: ", before.unplannedNotes()),
		prefixed("New run: ", after.unplannedNotes()),
		caveats(slices.Concat(before.cells(), after.cells())),
	)
	return c
}

// warningsAboutRuns says how the runs that are compared with each other differ, or that they are one and the same.
func warningsAboutRuns(oldRuns, newRuns []*run) []string {
	var warnings []string
	for _, a := range oldRuns {
		for _, b := range newRuns {
			if setupsCorrespond(a.setup, b.setup) {
				all := slices.Concat(differences(a.manifest, b.manifest), measuredDifferences(a.manifest, b.manifest))
				warnings = appendNew(warnings, explainDifferences("the runs", all)...)
			}
			if a.isCopyOf(b) {
				warnings = appendNew(warnings, "the old and the new run have some of the very same trials")
			}
		}
	}
	return warnings
}

// networkWarning is empty unless both runs have trials, and no network in common.
func networkWarning(oldNetworks, newNetworks []string) string {
	if len(oldNetworks) == 0 || len(newNetworks) == 0 {
		return ""
	}
	for _, n := range oldNetworks {
		if slices.Contains(newNetworks, n) {
			return ""
		}
	}
	return fmt.Sprintf("the runs are on different networks (%s against %s), "+
		"and a change of network is no regression; `kctl report OLD NEW` shows both",
		strings.Join(oldNetworks, "; "), strings.Join(newNetworks, "; "))
}

// matchCells returns a change for each old cell, and then one for each new cell that matches no old one.
func matchCells(metric metricSpec, oldCells, newCells []*cell) []change {
	var changes []change
	unmatched := slices.Clone(newCells)
	for _, old := range oldCells {
		i := slices.IndexFunc(unmatched, func(c *cell) bool {
			return c.target.key == old.target.key && groupsCorrespond(c.group, old.group)
		})
		if i < 0 {
			changes = append(changes, change{metric: metric, before: old, after: old.withoutTrials(), status: statusOnlyOld})
			continue
		}
		changes = append(changes, change{metric: metric, before: old, after: unmatched[i]})
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	for _, added := range unmatched {
		changes = append(changes, change{metric: metric, before: added.withoutTrials(), after: added, status: statusOnlyNew})
	}
	return changes
}

// withoutTrials stands in for the cell in a run that lacks it.
func (c *cell) withoutTrials() *cell {
	return &cell{group: c.group, target: c.target, about: c.about}
}

// setupsCorrespond reports whether a setup of one results file is to be compared with a setup of the other.
// Two files of one setup each always are, since neither has labels. If a file merges unlike runs,
// only like is compared with like.
func setupsCorrespond(a, b *setup) bool {
	return slices.Equal(a.labels, b.labels) || len(differences(a.manifest, b.manifest)) == 0
}

// groupsCorrespond reports whether two groups, which may be from different files, hold the same test.
func groupsCorrespond(a, b *group) bool {
	sameTest := a.scenario.name == b.scenario.name && a.shape == b.shape
	return sameTest && a.scenario.network == b.scenario.network && settingsCorrespond(a.scenario, b.scenario)
}

func settingsCorrespond(a, b *scenario) bool {
	// A run with several failure timeouts names the timeout in its titles, and a run with one does not.
	timeoutVaries := a.timeoutVaries || b.timeoutVaries
	mergesUnlikeRuns := len(a.setup.labels) > 0 || len(b.setup.labels) > 0

	switch {
	case timeoutVaries && a.timeoutMS != b.timeoutMS:
		return false
	case a.settings == b.settings:
		return true
	case mergesUnlikeRuns:
		return setupsCorrespond(a.setup, b.setup)
	}
	return timeoutVaries
}
