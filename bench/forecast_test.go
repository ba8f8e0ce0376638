package bench

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// afterOneRound has seen every cluster take 10 s to start, and every trial 1 s.
func afterOneRound(p *plan) *forecast {
	f := newForecast(p)
	for _, j := range p.jobsOfRound(1, 1) {
		f.learnStart(j, 10*time.Second)
		for _, series := range j.Trials {
			f.learnTrial(j, series.Scenario, time.Second)
		}
	}
	return f
}

func TestAfterOneRoundTheForecastIsWhatWasSeen(t *testing.T) {
	f := afterOneRound(planned(t, "bench.backends=raft,etcd"))
	// Each round has two clusters, and each of those two scenarios.
	if got := f.rounds([]int{2, 3}); got != (4*10+4*5)*time.Second {
		t.Errorf("two more rounds are to take %v", got)
	}
}

func TestASlowMachineLengthensTheGuessesForWhatHasNotBeenSeen(t *testing.T) {
	p := planned(t, "bench.backends=raft,etcd")
	f := newForecast(p)
	jobs := p.jobsOfRound(1, 1)
	guess := f.job(jobs[1])

	f.learnStart(jobs[0], f.guessStart(jobs[0])+time.Minute)
	if corrected := f.job(jobs[1]); corrected < 2*guess {
		t.Errorf("the guess of %v has become %v", guess, corrected)
	}
}

func TestTheGuessGrowsWithAllThatTakesTime(t *testing.T) {
	guess := func(settings ...string) time.Duration {
		p := planned(t, append([]string{"bench.backends=etcd"}, settings...)...)
		return newForecast(p).rounds(p.askedRounds())
	}
	base := guess()
	for _, more := range []string{
		"bench.partitions=100k", "bench.trials=6", "failure_timeout=3s", "bench.scenarios=all",
		"bench.backends=etcd:classic",
	} {
		if got := guess(more); got < base*5/4 {
			t.Errorf("with %s the guess is %v, and without it %v", more, got, base)
		}
	}
}

func TestABudgetTakesTrialsBeforeItTakesRounds(t *testing.T) {
	// A round costs 20 s, and 4 s more for each trial.
	f := afterOneRound(planned(t, "bench.backends=raft,etcd"))
	tests := map[time.Duration][]int{
		time.Hour:         {3, 3, 3},
		96 * time.Second:  {3, 3, 3},
		95 * time.Second:  {2, 3, 3},
		72 * time.Second:  {1, 1, 1},
		71 * time.Second:  {1, 1},
		24 * time.Second:  {1},
		23 * time.Second:  {},
		-10 * time.Second: {},
	}
	for available, want := range tests {
		if got := f.fit([]int{3, 3, 3}, available); !slices.Equal(got, want) {
			t.Errorf("%v holds %v, want %v", available, got, want)
		}
	}
}

func TestARunThatFallsBehindShortensTheRoundsThatHaveNotBegun(t *testing.T) {
	p := planned(t, "bench.backends=raft,etcd", "bench.trials=12", "bench.budget=10m")
	var warnings []string
	r, err := newRunner(p, Options{Warn: func(warning string) { warnings = append(warnings, warning) }})
	if err != nil || !slices.Equal(r.trialsByRound(), []int{3, 3, 3, 3}) || warnings != nil {
		t.Fatalf("%v, with %+v", err, r)
	}

	r.forecast = afterOneRound(p)
	r.round = 1
	r.began = time.Now().Add(-9 * time.Minute)
	r.keepToBudget()

	m := r.results.Manifest
	if !slices.Equal(r.trialsByRound(), []int{3, 1, 1}) || m.Trials != 5 || m.Rounds != 3 {
		t.Errorf("the rounds are %v, and the manifest %+v", r.trialsByRound(), m)
	}
	if !strings.Contains(strings.Join(warnings, "\n"), "time for 5 of the 12 trials") {
		t.Errorf("the warnings are %q", warnings)
	}
}
