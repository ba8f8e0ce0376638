package bench

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// An agenda is a job, and the trials that it has left. It outlasts a cluster that fails.
type agenda struct {
	job     job.Job
	pending []job.Series
	// allowance is how long one scenario may go on starting trials, or 0 for no limit.
	allowance time.Duration
	// spent is the time that the current scenario has taken.
	spent time.Duration

	// draw is the next trial's random number. Every trial has one, played or not, so that all targets get the same.
	draw   float64
	random *rand.Rand
}

func newAgenda(j job.Job, allowance time.Duration) *agenda {
	random := j.Random()
	return &agenda{job: j, pending: slices.Clone(j.Trials), allowance: allowance, draw: random.Float64(), random: random}
}

func (a *agenda) done() bool { return len(a.pending) == 0 }

// next returns the scenario of the first trial that is left.
func (a *agenda) next() scenario.Scenario { return a.pending[0].Scenario }

// pause returns the wait before that trial's fault.
func (a *agenda) pause() time.Duration { return pauseBefore(a.next(), a.job.Shape, a.draw) }

// advance takes off the first trial. If its scenario has now used up the allowance, it also drops the rest of that
// scenario's trials, and returns how many those were.
func (a *agenda) advance(took time.Duration) (dropped int) {
	a.draw = a.random.Float64()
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

// pauseBefore turns a random number between 0 and 1 into the wait before a fault.
// No target's heartbeats are more than a third of the failure timeout apart, so the fault lands anywhere between two.
func pauseBefore(sc scenario.Scenario, shape harness.Shape, draw float64) time.Duration {
	timeout := shape.Config.FailureTimeout
	window := timeout / 3
	if sc.Announced() && !shape.Whole {
		// No timeout has to run out after such a fault. A real broker on KRaft still waits for heartbeats.
		window = timeout / 10
	}
	return time.Duration(draw * float64(window))
}
