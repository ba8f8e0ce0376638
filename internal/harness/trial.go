package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/clients"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// An Outcome is what one trial found. bench.Trial says what each field means.
type Outcome struct {
	Phases Phases
	Merged []string
	// Stuck says that the cluster did not recover. The time that it was given counts as detection.
	Stuck bool
	// ControllerZone and StoreZone are where the two leaders were: the last controller, and the store's before the fault.
	ControllerZone, StoreZone string

	EpochBefore, EpochAfter      int64
	Changed, Leaderless, Offline int // partitions
	UnderMinISR                  int
	Worst                        []Hit
	LeaderlessMS, StepDownMS     float64
	StaleRejected                int
	LeaderlessPartitionMS        float64
	// LeavingMS and RejoiningMS are sums over the brokers that were restarted.
	LeavingMS, RejoiningMS float64

	// Felt is nil without clients.
	Felt  *clients.Felt
	Spans []Span
	// ClockError bounds the error of a time between the stamps of two machines.
	ClockError time.Duration

	Usage                   map[spec.Role]host.Usage
	StoreBytes, BrokerBytes int64
	Switch                  emulated.Stats
	Flags                   []string
	// Unplanned covers the cluster's whole life since its last trial, so also the time between the two.
	Unplanned Unplanned
}

// A trial is one scenario being timed.
type trial struct {
	*TestCluster
	Outcome
	timeline
	// stopping is how long the broker that was last released took to get there, and sole what only it could lead.
	stopping float64
	sole     int
	fenced   []int32 // the brokers whose loss was timed
	// limited says that any milestone may be out of reach, as in a user's own scenario.
	limited      bool
	earlierBlows int
	preparedAt   clock.Stamp // when the preparation began
	clocks       host.ClockError
	clients      *clients.Clients
}

// Trial settles the cluster, waits, plays a scenario, times and verifies the recovery, and restores the cluster.
// With an error it returns whatever was measured, and the rig is unfit for more.
func (r *TestCluster) Trial(ctx context.Context, sc scenario.Scenario, pause time.Duration) (Outcome, error) {
	t := &trial{TestCluster: r, limited: sc.Own, earlierBlows: len(r.Injections())}
	t.phases, t.merged = &t.Phases, &t.Merged
	parts, rests := sc, sc.Rests()
	sc = sc.For(Name(r.Shape.Victim), r.Fleet.Names(spec.RoleBroker))
	first := sc.FirstTimed()
	limit := r.Shape.WaitLimit + sc.Waits()
	if sc.Own {
		limit += time.Duration(len(sc.Steps)) * r.Shape.RecoveryLimit
	}
	err := r.within(ctx, limit, func(ctx context.Context) error {
		defer t.stopClients()
		err := t.prepare(ctx, parts)
		controller := t.ledger.controller
		if err == nil {
			err = t.leadUp(ctx, sc.Steps[:first], &sc.Steps[first], pause)
		}
		if err != nil {
			return fmt.Errorf("before the fault: %w", err)
		}
		defer func(began time.Time) { r.lastTrial = time.Since(began) }(time.Now().Add(-pause))
		if err = t.run(ctx, sc.Steps[first:]); err == nil && !t.Stuck {
			t.hearClients(ctx)
			t.Spans = t.spans(controller)
		}
		t.stopClients()
		if err == nil {
			err = t.boundClocks(ctx, sc.Steps[first:])
		}
		audited := err == nil && !t.Stuck && rests && canAudit(r.Fleet.Faults())
		if audited {
			err = t.verify(ctx, sc)
		}
		t.Flags = append(t.Flags, r.ledger.flags...)
		if err != nil {
			return err
		}
		err = r.Restore(ctx)
		if err == nil {
			err = r.look(ctx)
		}
		if err != nil {
			return fmt.Errorf("restore the cluster: %w", err)
		}
		if sc.Emulated() || !audited { // and what the hosts that were cut off bring back must do no harm
			err = t.verify(ctx, sc)
		}
		r.ledger.owed, r.ledger.stormy = nil, false
		return err
	})
	t.Unplanned, r.ledger.Unplanned = r.ledger.Unplanned, Unplanned{}
	if i := slices.IndexFunc(t.Flags, measure.IsUnplanned); err != nil && i >= 0 {
		err = fmt.Errorf("%w (after an %s)", err, t.Flags[i])
	}
	return t.Outcome, err
}

func (t *trial) prepare(ctx context.Context, sc scenario.Scenario) (err error) {
	t.preparedAt = clock.Now()
	if err := t.Subject.Settle(ctx); err != nil {
		return err
	}
	// The last trial's snapshots and compactions take about as long as it did,
	// and heartbeats alone can keep a large cluster from ever looking idle.
	if err := t.Fleet.AwaitIdle(ctx, min(t.lastTrial/5, time.Second), t.lastTrial); err != nil {
		return err
	}
	if t.promises.write, err = t.Subject.Write(ctx); err != nil {
		return err
	}
	if err := t.look(ctx); err != nil {
		return err
	}
	t.Fleet.meter() // for the peaks of those that a step kills
	// The first call takes in the drift since the last trial, and the second has the error of these offsets alone.
	for i := 0; i < 2 && err == nil; i++ {
		t.clocks, err = t.Fleet.SyncClocks(ctx)
	}
	if err != nil {
		return err
	}
	return t.startClients(ctx, sc)
}

// leadUp plays the steps that are not timed, and aims the first that is, so that asking who leads does not disturb it.
// The pause comes before all of them.
func (t *trial) leadUp(ctx context.Context, steps []scenario.Step, first *scenario.Step, pause time.Duration) error {
	if len(steps) > 0 {
		wait.For(ctx, pause)
		pause = 0
	}
	for _, step := range steps {
		if _, err := t.Play(ctx, step, nil); err != nil {
			return err
		}
		if err := t.read(ctx); err != nil {
			return err
		}
		if step.Do == scenario.DeleteTopics {
			t.promises = promises{}
		}
	}
	t.events = nil
	t.EpochBefore = t.ledger.epoch
	t.ledger.flags = nil
	// A broker that expired during the preparation may have lost its partitions, even if it is back.
	if t.ledger.lastExpiry.At > t.preparedAt {
		t.ledger.flags = []string{expiryFlag(t.ledger.lastExpiry.Broker)}
	}

	t.StoreZone = t.Fleet.Member(t.ledger.storeLeader).Zone
	aimed, err := t.Aim(ctx, *first)
	*first = aimed.Step
	if err == nil {
		wait.For(ctx, pause)
	}
	return err
}

// boundClocks compares them again. A start and a request are stamped on this machine, and a signal on its host.
func (t *trial) boundClocks(ctx context.Context, timed []scenario.Step) (err error) {
	t.clocks, err = t.Fleet.SyncClocks(ctx)
	stampedHere := func(s scenario.Step) bool {
		return s.Do == scenario.Start || s.Do == scenario.CreateTopics || slices.Contains(s.Until, scenario.Steady)
	}
	if slices.ContainsFunc(timed, stampedHere) {
		t.ClockError = t.clocks.Here
	}
	t.ClockError = max(t.ClockError, t.clocks.Hosts)
	t.Fleet.FetchLogs()
	return err
}

// canAudit says whether every host that is not isolated is whole, so that the store and the brokers can agree.
func canAudit(f emulated.Faults) bool {
	f.Cuts = slices.DeleteFunc(slices.Clone(f.Cuts), func(c emulated.Cut) bool { return c.From == "" || c.To == "" })
	return f.None()
}

func (t *trial) run(ctx context.Context, steps []scenario.Step) (err error) {
	used, switched, began := t.Fleet.meter(), t.Fleet.meterSwitch(), clock.Now()
	for i := 0; i < len(steps) && err == nil && !t.Stuck; i++ {
		err = t.play(ctx, steps[i])
	}
	t.fold()
	t.Usage, t.ControllerZone = used(), t.Fleet.Member(t.ledger.controller).Zone
	if err == nil {
		t.Switch, err = switched()
	}
	if why := t.Switch.Bottleneck(); why != "" {
		t.Flags = append(t.Flags, why)
	}
	for _, e := range t.events {
		switch e.Kind {
		case trace.Committed:
			t.Changed += e.Changed
			t.StoreBytes += int64(e.Bytes)
		case trace.Applied:
			t.BrokerBytes += int64(e.Bytes)
		case trace.Snapshot:
			if e.At > began && e.At < t.cursor {
				t.Flags = append(t.Flags, "a controller began a snapshot during the trial")
			}
		}
	}
	t.Flags = slices.Compact(t.Flags)
	if err != nil || t.Stuck {
		return err
	}
	ending := slices.DeleteFunc(t.Fleet.Names(), func(name string) bool { return !t.Fleet.toldToEnd(name) })
	return t.Fleet.Await(ctx, host.Gone, ending...)
}

// play gives a fault that a cluster may never get over only so long, and takes it for a result if that is not enough.
func (t *trial) play(ctx context.Context, step scenario.Step) error {
	if !step.Do.Emulated() && !t.limited {
		_, err := t.Play(ctx, step, t.reach)
		return err
	}
	limit := t.Shape.RecoveryLimit
	if slices.Contains(step.Until, scenario.Steady) {
		limit += t.calm()
	}
	limited, cancel := context.WithTimeout(ctx, step.After+limit)
	defer cancel()
	_, err := t.Play(limited, step, t.reach)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		t.Stuck, t.Phases, t.Merged = true, Phases{Detect: clock.Milliseconds(t.Shape.RecoveryLimit)}, nil
		t.Leaderless, t.LeaderlessMS, t.LeaderlessPartitionMS = 0, 0, 0
		return nil
	}
	return err
}

// verify is untimed.
func (t *trial) verify(ctx context.Context, sc scenario.Scenario) error {
	// Read first, so that the promises hold nothing later than the audit does.
	err := t.read(ctx)
	if err != nil {
		return err
	}
	promised := t.promises
	audit, err := t.Subject.Audit(ctx)
	// And again, so that whatever the audit has seen is accounted for.
	if err := errors.Join(err, t.look(ctx)); err != nil {
		return fmt.Errorf("verify: %w", err)
	}
	if t.EpochAfter == 0 {
		t.EpochAfter = audit.Epoch
		t.assess(audit)
	}
	promised.epoch, promised.topology = t.EpochBefore, t.Shape.Topology
	if !t.Stuck && sc.Awaits(scenario.NewController) {
		promised.epoch++
	}
	if err := errors.Join(promised.check(audit), audit.Check(t.Fleet.Live()), CheckFenced(t.events, t.Injections(), t.clocks.Hosts)); err != nil {
		return fmt.Errorf("%w: %w", ErrViolation, err)
	}
	return nil
}

// read takes in what has happened since the last call.
func (r *TestCluster) read(ctx context.Context) error {
	events, err := r.Subject.Events(ctx)
	for _, e := range trace.Only(trace.Committed, events) {
		r.promises.partitionWrites += int64(e.Changed)
	}
	r.ledger.enter(r.Fleet, r.Injections(), events)
	r.events = append(r.events, events...)
	return err
}

// look is read, and also sees who leads a local store, if its members can agree on that.
func (r *TestCluster) look(ctx context.Context) error {
	if err := r.read(ctx); err != nil || len(r.Fleet.Names(spec.RoleStore)) == 0 || !r.Fleet.Faults().None() {
		return err
	}
	leader, err := r.Subject.Leader(ctx, spec.RoleStore)
	if err == nil {
		r.ledger.see(leader)
	}
	return err
}
