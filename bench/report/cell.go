package report

import (
	"fmt"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/kctl/kctl/bench"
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
	// unrecovered has the trials that were verified, but ended with the cluster still down.
	unrecovered []bench.Trial

	// mergedPhases names the phases that could not be told apart. The last of them holds their sum.
	mergedPhases []string
	recovery     estimate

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

// readManifest notes what a run's manifest says of the cluster that a trial ran on.
func (c *cell) readManifest(m bench.Manifest, t bench.Trial) {
	c.about, _ = findTarget(m, c.target.key, t.Partitions, t.FailureTimeoutMS)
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
func (c *cell) hasEnoughTrials() bool  { return len(c.recovered) >= enoughTrials }
func (c *cell) hasUnrecovered() bool   { return len(c.unrecovered) > 0 }
func (c *cell) leavesTrialsOut() bool  { return len(c.recovered) < len(c.trials) }
func (c *cell) hasFlaggedTrials() bool { return slices.ContainsFunc(c.trials, isFlagged) }
func (c *cell) hasMergedPhases() bool  { return len(c.mergedPhases) > 1 }

// restsOnFewTrials reports whether the cell has figures, but too few trials to give them an interval.
func (c *cell) restsOnFewTrials() bool { return c.hasFigures() && !c.hasEnoughTrials() }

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
	return &narrowed
}

const (
	confidence = 0.95
	// alpha is the p-value below which a difference is significant.
	alpha = 0.05
	// enoughTrials is the fewest trials for which a median has a 95% interval.
	enoughTrials = 6
)

// An estimate is a median with its 95% interval, or with the range if there are too few trials.
type estimate struct{ median, low, high float64 }

// estimate is zero for a cell that has no figures.
func (c *cell) estimate(of quantity) estimate {
	if !c.hasFigures() {
		return estimate{}
	}
	sample := c.sample(of)
	interval := benchmath.AssumeNothing.Summary(sample, confidence)

	// With too few trials the interval is unbounded, and clipping it leaves the range.
	return estimate{
		median: interval.Center,
		low:    max(interval.Lo, slices.Min(sample.Values)),
		high:   min(interval.Hi, slices.Max(sample.Values)),
	}
}

func (c *cell) median(of quantity) float64 { return c.estimate(of).median }

// highest is zero for a cell that has no figures.
func (c *cell) highest(of quantity) float64 {
	highest := 0.0
	for _, t := range c.recovered {
		highest = max(highest, of(t))
	}
	return highest
}

func (c *cell) sample(of quantity) *benchmath.Sample {
	values := make([]float64, len(c.recovered))
	for i, t := range c.recovered {
		values[i] = of(t)
	}
	return benchmath.NewSample(values, &benchmath.Thresholds{CompareAlpha: alpha})
}

// pValue compares the trials of two cells with the Mann-Whitney U test.
func pValue(a, b *cell, of quantity) float64 {
	return benchmath.AssumeNothing.Compare(a.sample(of), b.sample(of)).P
}
