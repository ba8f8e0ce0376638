package harness

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/clients"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/wait"
)

// enduredLoad is the least number of writes a second under which a cluster is disturbed.
// A stall is felt only by a write.
const enduredLoad = 20

// A DisturbanceKind is something that a cluster should ride out.
type DisturbanceKind string

// The kinds of disturbance.
const (
	Pause DisturbanceKind = "pause"
	Stall DisturbanceKind = "stall"
	// Loss only lets time pass, since packets are lost throughout.
	Loss DisturbanceKind = "loss"
	// Restart kills a process, has a write made without it, and starts it again.
	Restart DisturbanceKind = "restart"
)

// A Disturbance is a fault that is undone again.
type Disturbance struct {
	Kind DisturbanceKind
	Who  scenario.Selector
	// Pick chooses among the processes that Who could mean.
	Pick int
	// After is the wait before it begins.
	After time.Duration
	// Lasts does not apply to a restart.
	Lasts time.Duration
}

// ErrFalseAlarm means that a cluster took a disturbance for a failure.
var ErrFalseAlarm = errors.New("false alarm")

// Endure plays disturbances on a cluster that is being written to, until one causes an election or an expiry.
// The cluster has survived each when Endure asks for the next, and all of them if Endure returns nil.
//
// Every link loses a share of its packets from the first disturbance on, and still does afterwards.
func (c *TestCluster) Endure(ctx context.Context, loss float64, disturbances iter.Seq[Disturbance]) error {
	c.beginRecord()
	err := c.WithinLimit(ctx, func(ctx context.Context) error {
		if err := c.Subject.Settle(ctx); err != nil {
			return err
		}
		return c.observe(ctx)
	})
	if err != nil {
		return err
	}

	writing, stopWriting := context.WithCancel(ctx)
	defer stopWriting()
	// The writers live as long as their context, which the timer ends only if they get no first answer.
	unanswered := time.AfterFunc(c.Shape.WaitLimit, stopWriting)
	plan := c.clientPlan(scenario.Scenario{})
	plan.Load = max(c.Shape.Config.Bench.Load, enduredLoad)
	writers, err := clients.Start(writing, plan)
	unanswered.Stop()
	if err != nil {
		return err
	}
	defer writers.Close()

	if loss > 0 {
		if err := c.Fleet.SetLoss(loss); err != nil {
			return err
		}
	}
	return c.rideOutAll(ctx, disturbances)
}

// rideOutAll gives each disturbance a record of its own, in which any unplanned event is a false alarm.
func (c *TestCluster) rideOutAll(ctx context.Context, disturbances iter.Seq[Disturbance]) error {
	last := "the start"
	for d := range disturbances {
		c.beginRecord()
		err := c.within(ctx, c.Shape.WaitLimit+d.After+d.Lasts, func(ctx context.Context) error {
			var err error
			last, err = c.rideOut(ctx, d)
			return err
		})
		if err := c.explain(ctx, last, err); err != nil {
			return err
		}
	}

	c.beginRecord()
	err := c.WithinLimit(ctx, func(ctx context.Context) error { return c.watch(ctx, c.record.Cluster.FailureTimeout) })
	return c.explain(ctx, last, err)
}

var disturbanceActions = map[DisturbanceKind]scenario.Action{
	Pause:   scenario.Pause,
	Stall:   scenario.Stall,
	Restart: scenario.Kill,
}

// rideOut plays one disturbance, and watches what follows. It returns a phrase for what it did.
func (c *TestCluster) rideOut(ctx context.Context, d Disturbance) (string, error) {
	if d.Kind == Loss {
		wait.For(ctx, d.Lasts)
		return "a spell of lost packets", c.watch(ctx, 0)
	}

	step := scenario.Step{Do: disturbanceActions[d.Kind], Who: []scenario.Selector{d.Who}, Pick: d.Pick, After: d.After}
	fault, err := c.Play(ctx, step, nil)
	role := strings.NewReplacer("any-", "", "store-", "the store's ").Replace(string(d.Who))
	phrase := strings.TrimSpace(fmt.Sprintf("a %s of %s %s", d.Kind, role, strings.Join(fault.Names, ", ")))
	if err != nil {
		return phrase, err
	}

	if d.Kind == Restart {
		return phrase, c.restart(ctx, fault)
	}
	return phrase, c.undoAfter(ctx, fault, d.Lasts)
}

// undoAfter ends a pause or a stall once it has lasted long enough.
func (c *TestCluster) undoAfter(ctx context.Context, fault AimedStep, lasts time.Duration) error {
	undo := scenario.Step{Do: scenario.Resume, Who: fault.Who}
	if fault.Do == scenario.Stall {
		undo = scenario.Step{Do: scenario.Heal}
	}
	undo.After = lasts - clock.Now().Sub(fault.At)
	_, err := c.Play(ctx, undo, nil)

	// The record leaves out this fault, since it would explain the very elections and expiries that are looked for.
	c.firstInjection = len(c.Injections())
	if err != nil {
		return err
	}
	return c.watch(ctx, c.record.Cluster.FailureTimeout/10)
}

// restart brings back a process that has been killed. If it led, the kill explains the election of its successor.
func (c *TestCluster) restart(ctx context.Context, killed AimedStep) error {
	if err := c.awaitWrite(ctx); err != nil {
		return err
	}
	if _, err := c.Play(ctx, scenario.Step{Do: scenario.Start, Who: killed.Who}, nil); err != nil {
		return err
	}
	if err := c.Subject.AwaitServing(ctx, killed.Names...); err != nil {
		return err
	}
	// A new leader gives every session a whole timeout, so an expiry can come that late.
	return c.watch(ctx, c.record.Cluster.FailureTimeout)
}

// watch lets some time pass, and then writes down what has happened.
// It writes to the cluster first: a leader may give up only once it runs again,
// and a write then waits for its successor.
func (c *TestCluster) watch(ctx context.Context, grace time.Duration) error {
	wait.For(ctx, grace)
	if err := c.awaitWrite(ctx); err != nil {
		return err
	}
	return c.observe(ctx)
}

func (c *TestCluster) awaitWrite(ctx context.Context) error {
	limit := c.Shape.RecoveryLimit
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
	defer cancel()

	write := c.Subject.Write
	if c.Fleet.LosesPackets() {
		// Brokers may then lag for as long as clients write, which is no alarm.
		write = c.Subject.Probe
	}
	if _, err := write(ctx); err != nil {
		return fmt.Errorf("a write failed: %w", err)
	}
	return nil
}

// explain returns the record's first false alarm, since that explains any other failure, and otherwise the failure.
func (c *TestCluster) explain(ctx context.Context, after string, failure error) error {
	if failure != nil && ctx.Err() == nil {
		// The failure is reported anyway if the events cannot be read either.
		_ = c.within(ctx, c.Shape.RecoveryLimit, c.readEvents)
	}
	if unplanned := c.record.Unplanned(); len(unplanned) > 0 {
		return falseAlarm(after, unplanned[0].String())
	}
	if failure != nil {
		return fmt.Errorf("after %s, %w", after, failure)
	}
	return nil
}

// FalseAlarm returns an [ErrFalseAlarm] for the first unplanned election or expiry among a trial's flags, or nil.
func FalseAlarm(after string, flags []string) error {
	for _, flag := range flags {
		if event, unplanned := strings.CutPrefix(flag, record.UnplannedPrefix); unplanned {
			return falseAlarm(after, event)
		}
	}
	return nil
}

func falseAlarm(after, event string) error {
	return fmt.Errorf("%w: after %s, an %s", ErrFalseAlarm, after, event)
}
