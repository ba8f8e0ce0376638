package bench

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// An assignment is a job, and how far it has come.
type assignment struct {
	job    job.Job
	todo   *agenda
	random *rand.Rand
}

func newAssignment(j job.Job, allowance time.Duration) *assignment {
	return &assignment{job: j, todo: newAgenda(j.Trials, allowance), random: j.Random()}
}

// An agenda is the trials that one job has left.
type agenda struct {
	pending []job.Series
	// allowance is how long one scenario may go on starting trials, or 0 for no limit.
	allowance time.Duration
	// spent is the time that the current scenario has taken.
	spent time.Duration
}

func newAgenda(trials []job.Series, allowance time.Duration) *agenda {
	return &agenda{pending: slices.Clone(trials), allowance: allowance}
}

func (a *agenda) done() bool { return len(a.pending) == 0 }

// next returns the scenario of the first trial that is left.
func (a *agenda) next() scenario.Scenario { return a.pending[0].Scenario }

// advance takes off the first trial. If its scenario has now used up the allowance, it also drops the rest of that
// scenario's trials, and returns how many those were.
func (a *agenda) advance(took time.Duration) (dropped int) {
	current := &a.pending[0]
	current.Count--
	a.spent += took
	outOfTime := a.allowance > 0 && a.spent >= a.allowance
	if current.Count > 0 && !outOfTime {
		return 0
	}
	a.pending = a.pending[1:]
	a.spent = 0
	return current.Count
}
