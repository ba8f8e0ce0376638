package report

import (
	"cmp"
	"math"

	"github.com/kctl/kctl/internal/stats"
)

// largestRatio is the ratio from which on a figure would not fit its column.
const largestRatio = 1e5

// A pair is two cells that are compared with each other, within the rounds that they share.
type pair struct{ first, second *cell }

func (p pair) hasFigures() bool      { return p.first.hasFigures() && p.second.hasFigures() }
func (p pair) hasInterval() bool     { return p.first.hasInterval() && p.second.hasInterval() }
func (p pair) hasEnoughRounds() bool { return p.first.hasEnoughRounds() && p.second.hasEnoughRounds() }

func (p pair) reversed() pair { return pair{first: p.second, second: p.first} }

// ratio is the first cell's median over the second's. The pair must have an interval.
func (p pair) ratio(of quantity) stats.Estimate {
	return stats.Ratio(p.first.sample(of), p.second.sample(of))
}

// difference is the first cell's median less the second's. The pair must have an interval.
func (p pair) difference(of quantity) stats.Estimate {
	return stats.Difference(p.first.sample(of), p.second.sample(of))
}

// differs reports whether there are enough rounds to tell, and the difference is significant.
func (p pair) differs(of quantity) bool { return p.hasEnoughRounds() && !p.ratio(of).Holds(1) }

// isTied reports whether there are enough rounds to tell, and the difference is not significant.
func (p pair) isTied(of quantity) bool { return p.hasEnoughRounds() && p.ratio(of).Holds(1) }

// hasRatio is false without an interval, since a report gives no ratio without one.
func (p pair) hasRatio(of quantity) bool {
	first := p.first.median(of)
	second := p.second.median(of)
	return p.hasInterval() && first > 0 && first < largestRatio*second
}

// ratioText is a ratio with its interval, as in "2.10x (1.30-3.40)".
func (p pair) ratioText(of quantity) string {
	if !p.hasRatio(of) {
		return markNone
	}
	ratio := p.ratio(of)
	return factor(ratio.Value) + "x (" + intervalText(ratio, factorRange) + ")"
}

func byRatioOfRecovery(a, b pair) int {
	return cmp.Compare(a.ratio(recoveryOf).Value, b.ratio(recoveryOf).Value)
}

// differenceText is a difference with its interval, as in "2.80s (-40.0ms to 4.10s)".
func differenceText(e stats.Estimate, format func(float64) string) string {
	signed := func(value float64) string {
		text := format(math.Abs(value))
		if value < 0 && text != "0" {
			return "-" + text
		}
		return text
	}
	return signed(e.Value) + " (" + signed(e.Low) + " to " + signed(e.High) + ")"
}
