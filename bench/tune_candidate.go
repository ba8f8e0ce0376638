package bench

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// A candidate is one cluster of [Tune], at one failure timeout. It implements job.Task.
type candidate struct {
	tuner  *tuner
	job    job.Job
	random *rand.Rand
	// budget is that of the target's whole search.
	budget time.Duration
	// store is what the running store says of itself. A user's own may grant another timeout than was asked for.
	store backend.Report

	attempt Attempt
	// endured says that the cluster has survived enough disturbances, and the watch after the last.
	endured     bool
	failoversMS []float64
}

func newCandidate(t *tuner, j job.Job, budget time.Duration) *candidate {
	return &candidate{
		tuner:   t,
		job:     j,
		random:  j.Random(),
		budget:  budget,
		store:   backend.Report{FailureTimeout: j.Timeout()},
		attempt: Attempt{FailureTimeoutMS: clock.Milliseconds(j.Timeout())},
	}
}

func (c *candidate) label() string {
	return fmt.Sprintf("%s at %v", c.job.Target, c.store.FailureTimeout)
}

func (c *candidate) say(doing string) { c.tuner.opts.say(c.label() + ": " + doing) }

// Play disturbs the cluster, and times its failovers if it survives.
func (c *candidate) Play(ctx context.Context, cluster *harness.TestCluster) error {
	c.store = cluster.Subject.Report()
	c.attempt.FailureTimeoutMS = clock.Milliseconds(c.store.FailureTimeout)

	if err := cluster.Endure(ctx, c.tuner.demand.loss, c.disturbances(ctx)); err != nil {
		return err
	}
	c.endured = true

	for _, series := range c.job.Trials {
		for range series.Count {
			if err := c.timeFailover(ctx, cluster, series.Scenario); err != nil {
				return err
			}
		}
	}
	if c.attempt.Survived < c.tuner.schedule.wanted(c.tuner.asked.Disturbances) {
		return errBudget
	}
	return nil
}

// Finish keeps logs only of a violation, since false alarms are what a search expects.
func (c *candidate) Finish(_ context.Context, outcome job.Outcome) (job.Keep, error) {
	if errors.Is(outcome.Err, ErrViolation) {
		return job.KeepLogs, outcome.Err
	}
	return job.KeepNothing, outcome.Err
}

// disturbances yields the required ones, and then the rest for as long as that leaves time for the failovers.
func (c *candidate) disturbances(ctx context.Context) iter.Seq[harness.Disturbance] {
	schedule := c.tuner.schedule
	wanted := schedule.wanted(c.tuner.asked.Disturbances)
	required := schedule.required(c.tuner.asked.Disturbances)

	timeout := c.store.FailureTimeout
	lastWatch := timeout
	failovers := min(10*time.Second+3*timedFailovers*timeout, c.budget/3)
	deadline, _ := ctx.Deadline()

	return func(yield func(harness.Disturbance) bool) {
		for c.attempt.Survived < wanted {
			next := schedule.at(c.attempt.Survived)
			fits := time.Until(deadline) >= next.Lasts+lastWatch+failovers
			if c.attempt.Survived >= required && !fits {
				return
			}
			c.say(fmt.Sprintf("%d of %d disturbances survived", c.attempt.Survived, wanted))
			next.Pick = c.random.IntN(1 << 16)
			next.After = time.Duration(c.random.Float64() * float64(longestGap(timeout)))
			if !yield(next) {
				return
			}
			c.attempt.Survived++
		}
	}
}

func (c *candidate) timeFailover(ctx context.Context, cluster *harness.TestCluster, sc scenario.Scenario) error {
	c.say("timing a failover")
	blank := blankTrial(c.job, c.tuner.cell.about, sc)
	pause := pauseBefore(sc, c.job.Shape, c.random.Float64())
	trial, _, err := runTrial(ctx, cluster, blank, sc, pause)
	if err != nil {
		return fmt.Errorf("in a failover: %w", err)
	}
	if err := harness.FalseAlarm("a failover", trial.Flags); err != nil {
		return err
	}
	c.failoversMS = append(c.failoversMS, trial.TotalMS)
	return nil
}

// An ending is what became of a candidate.
type ending int

const (
	// held means that the cluster survived enough disturbances, even if its failovers were cut short.
	held ending = iota
	// undecided means that the budget, the user or a lost host cut it short before that.
	undecided
	// falseAlarm means that the cluster took a disturbance for a failure.
	falseAlarm
	// violated means that the cluster did what it must never do.
	violated
	// broke means that the cluster failed for any other cause.
	broke
)

// classify takes the error with which the candidate's job has ended.
func (c *candidate) classify(ctx context.Context, err error) ending {
	hostLost := c.job.Shape.Hosting().Err() != nil
	cutShort := errors.Is(err, errBudget) || ctx.Err() != nil || hostLost
	switch {
	case errors.Is(err, ErrViolation):
		return violated
	case errors.Is(err, harness.ErrFalseAlarm):
		return falseAlarm
	case c.endured && (err == nil || cutShort):
		return held
	case cutShort:
		return undecided
	}
	return broke
}
