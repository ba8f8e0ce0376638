package report

import (
	"cmp"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/kctl/kctl/bench"
)

const (
	confidence = 0.95
	alpha      = 0.05
	// enoughTrials is the fewest for which a median has a 95% interval.
	enoughTrials = 6
)

// A quantity picks one figure out of a trial.
type quantity func(bench.Trial) float64

func recoveryOf(t bench.Trial) float64 { return t.Phases.Recovery() }
func detectOf(t bench.Trial) float64   { return t.Phases.Detect }
func totalOf(t bench.Trial) float64    { return t.TotalMS }

// leaderlessOf is in partition-seconds. The results of a release that did not add them up give an upper bound.
func leaderlessOf(t bench.Trial) float64 {
	return cmp.Or(t.LeaderlessPartitionSeconds, float64(t.PartitionsLeaderless)*t.LeaderlessMS/1000)
}

// A phase is one of the parts of recovery.
type phase struct {
	name string
	of   quantity
}

func recoveryPhases() []phase {
	return []phase{
		{"load", func(t bench.Trial) float64 { return t.Phases.Load }},
		{"decide", func(t bench.Trial) float64 { return t.Phases.Decide }},
		{"commit", func(t bench.Trial) float64 { return t.Phases.Commit }},
		{"propagate", func(t bench.Trial) float64 { return t.Phases.Propagate }},
	}
}

// An estimate is a median with its 95% interval, or with the range if there are too few trials.
type estimate struct{ median, lo, hi float64 }

func (c *cell) sample(of quantity) *benchmath.Sample {
	values := make([]float64, len(c.verified))
	for i, t := range c.verified {
		values[i] = of(t)
	}
	return benchmath.NewSample(values, &benchmath.Thresholds{CompareAlpha: alpha})
}

// estimate is zero for a cell with no verified trial.
func (c *cell) estimate(of quantity) estimate {
	if !c.measured() {
		return estimate{}
	}
	s := c.sample(of)
	sum := benchmath.AssumeNothing.Summary(s, confidence)
	// With too few trials the interval is unbounded, and this leaves the range.
	return estimate{sum.Center, max(sum.Lo, s.Values[0]), min(sum.Hi, s.Values[len(s.Values)-1])}
}

func (c *cell) median(of quantity) float64 { return c.estimate(of).median }

// having returns the cell with only some of its verified trials, for a figure that the others lack.
func (c *cell) having(has func(bench.Trial) bool) *cell {
	some := *c
	some.verified = slices.DeleteFunc(slices.Clone(c.verified), func(t bench.Trial) bool { return !has(t) })
	return &some
}

func (c *cell) highest(of quantity) float64 {
	most := 0.0
	for _, t := range c.verified {
		most = max(most, of(t))
	}
	return most
}

func (c *cell) measured() bool { return len(c.verified) > 0 }
func (c *cell) enough() bool   { return len(c.verified) >= enoughTrials }

// pValue is the Mann-Whitney U test's.
func pValue(a, b *cell, of quantity) float64 {
	return benchmath.AssumeNothing.Compare(a.sample(of), b.sample(of)).P
}

// An outcome says whether a group has a winner, and if not, why.
type outcome int

const (
	allFailed    outcome = iota
	unopposed            // one target has figures
	tooFew               // the lowest or the next median rests on too few trials
	tied                 // another target is not significantly slower than the lowest median
	leaderFailed         // the lowest median leaves out trials that failed or did not recover
	won
)

// A ranking orders the measured cells of a group by the median of a measure.
type ranking struct {
	of      quantity
	outcome outcome
	order   []*cell
	tied    []*cell // those not significantly slower than order[0]
}

func rank(cells []*cell, of quantity) ranking {
	r := ranking{of: of}
	r.order = slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool { return !c.measured() })
	slices.SortStableFunc(r.order, func(a, b *cell) int { return cmp.Compare(a.median(of), b.median(of)) })
	if len(r.order) == 0 {
		return r
	}
	first := r.order[0]
	for _, c := range r.order[1:] {
		if first.enough() && c.enough() && (pValue(first, c, of) >= alpha || c.median(of) == first.median(of)) {
			r.tied = append(r.tied, c)
		}
	}
	switch {
	case len(r.order) == 1:
		r.outcome = unopposed
	case !first.enough() || !r.order[1].enough():
		r.outcome = tooFew
	case len(r.tied) > 0:
		r.outcome = tied
	case len(first.verified) < len(first.trials):
		r.outcome = leaderFailed
	default:
		r.outcome = won
	}
	return r
}

// ratio is c's median over the lowest, or 0 if the lowest is 0.
func (r ranking) ratio(c *cell) float64 {
	if lowest := r.order[0].median(r.of); lowest > 0 {
		return c.median(r.of) / lowest
	}
	return 0
}
