package stats

import (
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Ratio returns a's median over b's. Each sample needs [FewestForInterval] clusters.
//
// The interval comes from the ratio within each round, where a slow spell of the machine cancels.
// Samples from different runs have no rounds in common, and get a wider one.
func Ratio(a, b Sample) Estimate {
	value := ratioOfMedians(a, b)

	logRatios := logRatiosWithinRounds(a, b)
	mostRoundsAreShared := 2*len(logRatios) > min(len(a), len(b))
	if mostRoundsAreShared {
		rounds := float64(len(logRatios))
		mean, variance := stat.MeanVariance(logRatios, nil)
		variance = max(variance, a.trialNoise()+b.trialNoise())
		return around(value, mean, twoSidedMargin(variance/rounds, rounds-1))
	}

	// The smaller sample's degrees of freedom are safe however much the two variances differ.
	degrees := float64(min(len(a), len(b)) - 1)
	variance := a.variance()/float64(len(a)) + b.variance()/float64(len(b))
	return around(value, a.meanLog()-b.meanLog(), twoSidedMargin(variance, degrees))
}

func ratioOfMedians(a, b Sample) float64 {
	return max(Median(a.values()), leastValue) / max(Median(b.values()), leastValue)
}

func logRatiosWithinRounds(a, b Sample) []float64 {
	var logRatios []float64
	for _, c := range a {
		if i := b.index(c.Round); i >= 0 {
			logRatios = append(logRatios, c.logMedian()-b[i].logMedian())
		}
	}
	return logRatios
}

// Difference returns a's median less b's. Each sample needs [FewestForInterval] clusters.
// Its interval follows from those of the larger median and of the ratio, so it holds 0 just when the ratio's holds 1.
func Difference(a, b Sample) Estimate {
	larger := a.Median()
	smaller := b.Median()
	if larger.Value < smaller.Value {
		reverse := Difference(b, a)
		return Estimate{Value: -reverse.Value, Low: -reverse.High, High: -reverse.Low}
	}

	ratio := Ratio(a, b)
	leastShare := 1 - 1/ratio.Low
	mostShare := 1 - 1/ratio.High
	value := larger.Value - smaller.Value
	ends := []float64{value, larger.Low * leastShare, larger.High * leastShare, larger.High * mostShare}
	return Estimate{Value: value, Low: slices.Min(ends), High: slices.Max(ends)}
}
