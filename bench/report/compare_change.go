package report

import "fmt"

// A change is one cell in both runs. A run that lacks the cell has one with no trials in its place.
type change struct {
	metric        metricSpec
	before, after *cell
	p             float64 // meaningful only if wasTested
	status        status
}

// A status is a change's verdict, as tables, CSV and JSON spell it.
type status string

const (
	statusSlower      status = "slower"
	statusFaster      status = "faster"
	statusSame        status = "not significant"
	statusTooFew      status = "too few trials"
	statusUnrecovered status = "not always recovered"
	statusOnlyOld     status = "only in old"
	statusOnlyNew     status = "only in new"
)

// judgeChange compares a cell that both runs have.
func judgeChange(metric metricSpec, before, after *cell) change {
	ch := change{metric: metric, before: before, after: after}
	if ch.wasTested() {
		ch.p = pValue(before, after, metric.of)
	}

	switch {
	case ch.hasUnrecovered():
		ch.status = statusUnrecovered
	case !ch.wasTested():
		ch.status = statusTooFew
	case ch.p >= alpha || ch.newMedian() == ch.oldMedian():
		ch.status = statusSame
	case ch.newMedian() > ch.oldMedian():
		ch.status = statusSlower
	default:
		ch.status = statusFaster
	}
	return ch
}

func (ch change) oldMedian() float64 { return ch.before.median(ch.metric.of) }
func (ch change) newMedian() float64 { return ch.after.median(ch.metric.of) }

func (ch change) isInBothRuns() bool { return ch.status != statusOnlyOld && ch.status != statusOnlyNew }
func (ch change) hasUnrecovered() bool {
	return ch.before.hasUnrecovered() || ch.after.hasUnrecovered()
}

// wasTested reports whether both sides have enough trials for a p-value.
func (ch change) wasTested() bool { return ch.before.hasEnoughTrials() && ch.after.hasEnoughTrials() }

// fraction is the change in the median, as a fraction of the old median.
func (ch change) fraction() (f float64, ok bool) {
	if ch.oldMedian() == 0 || !ch.after.hasFigures() {
		return 0, false
	}
	return ch.newMedian()/ch.oldMedian() - 1, true
}

// fractionText gives a percentage, or a factor once the figure has grown tenfold.
func (ch change) fractionText() string {
	f, ok := ch.fraction()
	switch {
	case !ok || f >= 1e6:
		return markNone
	case f >= 9:
		return threeDigits(1+f) + "x"
	}
	return fmt.Sprintf("%+.1f%%", 100*f)
}

func (ch change) pText() string {
	if !ch.wasTested() {
		return markNone
	}
	return fmt.Sprintf("%.3f", ch.p)
}
