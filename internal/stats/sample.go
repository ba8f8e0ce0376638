// Package stats says what the times of a bench prove. docs/method.md describes the method for users.
//
// Trials on one cluster are not independent: they share its processes, its leaders and that minute of the machine.
// So each cluster counts once, with the median of its trials. A busy machine multiplies times, so all the
// mathematics is done on their logarithms.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// Confidence is how often an interval of a median or a ratio holds the true value.
	Confidence = 0.95
	// FewestForInterval is how many clusters it takes to see how much clusters differ.
	FewestForInterval = 2
	// FewestToCompare is how many it takes to call one target faster than another.
	FewestToCompare = 3

	// leastValue stands in for 0, which has no logarithm. As a time it is a microsecond.
	leastValue = 0.001
	// leastVariance keeps clusters that happen to agree exactly from proving a difference of under 1%.
	leastVariance = 0.01 * 0.01
)

// A Round is one pass over the targets of a run. Its clusters ran within minutes of each other.
type Round struct{ Run, Number int }

// A Cluster has one figure from each trial that a target had in a round.
type Cluster struct {
	Round  Round
	Values []float64
}

// A Sample has a target's clusters, one for each round.
type Sample []Cluster

// With returns the sample with one more trial.
func (s Sample) With(round Round, value float64) Sample {
	if i := s.index(round); i >= 0 {
		s[i].Values = append(s[i].Values, value)
		return s
	}
	return append(s, Cluster{Round: round, Values: []float64{value}})
}

func (s Sample) index(round Round) int {
	return slices.IndexFunc(s, func(c Cluster) bool { return c.Round == round })
}

// An Estimate is a figure with the interval in which its true value probably lies.
type Estimate struct {
	Value, Low, High float64
}

// Holds says whether a value lies in the interval.
func (e Estimate) Holds(value float64) bool { return e.Low <= value && value <= e.High }

// Median returns that of all the trials, with Student's interval over the clusters.
// One cluster has no interval, and gets the range of its trials. An empty sample gives zeros.
func (s Sample) Median() Estimate {
	if len(s) == 0 {
		return Estimate{}
	}
	values := s.values()
	if len(s) < FewestForInterval {
		return Estimate{Value: Median(values), Low: slices.Min(values), High: slices.Max(values)}
	}
	if slices.Max(values) == 0 {
		return Estimate{}
	}

	clusters := float64(len(s))
	margin := twoSidedMargin(s.variance()/clusters, clusters-1)
	return around(Median(values), s.meanLog(), margin)
}

// Spread returns the medians of the fastest and of the slowest cluster.
func (s Sample) Spread() (lowest, highest float64) {
	lowest = math.Inf(1)
	for _, c := range s {
		median := Median(c.Values)
		lowest = min(lowest, median)
		highest = max(highest, median)
	}
	return lowest, highest
}

// Median returns the middle value, or the mean of the two in the middle. It is 0 if there are no values.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	return (sorted[last/2] + sorted[(last+1)/2]) / 2
}

func (s Sample) values() []float64 {
	var all []float64
	for _, c := range s {
		all = append(all, c.Values...)
	}
	return all
}

func logOf(value float64) float64 { return math.Log(max(value, leastValue)) }

func (c Cluster) logMedian() float64 { return logOf(Median(c.Values)) }

func (s Sample) logMedians() []float64 {
	logs := make([]float64, len(s))
	for i, c := range s {
		logs[i] = c.logMedian()
	}
	return logs
}

func (s Sample) meanLog() float64 { return stat.Mean(s.logMedians(), nil) }

// variance is that between the clusters. It needs two of them.
func (s Sample) variance() float64 {
	return max(stat.Variance(s.logMedians(), nil), s.trialNoise())
}

// trialNoise is the variance that clusters must have just because their trials differ.
// A few clusters can agree more closely than that by luck, which must not narrow an interval.
func (s Sample) trialNoise() float64 {
	var variances []float64
	for _, c := range s {
		if len(c.Values) < 2 {
			continue
		}
		logs := make([]float64, len(c.Values))
		for i, value := range c.Values {
			logs[i] = logOf(value)
		}
		variances = append(variances, stat.Variance(logs, nil)/float64(len(logs)))
	}
	return max(Median(variances), leastVariance)
}

func student(degrees float64) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: degrees} }

// twoSidedMargin is half the width of the interval of a mean that has a variance.
func twoSidedMargin(variance, degrees float64) float64 {
	return student(degrees).Quantile((1+Confidence)/2) * math.Sqrt(variance)
}

// around turns an interval of logarithms into an estimate. The interval is widened where it misses the value,
// which comes from medians, and can lie off its centre.
func around(value, logCentre, logMargin float64) Estimate {
	return Estimate{
		Value: value,
		Low:   min(math.Exp(logCentre-logMargin), value),
		High:  max(math.Exp(logCentre+logMargin), value),
	}
}
