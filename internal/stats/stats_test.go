package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// sampleOf takes the trials of each round of one run.
func sampleOf(run int, rounds ...[]float64) Sample {
	var s Sample
	for i, trials := range rounds {
		for _, value := range trials {
			s = s.With(Round{Run: run, Number: i + 1}, value)
		}
	}
	return s
}

// singles has one trial in each round.
func singles(run int, values ...float64) Sample {
	var rounds [][]float64
	for _, value := range values {
		rounds = append(rounds, []float64{value})
	}
	return sampleOf(run, rounds...)
}

func wantEstimate(t *testing.T, got Estimate, value, low, high float64) {
	t.Helper()
	want := Estimate{Value: value, Low: low, High: high}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0.005, 0)); diff != "" {
		t.Error(diff)
	}
}

func TestTheIntervalOfAMedianIsStudentsOnTheLogarithmsOfClusters(t *testing.T) {
	// The logarithms have a standard deviation of ln 2, and t is 4.303: exp(4.303 ln 2 / √3) is 5.596.
	wantEstimate(t, singles(1, 50, 100, 200).Median(), 100, 100/5.596, 100*5.596)
}

func TestMoreTrialsOnTheSameClustersDoNotNarrowTheInterval(t *testing.T) {
	repeated := sampleOf(1, []float64{50, 50, 50, 50}, []float64{100, 100, 100, 100}, []float64{200, 200, 200, 200})
	wantEstimate(t, repeated.Median(), 100, 100/5.596, 100*5.596)
}

func TestClustersThatAgreeByLuckKeepTheNoiseOfTheirTrials(t *testing.T) {
	noisy := []float64{50, 100, 200}
	// A cluster's variance is at least (ln 2)² / 3, so the margin is 4.303 ln 2 / 3.
	wantEstimate(t, sampleOf(1, noisy, noisy, noisy).Median(), 100, 100/2.702, 100*2.702)
}

func TestOneClusterHasOnlyItsRangeAndZerosStayZero(t *testing.T) {
	wantEstimate(t, sampleOf(1, []float64{3, 1, 8, 2}).Median(), 2.5, 1, 8)
	wantEstimate(t, singles(1, 0, 0, 0).Median(), 0, 0, 0)
	wantEstimate(t, Sample{}.Median(), 0, 0, 0)
}

func TestASlowSpellCancelsWithinARoundButNotBetweenRuns(t *testing.T) {
	fast := singles(1, 10, 50, 20)
	if within := Ratio(singles(1, 15, 76, 30), fast); within.Low < 1.4 || within.High > 1.6 {
		t.Errorf("within rounds the ratio is %+v", within)
	}
	if between := Ratio(singles(2, 15, 76, 30), fast); !between.Holds(1) {
		t.Errorf("between runs the ratio is %+v", between)
	}
}

func TestADifferenceIsSignificantJustWhenItsRatioIs(t *testing.T) {
	base := singles(1, 10, 12, 11)
	for _, other := range []Sample{singles(1, 100, 130, 90), singles(1, 9, 14, 12), singles(1, 1, 1.2, 1.3)} {
		difference := Difference(other, base)
		want := other.Median().Value - 11
		if difference.Holds(0) != Ratio(other, base).Holds(1) || math.Abs(difference.Value-want) > 1e-9 {
			t.Errorf("%v: the difference is %+v", other, difference)
		}
	}
}

func TestOneCellIsJudgedByStudentsTest(t *testing.T) {
	// Here t is ln 4 / (ln 2 √(2/3)) = 2.449 with 4 degrees of freedom, and the one-sided 5% point is 2.132.
	change := Changes([]Cell{{Old: singles(1, 50, 100, 200), New: singles(2, 200, 400, 800)}})[0]
	wantEstimate(t, change.Ratio, 4, 4/3.342, 4*3.342)
	if math.Abs(change.P-0.0352) > 0.0005 {
		t.Errorf("p is %v", change.P)
	}
}

// A machine makes up times that drift as those of a shared machine do.
type machine struct {
	// These are standard deviations of logarithms: of a round, of one cluster in it, and of one trial on that.
	round, cluster, trial float64
	// noisyCells says that every third cell has three times the noise of the others.
	noisyCells bool
	// spells is the share of clusters that another program slows to a third of their speed.
	spells float64
}

var machines = map[string]machine{
	"quiet":             {round: 0.03, cluster: 0.05, trial: 0.1},
	"drifting rounds":   {round: 0.25, cluster: 0.1, trial: 0.1},
	"drifting clusters": {cluster: 0.3, trial: 0.1},
	"some noisy cells":  {round: 0.1, cluster: 0.15, trial: 0.1, noisyCells: true},
	"slow spells":       {cluster: 0.1, trial: 0.1, spells: 0.3},
}

// run returns a sample for each cell. Without slow spells, each true median is 100.
func (m machine) run(random *rand.Rand, number, cells, rounds, trials int) []Sample {
	samples := make([]Sample, cells)
	for round := range rounds {
		ofRound := m.round * random.NormFloat64()
		for cell := range cells {
			ofCluster := m.cluster * random.NormFloat64()
			if m.noisyCells && cell%3 == 2 {
				ofCluster *= 3
			}
			if random.Float64() < m.spells {
				ofCluster += math.Log(3)
			}
			for range trials {
				value := 100 * math.Exp(ofRound+ofCluster+m.trial*random.NormFloat64())
				samples[cell] = samples[cell].With(Round{Run: number, Number: round}, value)
			}
		}
	}
	return samples
}

const simulations = 300

// failingGates returns the share of gates at 20% that fail, where the first cell has become slower by a factor.
func (m machine) failingGates(cells, rounds int, factor float64) float64 {
	random := rand.New(rand.NewPCG(1, 2))
	failed := 0.0
	for range simulations {
		before := m.run(random, 1, cells, rounds, 2)
		after := m.run(random, 2, cells, rounds, 2)
		for _, cluster := range after[0] {
			for i := range cluster.Values {
				cluster.Values[i] *= factor
			}
		}

		compared := make([]Cell, cells)
		for i := range compared {
			compared[i] = Cell{Old: before[i], New: after[i]}
		}
		for _, change := range Changes(compared) {
			if change.Ratio.Low > 1 && change.Ratio.Value > 1.2 {
				failed++
				break
			}
		}
	}
	return failed / simulations
}

func TestAtMostOneGateInTenFailsWhereNothingHasChanged(t *testing.T) {
	for name, m := range machines {
		for _, cells := range []int{1, 2, 12, 30} {
			for _, rounds := range []int{2, 3, 4} {
				share := m.failingGates(cells, rounds, 1)
				t.Logf("%s, %d cells, %d rounds: %.1f%% fail", name, cells, rounds, 100*share)
				if share > 0.1 {
					t.Errorf("%s, %d cells, %d rounds: %.0f%% of the gates fail", name, cells, rounds, 100*share)
				}
			}
		}
	}
}

func TestFourRoundsCatchATriplingOfOneCellNineTimesInTen(t *testing.T) {
	for name, m := range machines {
		// Where another program triples times too, four rounds cannot tell which it was.
		if m.spells > 0 {
			continue
		}
		for _, cells := range []int{1, 2, 12} {
			share := m.failingGates(cells, 4, 3)
			t.Logf("%s, %d cells: %.1f%% caught", name, cells, 100*share)
			if share < 0.9 {
				t.Errorf("%s, %d cells: only %.0f%% of the gates fail", name, cells, 100*share)
			}
		}
	}
}

func TestIntervalsHoldTheTrueMedianAndRatioUnderDrift(t *testing.T) {
	for name, m := range machines {
		// A few rounds may miss the slow spells altogether, and no interval can allow for what was not seen.
		if m.spells > 0 {
			continue
		}
		for _, rounds := range []int{2, 3, 6} {
			random := rand.New(rand.NewPCG(3, 4))
			var medians, ratios float64
			for range simulations {
				samples := m.run(random, 1, 3, rounds, 2)
				if samples[2].Median().Holds(100) {
					medians++
				}
				if Ratio(samples[2], samples[0]).Holds(1) {
					ratios++
				}
			}
			if min(medians, ratios) < 0.92*simulations {
				t.Errorf("%s, %d rounds: of %d intervals, %v hold the median and %v the ratio",
					name, rounds, simulations, medians, ratios)
			}
		}
	}
}
