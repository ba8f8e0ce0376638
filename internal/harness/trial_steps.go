package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// ErrNothingToAffect marks a trial in which a step would have done nothing, or had nothing to wait for.
var ErrNothingToAffect = errors.New("the step would change nothing")

// playSteps plays a scenario's steps until one times out. The pause comes before the first.
func (c *TestCluster) playSteps(
	ctx context.Context, sc scenario.Scenario, steps []scenario.Step, pause time.Duration,
) error {
	steps = slices.Clone(steps)
	steps[0].After += pause

	firstTimed := sc.FirstTimed()
	for _, step := range steps[:firstTimed] {
		if err := c.playStep(ctx, sc, step); err != nil {
			return fmt.Errorf("before the fault: %w", err)
		}
	}

	usage := c.Fleet.meter()
	switched := c.Fleet.meterSwitch()
	for _, step := range steps[firstTimed:] {
		if err := c.playStep(ctx, sc, step); err != nil {
			return err
		}
		if c.record.TimedOut() {
			break
		}
	}

	var err error
	c.record.Usage = usage()
	c.record.Switch, err = switched()
	return err
}

// playStep waits, acts, waits for the step's milestones, and writes it all down.
func (c *TestCluster) playStep(ctx context.Context, sc scenario.Scenario, step scenario.Step) error {
	aimed, err := c.waitAndAim(ctx, step)
	if err == nil {
		err = errors.Join(c.checkEffect(aimed), c.checkNamesController(step, aimed))
	}
	if err != nil {
		number := len(c.record.Steps)%len(sc.Steps) + 1
		return fmt.Errorf("step %d (%s): %w", number, step.Do, err)
	}

	// A cluster may never get over a fault of the network, one of the user's own, or the loss of a primary.
	// That is a result, not a failure.
	stepCtx := ctx
	if sc.Own || step.Do.Emulated() || c.record.Cluster.LosesPrimary(step.Do, aimed.Names) {
		var cancel context.CancelFunc
		stepCtx, cancel = context.WithTimeout(ctx, c.recoveryLimit(step))
		defer cancel()
	}

	played := record.Step{Do: step.Do, Until: step.Until, Leaders: c.leaders}
	err = c.actAndAwait(stepCtx, aimed, &played)
	outOfTime := stepCtx.Err() != nil && ctx.Err() == nil
	if err != nil && outOfTime && len(step.Until) > 0 {
		played.TimedOut = true
		err = nil
	}
	played.EventsRead = len(c.record.Events)
	c.record.Steps = append(c.record.Steps, played)
	if err != nil || played.TimedOut {
		return err
	}
	return checkStep(c.record, played)
}

func (c *TestCluster) recoveryLimit(step scenario.Step) time.Duration {
	limit := c.Shape.RecoveryLimit
	if step.Awaits(scenario.Steady) {
		limit += c.record.Cluster.SteadyFor()
	}
	return limit
}

// waitAndAim lets the wait before a step pass, and finds the step's processes.
func (c *TestCluster) waitAndAim(ctx context.Context, step scenario.Step) (AimedStep, error) {
	// The first step is aimed before its wait, so that asking who leads does not disturb the trial.
	var early *AimedStep
	if len(c.record.Steps) == 0 {
		aimed, err := c.aimWithinLimit(ctx, step)
		if err != nil {
			return aimed, err
		}
		early = &aimed
	}

	leaders := c.leaders
	if step.After > 0 && !wait.For(ctx, step.After) {
		return AimedStep{}, context.Cause(ctx)
	}
	if err := c.readEvents(ctx); err != nil {
		return AimedStep{}, err
	}

	if early != nil && c.leaders == leaders {
		return *early, nil
	}
	return c.aimWithinLimit(ctx, step)
}

// aimWithinLimit gives up on a leader that the earlier steps have left no quorum to elect.
func (c *TestCluster) aimWithinLimit(ctx context.Context, step scenario.Step) (AimedStep, error) {
	if len(c.record.Steps) == 0 {
		return c.Aim(ctx, step)
	}

	limit := c.Shape.RecoveryLimit
	noLeader := fmt.Errorf("%w, since nobody has led for %v", ErrNothingToAffect, limit)
	limited, cancel := context.WithTimeoutCause(ctx, limit, noLeader)
	defer cancel()

	aimed, err := c.Aim(limited, step)
	if err != nil && limited.Err() != nil {
		return aimed, context.Cause(limited)
	}
	if err != nil {
		return aimed, err
	}
	// The step may have waited for an election, which must be known before its controller is harmed.
	return aimed, c.readEvents(ctx)
}

// checkEffect refuses a step whose time would mean nothing.
func (c *TestCluster) checkEffect(step AimedStep) error {
	if len(step.Missed) > 0 {
		who := Describe(string(step.Missed[0]))
		return fmt.Errorf("%w: there is no %s that it can still affect", ErrNothingToAffect, who)
	}
	if step.Do == scenario.Heal && c.Fleet.Faults().None() {
		return fmt.Errorf("%w: no link or disk has a fault", ErrNothingToAffect)
	}

	if step.Awaits(scenario.Fenced) {
		fenced := c.record.Fenced(record.Step{})
		for _, broker := range c.record.Cluster.BrokersIn(step.Names...) {
			if fenced[broker] {
				return fmt.Errorf("%w: broker %d is fenced already", ErrNothingToAffect, broker)
			}
		}
	}
	return nil
}

// checkNamesController refuses to wait for a new controller after a fault of names that leave out the active one.
func (c *TestCluster) checkNamesController(step scenario.Step, aimed AimedStep) error {
	byWord := step.Selects(scenario.Controller, scenario.ControllerZone, scenario.StoreLeader)
	if !step.Do.Fault() || !step.Awaits(scenario.NewController) || byWord {
		return nil
	}
	if !slices.Contains(aimed.Names, c.leaders.Controller) {
		return fmt.Errorf("%w: the controller is %s, so no new one need follow; wait until steady",
			ErrNothingToAffect, Describe(c.leaders.Controller))
	}
	return nil
}

// actAndAwait does a step's action and waits for its milestones, filling in what the record keeps of it.
func (c *TestCluster) actAndAwait(ctx context.Context, aimed AimedStep, played *record.Step) error {
	injections, err := c.inject(ctx, &aimed)
	c.recordInjections()
	played.At = aimed.At
	if err != nil {
		return err
	}

	for _, injection := range injections {
		if !slices.Contains(played.Processes, injection.Process) {
			played.Processes = append(played.Processes, injection.Process)
		}
	}
	played.Live = c.liveAfter(*played)

	if len(aimed.Until) > 0 {
		return c.awaitMilestones(ctx, played)
	}
	if err := c.awaitEffect(ctx, aimed); err != nil {
		return err
	}
	if aimed.Do == scenario.DeleteTopics {
		// What the cluster acknowledged of the old topics is gone with them.
		err = c.readEvents(ctx)
		c.acknowledged = acknowledged{}
	}
	return err
}

// liveAfter returns the node ids of the broker processes that are live once a step's action has taken effect.
// The state of the step's own processes may not show that yet.
func (c *TestCluster) liveAfter(step record.Step) []int32 {
	var live []int32
	for _, name := range c.Fleet.Names(spec.RoleBroker) {
		runs := c.Fleet.Runs(name)
		affected := slices.Contains(step.Processes, name)
		switch {
		case affected && step.Do.TakesDown():
			runs = false
		case affected && step.Do.Revives():
			runs = !c.Fleet.ToldToEnd(name) && !c.Fleet.Faults().Isolated(name)
		}
		if runs {
			live = append(live, c.Fleet.Member(name).IDs[0])
		}
	}
	return live
}
