package bench

// This file has the runs of [Tune]: one fresh cluster for each candidate, until one holds.

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
)

const (
	failovers = 3
	// maxBroken is how many clusters may fail without a false alarm. A longer timeout seldom mends that.
	maxBroken = 2
)

var errBudget = errors.New("the budget ran out")

// reserve is the part of a budget that is kept for cleaning up.
func reserve(budget time.Duration) time.Duration { return min(budget/10, 3*time.Second) }

// run fills in the advice within a budget. It returns what cut it short, if anything did.
func (t *tuner) run(ctx context.Context, budget time.Duration) error {
	if t.advice.Verdict == Unsafe {
		return nil
	}
	limited, cancel := context.WithTimeoutCause(ctx, budget-reserve(budget), errBudget)
	defer cancel()
	err := t.search(limited, budget)
	switch {
	case err == nil:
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
func (t *tuner) search(ctx context.Context, budget time.Duration) error {
	deadline, _ := ctx.Deadline()
	broken := 0
	for _, timeout := range t.candidates {
		if clock.Milliseconds(timeout) <= t.advice.FailedAtMS { // a user's own store granted a longer one already
			continue
		}
		if t.schedule.leastTime(t.cfg.Tune.Disturbances, timeout) > time.Until(deadline) {
			return errBudget
		}
		c := t.newCandidate(timeout, budget)
		err := c.try(ctx)
		cutShort := errors.Is(err, errBudget) || ctx.Err() != nil || t.hosts.Err() != nil
		alarm := errors.Is(err, harness.ErrFalseAlarm)
		switch {
		case alarm || errors.Is(err, ErrViolation):
		case c.endured && (err == nil || cutShort):
			t.accept(c)
			return err
		case cutShort:
			t.advice.Tried = append(t.advice.Tried, c.attempt)
			return err
		default:
			broken++
		}

		c.attempt.Failure = strings.TrimPrefix(err.Error(), harness.ErrFalseAlarm.Error()+": ")
		t.reject(c.attempt)
		figures := fmt.Sprintf("%s at %v: %s", t.advice.Target, c.store.FailureTimeout, c.attempt.Failure)
		t.opts.Progress(Progress{Doing: t.advice.Target, Figures: figures})
		switch {
		case errors.Is(err, ErrViolation):
			return err
		case t.judging() && alarm:
			t.advice.Verdict = Unsafe
			return nil
		case t.judging() || broken == maxBroken:
			return errors.New("the cluster failed for another cause than a false alarm")
		case c.store.FailureTimeout < timeout:
			return fmt.Errorf("the store grants no timeout over %v", c.store.FailureTimeout)
		}
	}
	return errors.New("no timeout is left to try")
}

func (t *tuner) reject(attempt Attempt) {
	t.advice.Tried = append(t.advice.Tried, attempt)
	t.advice.FailedAtMS = attempt.FailureTimeoutMS
	t.advice.Floor = "" // this failure is what rules out anything shorter now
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
		a.FailoverMS = median(c.failoversMS)
	}
	maps.Copy(a.Settings, c.store.Timers)
	_, reference := t.cell.target.(harness.Reference)
	a.Changes = rollout(c.store, !reference)
}

// A candidate is one cluster at one timeout.
type candidate struct {
	tuner   *tuner
	session *session
	budget  time.Duration // the whole search's
	// store is what the running store says of itself. A user's own may grant another timeout than was asked for.
	store backend.Report

	attempt Attempt
	// endured says that it has survived enough disturbances, and the watch after the last.
	endured     bool
	failoversMS []float64
}

func (t *tuner) newCandidate(timeout, budget time.Duration) *candidate {
	// The loss begins with the disturbances. Any earlier, it could keep the cluster from starting.
	network := t.networks[0]
	network.Loss = 0
	s := &session{
		runner: t.runner,
		cell:   t.cell,
		shape:  t.cell.size.on(network, timeout),
		random: rand.New(rand.NewPCG(uint64(t.cfg.Bench.Seed), 0)), // every target draws the same gaps
	}
	s.timeout = timeout
	return &candidate{
		tuner:   t,
		session: s,
		budget:  budget,
		store:   backend.Report{FailureTimeout: timeout},
		attempt: Attempt{FailureTimeoutMS: clock.Milliseconds(timeout)},
	}
}

func (c *candidate) say(doing string) {
	c.tuner.opts.Progress(Progress{Doing: fmt.Sprintf("%s at %v: %s", c.tuner.advice.Target, c.store.FailureTimeout, doing)})
}

// try disturbs a fresh cluster, and times its failovers if it survives.
func (c *candidate) try(ctx context.Context) (err error) {
	s := c.session
	if err := s.makeDir(); err != nil {
		return err
	}
	defer func() {
		s.failed = errors.Is(err, ErrViolation)
		err = errors.Join(err, s.cleanUp())
	}()
	rig, err := c.start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rig.Close()) }()
	c.store = rig.Subject.Report()
	c.attempt.FailureTimeoutMS = clock.Milliseconds(c.store.FailureTimeout)

	asked := c.tuner.cfg.Tune.Disturbances
	err = rig.Endure(ctx, c.tuner.demand.loss, c.disturbances(ctx))
	if err != nil {
		return err
	}
	c.endured = true
	err = c.timeFailovers(ctx, rig)
	if err == nil && c.attempt.Survived < c.tuner.schedule.wanted(asked) {
		return errBudget
	}
	return err
}

// start keeps a cluster that never comes up from using the whole budget.
func (c *candidate) start(ctx context.Context) (*harness.TestCluster, error) {
	c.say("starting")
	limit := (c.budget / 3).Round(time.Millisecond)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v, a third of the budget", limit))
	defer cancel()
	return harness.Start(ctx, c.session.target, c.session.shape, string(c.session.dir))
}

// disturbances yields the required ones, and then the rest for as long as that leaves time for the failovers.
func (c *candidate) disturbances(ctx context.Context) iter.Seq[harness.Disturbance] {
	schedule, asked := c.tuner.schedule, c.tuner.cfg.Tune.Disturbances
	timeout := c.store.FailureTimeout
	deadline, _ := ctx.Deadline()
	// That is the watch after the last disturbance, and then the failovers.
	kept := timeout + min(10*time.Second+3*failovers*timeout, c.budget/3)
	return func(yield func(harness.Disturbance) bool) {
		for c.attempt.Survived < schedule.wanted(asked) {
			d := schedule.at(c.attempt.Survived)
			if c.attempt.Survived >= schedule.required(asked) && time.Until(deadline) < d.Lasts+kept {
				return
			}
			c.say(fmt.Sprintf("%d of %d disturbances survived", c.attempt.Survived, schedule.wanted(asked)))
			d.Pick = c.session.random.IntN(1 << 16)
			d.After = time.Duration(c.session.random.Float64() * float64(longestGap(timeout)))
			if !yield(d) {
				return
			}
			c.attempt.Survived++
		}
	}
}

func (c *candidate) timeFailovers(ctx context.Context, rig *harness.TestCluster) error {
	for range failovers {
		c.say("timing a failover")
		trial, err := c.session.trial(ctx, rig, c.session.scenarios[0])
		if err != nil {
			return fmt.Errorf("in a failover: %w", err)
		}
		err = harness.FalseAlarm("a failover", trial.Flags)
		if err != nil {
			return err
		}
		c.failoversMS = append(c.failoversMS, trial.TotalMS)
	}
	return nil
}
