package stats

import (
	"math"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
)

// FalseAlarms is the share of comparisons in which chance alone may make some cell significantly slower.
const FalseAlarms = 0.05

// A Cell is one target and scenario in two runs. Each side needs [FewestForInterval] clusters.
type Cell struct{ Old, New Sample }

// A Change is how a cell's median has moved.
type Change struct {
	// Ratio is the new median over the old. Its interval holds 1 unless the change is significant.
	Ratio Estimate
	// P is the chance that some cell moves this clearly in this direction though nothing has changed.
	P float64
}

// Changes judges all the cells of a comparison together, by one-sided t-tests with Bonferroni's correction.
//
// A few clusters say little about how much clusters vary, so each cell learns from the others. Among many cells, one
// will by luck have had all its old clusters in a quiet spell and all its new ones in a slow spell. So no cell is
// taken to vary less than the typical one. In return, cells that vary alike lend each other degrees of freedom.
func Changes(cells []Cell) []Change {
	var variances []float64
	for _, c := range cells {
		variances = append(variances, c.variance())
	}
	typical := Median(variances)
	lent := degreesToLend(cells)
	tests := float64(len(cells))

	changes := make([]Change, len(cells))
	for i, c := range cells {
		// A cell with hardly any evidence of its own might be far noisier than the others without showing it.
		borrowed := min(lent, 2*c.degrees())
		distribution := student(c.degrees() + borrowed)
		variance := max(variances[i], typical)
		standardError := math.Sqrt(variance/float64(len(c.Old)) + variance/float64(len(c.New)))

		shift := c.New.meanLog() - c.Old.meanLog()
		margin := distribution.Quantile(1-FalseAlarms/tests) * standardError
		changes[i] = Change{
			Ratio: around(ratioOfMedians(c.New, c.Old), shift, margin),
			P:     min(tests*distribution.Survival(math.Abs(shift)/standardError), 1),
		}
	}
	return changes
}

// degrees are the degrees of freedom of the cell's variance.
func (c Cell) degrees() float64 { return float64(len(c.Old) + len(c.New) - 2) }

// variance is that between clusters, pooled over the two runs.
func (c Cell) variance() float64 {
	ofOld := float64(len(c.Old)-1) * c.Old.variance()
	ofNew := float64(len(c.New)-1) * c.New.variance()
	return (ofOld + ofNew) / c.degrees()
}

// degreesToLend is high if the cells' variances differ no more than chance makes them, and near 0 if they are unlike.
//
// It is the prior degrees of freedom of G. K. Smyth, "Linear models and empirical Bayes methods for assessing
// differential expression in microarray experiments" (2004), section 6.2.
func degreesToLend(cells []Cell) float64 {
	if len(cells) < 2 {
		return 0
	}

	var logVariances, scattersByChance, degrees []float64
	for _, c := range cells {
		logVariances = append(logVariances, math.Log(c.variance()))
		scattersByChance = append(scattersByChance, scatterOfLogVariance(c.degrees()))
		degrees = append(degrees, c.degrees())
	}
	unexplained := stat.Variance(logVariances, nil) - stat.Mean(scattersByChance, nil)

	// The other cells cannot lend more than they have.
	lent := math.Floor(stat.Mean(degrees, nil) * float64(len(cells)-1))
	for lent > 0 && scatterOfLogVariance(lent) < unexplained {
		lent--
	}
	return lent
}

// scatterOfLogVariance is how much the logarithm of a sample's variance varies: trigamma at half the degrees.
func scatterOfLogVariance(degrees float64) float64 { return mathext.Zeta(2, degrees/2) }
