package report

import (
	"cmp"
	"slices"
)

// An outcome says whether a group has a winner, and if not, why.
type outcome int

const (
	noFigures        outcome = iota // every trial failed or did not recover
	unopposed                       // only one target has figures
	tooFewTrials                    // the lowest or the next median rests on too few trials
	tie                             // another target is not significantly slower than the one with the lowest median
	lowestIncomplete                // the lowest median leaves out trials that failed or did not recover
	won
)

// A ranking orders the cells of a group by the median of a quantity.
type ranking struct {
	of      quantity
	outcome outcome
	order   []*cell // the cells that have figures, from the lowest median up
	tied    []*cell // the cells that are not significantly slower than the lowest
}

func rank(cells []*cell, of quantity) ranking {
	r := ranking{of: of, order: filter(cells, (*cell).hasFigures)}
	if len(r.order) == 0 {
		r.outcome = noFigures
		return r
	}

	slices.SortStableFunc(r.order, func(a, b *cell) int { return cmp.Compare(a.median(of), b.median(of)) })
	r.tied = filter(r.order[1:], r.tiesWithLowest)

	switch {
	case len(r.order) == 1:
		r.outcome = unopposed
	case !r.lowest().hasEnoughTrials() || !r.runnerUp().hasEnoughTrials():
		r.outcome = tooFewTrials
	case len(r.tied) > 0:
		r.outcome = tie
	case r.lowest().leavesTrialsOut():
		r.outcome = lowestIncomplete
	default:
		r.outcome = won
	}
	return r
}

func (r ranking) lowest() *cell   { return r.order[0] }
func (r ranking) runnerUp() *cell { return r.order[1] }

func (r ranking) wonBy(c *cell) bool { return r.outcome == won && r.lowest() == c }

// tiesWithLowest is false where there are too few trials to tell.
func (r ranking) tiesWithLowest(c *cell) bool {
	lowest := r.lowest()
	if !lowest.hasEnoughTrials() || !c.hasEnoughTrials() {
		return false
	}
	return pValue(lowest, c, r.of) >= alpha || c.median(r.of) == lowest.median(r.of)
}

// ratio is a cell's median over the lowest median, or 0 if the lowest is 0.
func (r ranking) ratio(c *cell) float64 {
	if lowest := r.lowest().median(r.of); lowest > 0 {
		return c.median(r.of) / lowest
	}
	return 0
}

// frontRunners names the target with the lowest median and the targets tied with it, in the targets' order.
func (r ranking) frontRunners() []string {
	if len(r.order) == 0 {
		return nil
	}
	cells := append([]*cell{r.lowest()}, r.tied...)
	slices.SortFunc(cells, inTargetOrder)

	var names []string
	for _, c := range cells {
		names = append(names, c.target.name)
	}
	return names
}
