package bench

// This file decides how many trials each round has.

import (
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/harness/job"
)

// askedTrials is the count for each scenario, target and size. To ask for more rounds is to ask for a trial in each.
func (p *plan) askedTrials() int {
	asked := p.cfg.Bench
	if p.cfg.IsSet("bench.rounds") && !p.cfg.IsSet("bench.trials") {
		return max(asked.Trials, asked.Rounds)
	}
	return asked.Trials
}

func (p *plan) askedRounds() []int { return deal(p.askedTrials(), p.cfg.Bench.Rounds) }

// allowance is how long one scenario may go on starting trials in a job, or 0 for no limit.
func (p *plan) allowance() time.Duration {
	rounds := min(p.askedTrials(), p.cfg.Bench.Rounds)
	return p.cfg.Bench.ScenarioTime / time.Duration(rounds)
}

// chooseRounds returns the trials of each round: those that were asked for, or as many as the budget holds.
// It refuses a budget that cannot hold one trial of everything, even if the forecast errs in its favour.
func (p *plan) chooseRounds(f *forecast) ([]int, error) {
	budget := p.cfg.Bench.Budget
	if budget == 0 {
		return p.askedRounds(), nil
	}
	if fitted := f.fit(p.askedRounds(), budget); len(fitted) > 0 {
		return fitted, nil
	}

	least := []int{1}
	needed := f.rounds(least)
	if needed.Seconds() > guessError*budget.Seconds() {
		return nil, p.cfg.Errorf("bench.budget", "%v is too short, since one trial of each scenario, target and size "+
			"takes about %v; allow more, or run fewer of those", budget, needed.Round(time.Second))
	}
	return least, nil
}

// budgetWarning is empty unless the rounds have fewer trials than were asked for.
func (p *plan) budgetWarning(trialsByRound []int) string {
	if sum(trialsByRound) >= p.askedTrials() {
		return ""
	}
	return fmt.Sprintf("%s %d of the %d trials of each scenario, target and size",
		budgetWarningPrefix, sum(trialsByRound), p.askedTrials())
}

const budgetWarningPrefix = "the budget leaves time for"

func (p *plan) jobsOfRound(round, trials int) []job.Job {
	return listRound(p.cells, p.networks, round, trials)
}
