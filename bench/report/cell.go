package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/stats"
)

// A cell holds the trials of one target in one group. It is one row of a table.
type cell struct {
	group  *group
	target *target
	// about is what the manifest says of the target at this size.
	about bench.Target

	// trials has every trial. One that is in neither of the two lists below has failed.
	trials []bench.Trial
	// recovered has the trials that were verified and recovered. Every figure comes from these alone.
	recovered []bench.Trial
	// counted has those of them that medians come from: the undisturbed ones, or all if every one was disturbed.
	counted []bench.Trial
	// unrecovered has the trials that were verified, but ended with the cluster still down.
	unrecovered []bench.Trial

	// mergedPhases names the phases that could not be told apart. The last of them holds their sum.
	mergedPhases []string
	recovery     stats.Estimate
	// rounds counts those in which the cell has figures. Each had a fresh cluster.
	rounds int

	// hadUnplanned says that one of the cell's clusters had an unplanned election or expiry.
	hadUnplanned bool
	// unplannedUnknown says that such events were not counted over the whole life of some cluster.
	unplannedUnknown bool
}

// passed reports whether a trial ran to its end, and its cluster was verified.
func passed(t bench.Trial) bool { return t.Verified && t.Error == "" }

// recovered reports whether a trial's figures can be used.
func recovered(t bench.Trial) bool { return passed(t) && !t.Stuck() }

func isFlagged(t bench.Trial) bool { return len(t.Flags) > 0 }

// add files a trial as recovered, as unrecovered or as failed.
func (c *cell) add(t bench.Trial) {
	c.trials = append(c.trials, t)
	switch {
	case recovered(t):
		c.recovered = append(c.recovered, t)
		for _, name := range t.MergedPhases {
			c.mergedPhases = appendNew(c.mergedPhases, clean(name))
		}
	case passed(t):
		c.unrecovered = append(c.unrecovered, t)
	}
}

// conclude is called once the cell has all its trials.
func (c *cell) conclude() {
	c.counted = filter(c.recovered, func(t bench.Trial) bool { return !isDisturbed(t) })
	if len(c.counted) == 0 {
		c.counted = c.recovered
	}
	recoveries := c.sample(recoveryOf)
	c.recovery = recoveries.Median()
	c.rounds = len(recoveries)
}

// readManifest notes what a run's manifest says of the cluster that a trial ran on.
func (c *cell) readManifest(m bench.Manifest, t bench.Trial) {
	timeout := askedTimeout{ms: t.FailureTimeoutMS, ownTimers: t.OwnTimers}
	c.about, _ = findTarget(m, c.target.key, t.Partitions, timeout)
	if c.about.Unplanned == nil || cutShort(m) {
		c.unplannedUnknown = true
	}
	if hadUnplanned(c.about) {
		c.hadUnplanned = true
	}
}

func (c *cell) String() string {
	return fmt.Sprintf("%s on %s at %s", c.group.scenario, c.target.name, c.group.size)
}

func (c *cell) hasFigures() bool       { return len(c.recovered) > 0 }
func (c *cell) hasInterval() bool      { return c.rounds >= stats.FewestForInterval }
func (c *cell) hasEnoughRounds() bool  { return c.rounds >= stats.FewestToCompare }
func (c *cell) hasUnrecovered() bool   { return len(c.unrecovered) > 0 }
func (c *cell) leavesTrialsOut() bool  { return len(c.recovered) < len(c.trials) }
func (c *cell) hasFlaggedTrials() bool { return slices.ContainsFunc(c.trials, isFlagged) }
func (c *cell) hasMergedPhases() bool  { return len(c.mergedPhases) > 1 }

func (c *cell) lacksInterval() bool { return c.hasFigures() && !c.hasInterval() }

// restsOnFewRounds reports whether the cell has figures, but too few rounds for any to be called faster.
func (c *cell) restsOnFewRounds() bool { return c.hasFigures() && !c.hasEnoughRounds() }

// isUnranked reports whether the cell's store lost its primary, and another cell can be ranked without it.
func (c *cell) isUnranked() bool {
	isRankable := func(other *cell) bool { return other.hasFigures() && !other.lostPrimary() }
	return c.lostPrimary() && slices.ContainsFunc(c.group.cells, isRankable)
}

func (c *cell) lostPrimary() bool {
	return slices.ContainsFunc(c.trials, func(t bench.Trial) bool { return t.LostPrimary })
}

// failures counts the trials that failed.
func (c *cell) failures() int { return len(c.trials) - len(c.recovered) - len(c.unrecovered) }

// isMerged reports whether a phase could not be told from its neighbours.
func (c *cell) isMerged(p phase) bool { return slices.Contains(c.mergedPhases, p.name) }

// countsUnderLaterPhase reports whether a phase's time is in the figure of a later phase.
func (c *cell) countsUnderLaterPhase(p phase) bool {
	i := slices.Index(c.mergedPhases, p.name)
	return i >= 0 && i < len(c.mergedPhases)-1
}

// where returns the cell with only some of its recovered trials, for a figure that the others lack.
func (c *cell) where(keep func(bench.Trial) bool) *cell {
	narrowed := *c
	narrowed.recovered = filter(c.recovered, keep)
	narrowed.conclude()
	return &narrowed
}

// estimate is a median with its interval, or with its range if there was one round. It is zero without figures.
func (c *cell) estimate(of quantity) stats.Estimate { return c.sample(of).Median() }

// median is zero for a cell that has no figures.
func (c *cell) median(of quantity) float64 {
	values := make([]float64, len(c.counted))
	for i, t := range c.counted {
		values[i] = of(t)
	}
	return stats.Median(values)
}

// highest is zero for a cell that has no figures.
func (c *cell) highest(of quantity) float64 {
	highest := 0.0
	for _, t := range c.recovered {
		highest = max(highest, of(t))
	}
	return highest
}

// sample takes the trials of a round for one cluster, even where a failure or an interruption made it two.
func (c *cell) sample(of quantity) stats.Sample {
	var sample stats.Sample
	for i, t := range c.counted {
		// kctl numbers rounds from 1. A trial from another program may name none, and then has one to itself.
		number := cmp.Or(t.Round, -1-i)
		sample = sample.With(stats.Round{Run: t.Run, Number: number}, of(t))
	}
	return sample
}

func (c *cell) assumesRounds() bool {
	return c.rounds > 1 && slices.ContainsFunc(c.counted, func(t bench.Trial) bool { return t.Round == 0 })
}

// timeText gives a median time with its interval, if it has one.
func (c *cell) timeText(of quantity) string { return c.estimateText(of, duration, durationRange) }

func (c *cell) estimateText(of quantity, format func(float64) string, formatRange rangeFormat) string {
	e := c.estimate(of)
	if !c.hasInterval() || e.High == 0 {
		return format(e.Value)
	}
	return format(e.Value) + " (" + intervalText(e, formatRange) + ")"
}
