package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/harness/measure"
)

// An election, or the expiry of a broker's session, is unplanned if no fault called for it.
// It is a sign of an overloaded machine, and may have distorted a trial's times.

func hadUnplanned(t bench.Target) bool { return valueOrZero(t.Unplanned) != bench.Unplanned{} }

// epochFlagPrefix begins the flags that a report adds itself.
const epochFlagPrefix = "the epoch went from "

func isDisturbed(t bench.Trial) bool {
	isEpochFlag := func(flag string) bool { return strings.HasPrefix(flag, epochFlagPrefix) }
	return t.Disturbed() || slices.ContainsFunc(t.Flags, isEpochFlag)
}

// warningsThatApply leaves out those that foresaw a disturbance, if the run had none.
func (r *run) warningsThatApply() []string {
	wentWrong := func(t bench.Trial) bool { return !t.Verified || t.Disturbed() }
	if slices.ContainsFunc(r.trials, wentWrong) || slices.ContainsFunc(r.manifest.Targets, hadUnplanned) {
		return r.manifest.Warnings
	}
	return filter(r.manifest.Warnings, func(text string) bool { return !strings.Contains(text, measure.IfFlagged) })
}

// warnOfUnplanned gives a run's counts of unplanned elections and expiries, where there were any.
func (s *summary) warnOfUnplanned(runNumber int, r *run) {
	for _, t := range filter(r.manifest.Targets, hadUnplanned) {
		where := nameOf(t) + " at " + plural(t.Partitions, "partition")
		if t.AskedTimeoutMS != 0 {
			where += " and a failure timeout of " + exactDuration(t.AskedTimeoutMS)
		}
		if len(s.runs) > 1 {
			where += fmt.Sprintf(" in run %d", runNumber)
		}
		elections := plural(t.Unplanned.Elections, "unplanned election")
		expiries := plural(t.Unplanned.Expiries, "unplanned expiry")
		s.warn(fmt.Sprintf("%s had %s and %s, in or between its trials", where, elections, expiries))
	}
}

// unplannedNotes names the targets that are known to have had nothing unplanned, and those of which that is not known.
func (s *summary) unplannedNotes() []string {
	var undisturbed, unknown []string
	for _, t := range s.targets {
		cells := filter(s.cells(), func(c *cell) bool { return c.target == t })
		notCounted := slices.ContainsFunc(cells, func(c *cell) bool { return c.unplannedUnknown })
		switch {
		case notCounted:
			unknown = append(unknown, t.name)
		case !slices.ContainsFunc(cells, (*cell).wasDisturbed):
			undisturbed = append(undisturbed, t.name)
		}
	}

	var notes []string
	if len(undisturbed) > 0 {
		notes = append(notes, "No unplanned election or expiry, in or between trials, on "+andList(undisturbed)+".")
	}
	if len(unknown) > 0 {
		notes = append(notes,
			"Unplanned elections and expiries were not counted over the whole run on "+andList(unknown)+".")
	}
	return notes
}

func (c *cell) wasDisturbed() bool { return c.hadUnplanned || c.hasFlaggedTrials() }

// unflaggedElections returns flags for the elections that a trial's epochs show, though its run did not flag them.
// An older release did not count elections, so for its results the epochs are the only evidence.
func (c *cell) unflaggedElections(previous, t bench.Trial) []string {
	// In a whole cluster on ZooKeeper the controller is a broker, so any fault of one may bring an election.
	if !passed(t) || isFlagged(t) || c.target.key == kafkaZKWhole {
		return nil
	}
	runCountedElections := c.about.Unplanned != nil

	var flags []string
	rise := t.EpochAfter - t.EpochBefore
	went := fmt.Sprintf(epochFlagPrefix+"%d to %d", t.EpochBefore, t.EpochAfter)
	switch {
	case rise > 0 && plansNoElection(t.Scenario):
		flags = append(flags, went+", where no election was planned")
	case rise > c.mostEpochsPerElection() && !runCountedElections:
		flags = append(flags, went+", where one election was planned")
	}

	if !runCountedElections && epochRoseBetween(previous, t) {
		flags = append(flags, fmt.Sprintf(epochFlagPrefix+"%d to %d just before it, where no election was planned",
			previous.EpochAfter, t.EpochBefore))
	}
	return flags
}

func plansNoElection(scenario string) bool {
	return slices.Contains([]string{"shutdown", "crash", "rolling", "create"}, scenario)
}

// mostEpochsPerElection allows for an election that skips a few epochs, as one among voters may.
func (c *cell) mostEpochsPerElection() int64 {
	if c.about.Liveness == backend.StoreLiveness {
		return 1
	}
	return 5
}

// epochRoseBetween reports whether there was an unplanned election between two trials on one cluster.
func epochRoseBetween(previous, t bench.Trial) bool {
	// Kafka's leader is moved on purpose between trials, to warm up each JVM.
	if t.Backend == "kafka" || !passed(previous) {
		return false
	}
	sameCluster := previous.Round == t.Round && keyOfTrial(previous) == keyOfTrial(t) && shapeOf(previous) == shapeOf(t)
	return sameCluster && t.EpochBefore > previous.EpochAfter
}
