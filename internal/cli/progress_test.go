package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/bench"
)

func TestProgressShowsTheTimeLeftAndATableAfterEachRoundButTheLast(t *testing.T) {
	trial := bench.Trial{Scenario: "crash", Backend: "raft", Partitions: 10, Round: 1, Verified: true}
	trial.Phases.Commit = 12
	results := &bench.Results{Trials: []bench.Trial{trial}}

	var log strings.Builder
	p := &progress{w: &log, began: time.Now()}
	p.update(bench.Progress{Total: 2, Round: 1, Doing: "starting", Left: 3 * time.Hour})
	p.update(bench.Progress{Done: 1, Total: 2, Round: 1, Left: time.Hour, Results: results, RoundEnded: true})
	p.update(bench.Progress{Done: 2, Total: 2, Round: 2, Results: results, RoundEnded: true})
	p.stop()

	for _, want := range []string{"(about 3h0m left) starting", "Provisional", "12.0ms", "(about 1h0m left)"} {
		if strings.Count(log.String(), want) != 1 {
			t.Errorf("%q is not once in:\n%s", want, log.String())
		}
	}
}

func TestATableBelowTheBarSaysWhatItHasNoRoomFor(t *testing.T) {
	lines := fitBelowBar(strings.Repeat("row\n", linesBelowBar+4) + "row")
	if len(lines) != linesBelowBar || !strings.Contains(lines[len(lines)-1], "and 6 more") {
		t.Errorf("the lines are %q", lines)
	}
}
