package report

import (
	"fmt"

	"github.com/kctl/kctl/internal/stats"
)

// A change is one cell in both runs. A run that lacks the cell has one with no trials in its place.
type change struct {
	metric        metricSpec
	before, after *cell
	// test is nil if either side has too few rounds, or the metric is always 0.
	test   *stats.Change
	status status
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

// judgeChanges gives a status to each cell that both runs have.
func judgeChanges(changes []change) {
	var tested []*change
	var cells []stats.Cell
	for i := range changes {
		ch := &changes[i]
		if ch.hasInterval() && !ch.isAlwaysZero() {
			tested = append(tested, ch)
			cells = append(cells, stats.Cell{Old: ch.before.sample(ch.metric.of), New: ch.after.sample(ch.metric.of)})
		}
	}
	for i, test := range stats.Changes(cells) {
		tested[i].test = &test
	}

	for i, ch := range changes {
		if ch.isInBothRuns() {
			changes[i].status = ch.judge()
		}
	}
}

func (ch change) judge() status {
	switch {
	case ch.hasUnrecovered():
		return statusUnrecovered
	case !ch.hasInterval():
		return statusTooFew
	case ch.isAlwaysZero() || ch.test.Ratio.Holds(1):
		return statusSame
	case ch.test.Ratio.Low > 1:
		return statusSlower
	}
	return statusFaster
}

func (ch change) hasInterval() bool { return pair{first: ch.before, second: ch.after}.hasInterval() }

// isAlwaysZero reports whether the metric does not apply to the cell. Testing it would only weaken the other tests.
func (ch change) isAlwaysZero() bool {
	return ch.before.highest(ch.metric.of) == 0 && ch.after.highest(ch.metric.of) == 0
}

func (ch change) oldMedian() float64 { return ch.before.median(ch.metric.of) }
func (ch change) newMedian() float64 { return ch.after.median(ch.metric.of) }

func (ch change) isInBothRuns() bool { return ch.status != statusOnlyOld && ch.status != statusOnlyNew }
func (ch change) hasUnrecovered() bool {
	return ch.before.hasUnrecovered() || ch.after.hasUnrecovered()
}

// fraction is the change in the median, as a fraction of the old median.
func (ch change) fraction() (f float64, ok bool) {
	if ch.oldMedian() == 0 || !ch.after.hasFigures() {
		return 0, false
	}
	return ch.newMedian()/ch.oldMedian() - 1, true
}

func (ch change) fractionText() string {
	f, ok := ch.fraction()
	if !ok {
		return markNone
	}
	return growthText(f)
}

// fractionIntervalText is the interval of the change.
func (ch change) fractionIntervalText() string {
	if _, ok := ch.fraction(); !ok || ch.test == nil {
		return markNone
	}
	return intervalText(ch.test.Ratio, func(low, high float64) string {
		return growthText(low-1) + " to " + growthText(high-1)
	})
}

// growthText gives a percentage, or a factor once the figure has grown tenfold.
func growthText(fraction float64) string {
	switch {
	case fraction >= 1e6:
		return markNone
	case fraction >= 9:
		return threeDigits(1+fraction) + "x"
	}
	return fmt.Sprintf("%+.0f%%", 100*fraction)
}
