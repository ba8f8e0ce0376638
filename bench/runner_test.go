package bench

import (
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
)

func TestSlowScenarioLosesTrialsAndTheNextGetsItsOwnAllowance(t *testing.T) {
	const allowance, eachTrial = 10, 6
	trials := []job.Series{
		{Scenario: scenario.Scenario{Name: "first"}, Count: 4},
		{Scenario: scenario.Scenario{Name: "second"}, Count: 2},
	}
	todo := newAgenda(job.Job{Trials: trials}, allowance)

	var played []string
	var dropped []int
	for !todo.done() {
		played = append(played, todo.next().Name)
		dropped = append(dropped, todo.advance(eachTrial))
	}
	wantPlayed := []string{"first", "first", "second", "second"}
	if !slices.Equal(played, wantPlayed) || !slices.Equal(dropped, []int{0, 2, 0, 0}) {
		t.Errorf("played %v, and dropped %v", played, dropped)
	}
}

func TestWarningTellsDisturbedTrialsFromDisturbancesBetweenThem(t *testing.T) {
	cases := []struct {
		flag      string
		elections int
		// want is empty for no warning.
		want string
	}{
		{flag: "unplanned election of controller 2", elections: 1, want: "disturbed 1 of the trials"},
		{flag: "a controller began a snapshot during the trial", elections: 1, want: "only between trials"},
		{flag: "a controller began a snapshot during the trial", elections: 0},
	}
	for _, c := range cases {
		var got string
		p := planned(t, "bench.backends=raft", "bench.out="+t.TempDir())
		r, err := newRunner(p, Options{Warn: func(warning string) { got += warning }})
		if err != nil {
			t.Fatal(err)
		}
		r.results.Trials = []Trial{{Verified: true, Flags: []string{c.flag}}}
		r.results.Manifest.Targets[0].Unplanned.Elections = c.elections

		if err := r.finish(); err != nil {
			t.Fatal(err)
		}
		needless := c.want == "" && got != ""
		if needless || !strings.Contains(got, c.want) {
			t.Errorf("warned %q, want %q", got, c.want)
		}
	}
}

func TestALongListOfAffectedTopicsIsSavedOnceForEachTest(t *testing.T) {
	crash := func(topics int) Trial {
		return Trial{Scenario: "crash", Verified: true, WorstTopics: make([]TopicHit, topics)}
	}
	otherTest := crash(1000)
	otherTest.Scenario = "double"

	var results Results
	for _, trial := range []Trial{crash(100), crash(100), crash(1000), crash(1000), crash(999), otherTest} {
		results.add(trial)
	}

	var saved []int
	for _, trial := range results.Trials {
		saved = append(saved, len(trial.WorstTopics))
	}
	if want := []int{100, 100, 1000, 5, 999, 1000}; !slices.Equal(saved, want) {
		t.Errorf("the trials have %v topics, want %v", saved, want)
	}
}
