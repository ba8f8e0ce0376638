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
	tooFewRounds                    // the lowest or the next median rests on too few rounds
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
	r.tied = filter(r.order[1:], func(c *cell) bool { return r.againstLowest(c).isTied(of) })

	switch {
	case len(r.order) == 1:
		r.outcome = unopposed
	case !r.againstLowest(r.runnerUp()).hasEnoughRounds():
		r.outcome = tooFewRounds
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

func (r ranking) againstLowest(c *cell) pair { return pair{first: c, second: r.lowest()} }

// firstSlower returns the fastest cell that is significantly slower than the lowest, or nil.
func (r ranking) firstSlower() *cell {
	for _, c := range r.order[1:] {
		if r.againstLowest(c).differs(r.of) {
			return c
		}
	}
	return nil
}

// frontRunners names the target with the lowest median and the targets tied with it, in the targets' order.
func (r ranking) frontRunners() []string {
	if len(r.order) == 0 {
		return nil
	}
	cells := append([]*cell{r.lowest()}, r.tied...)
	slices.SortFunc(cells, inTargetOrder)
	return namesOf(cells)
}

// namesOf names each target of some cells once.
func namesOf(cells []*cell) []string {
	var names []string
	for _, c := range cells {
		names = appendNew(names, c.target.name)
	}
	return names
}
