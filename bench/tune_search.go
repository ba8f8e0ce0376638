package bench

// This file runs one target's jobs of [Tune], until a candidate holds.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/stats"
)

// maxBroken is how many clusters may fail without a false alarm. A longer timeout seldom mends such a failure.
const maxBroken = 2

var errBudget = errors.New("the budget ran out")

// reserve is the part of a budget that is kept for cleaning up.
func reserve(budget time.Duration) time.Duration { return min(budget/10, 3*time.Second) }

// run fills in the advice within a budget. It returns what cut it short, if anything did.
func (t *tuner) run(ctx context.Context, clusters job.Runner, budget time.Duration) error {
	if t.advice.Verdict == Unsafe {
		return nil
	}
	// A cluster that never comes up must not use the whole budget.
	clusters.StartLimit = (budget / 3).Round(time.Millisecond)
	clusters.StartLimitErr = fmt.Errorf("gave up after %v, a third of the budget", clusters.StartLimit)
	limited, cancel := context.WithTimeoutCause(ctx, budget-reserve(budget), errBudget)
	defer cancel()

	err := t.search(limited, &clusters, budget)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		t.advice.Unfinished = "interrupted"
	case limited.Err() != nil:
		t.advice.Unfinished = errBudget.Error()
	default:
		t.advice.Unfinished = err.Error()
	}
	return err
}

// search climbs the candidates. A timeout that is too short mostly fails within a few disturbances.
func (t *tuner) search(ctx context.Context, clusters *job.Runner, budget time.Duration) error {
	deadline, _ := ctx.Deadline()
	broken := 0
	for _, j := range t.jobs {
		if clock.Milliseconds(j.Timeout()) <= t.advice.FailedAtMS {
			// A user's own store has granted a longer timeout than it was asked for, and even that has failed.
			continue
		}
		if t.schedule.leastTime(t.asked.Disturbances, j.Timeout()) > time.Until(deadline) {
			return errBudget
		}

		c := newCandidate(t, j, budget)
		c.say("starting")
		err := clusters.Run(ctx, j, c)
		end := c.classify(ctx, err)
		switch end {
		case held:
			t.accept(c)
			return err
		case undecided:
			t.advice.Tried = append(t.advice.Tried, c.attempt)
			return err
		case broke:
			broken++
		}

		t.rejectCandidate(c, err)
		switch {
		case end == violated:
			return err
		case t.judging() && end == falseAlarm:
			t.advice.Verdict = Unsafe
			return nil
		case t.judging() || broken == maxBroken:
			return errors.New("the cluster failed for another cause than a false alarm")
		case c.store.FailureTimeout < j.Timeout():
			return fmt.Errorf("the store grants no timeout over %v", c.store.FailureTimeout)
		}
	}
	return errors.New("no timeout is left to try")
}

// rejectCandidate notes why a candidate has failed, and tells the user.
func (t *tuner) rejectCandidate(c *candidate, failure error) {
	c.attempt.Failure = strings.TrimPrefix(failure.Error(), harness.ErrFalseAlarm.Error()+": ")
	t.reject(c.attempt)
	t.opts.Progress(Progress{Doing: t.advice.Target, Figures: c.label() + ": " + c.attempt.Failure})
}

func (t *tuner) reject(attempt Attempt) {
	t.advice.Tried = append(t.advice.Tried, attempt)
	t.advice.FailedAtMS = attempt.FailureTimeoutMS
	// This failure is now what rules out anything shorter.
	t.advice.Floor = ""
}

func (t *tuner) accept(c *candidate) {
	a := &t.advice
	a.Tried = append(a.Tried, c.attempt)
	a.Verdict = Safe
	a.FailureTimeoutMS = c.attempt.FailureTimeoutMS

	a.Disturbances = c.attempt.Survived
	a.FalseAlarmBound = falseAlarmBound(a.Disturbances)
	a.Played = map[string]int{}
	for i := range a.Disturbances {
		a.Played[string(t.schedule.at(i).Kind)]++
	}

	a.Failovers = len(c.failoversMS)
	if a.Failovers > 0 {
		a.FailoverMS = stats.Median(c.failoversMS)
	}

	maps.Copy(a.Settings, c.store.Timers)
	a.Changes = storeChanges(c.store)
	if !isKafka(t.cell.target) {
		a.Changes = append(a.Changes, nodeChange(c.store))
	}
}
