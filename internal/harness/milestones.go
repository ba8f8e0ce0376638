package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// eventInterval is how often a trial looks for new events. Times come from the events' own stamps.
	eventInterval = 10 * time.Millisecond
	// stampError is how early a stamp can be: Kafka's have whole milliseconds.
	stampError = clock.Stamp(time.Millisecond)
)

// reach follows the events to a milestone, and gives the time on the way to the phases.
func (t *trial) reach(ctx context.Context, m AimedStep, milestone scenario.Milestone) (err error) {
	if milestone == m.Until[0] {
		t.start(m.At)
	}
	var brokers []int32
	for _, name := range m.Names {
		if member := t.Fleet.Member(name); member.Has(spec.RoleBroker) {
			brokers = append(brokers, member.IDs...)
		}
	}
	t.detector = measure.LaneStore
	if m.Do == scenario.CreateTopics {
		t.detector = measure.LaneClient
	} else if milestone == scenario.Released || milestone == scenario.InSync {
		t.detector = measure.LaneBrokers
	}
	var last backend.Position
	detected := t.Phases.Detect
	switch milestone {
	case scenario.Released:
		return t.release(ctx, brokers[0])
	case scenario.SteppedDown:
		return t.stepDown(ctx)
	case scenario.Resigned:
		// The cluster has recovered, even if the old controller learns nothing until it can reach its store.
		if err := t.resignation(ctx); !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return err
		}
		return nil
	case scenario.Steady:
		return t.steady(ctx)
	case scenario.NewController:
		last, err = t.takeOver(ctx, m)
	case scenario.Fenced:
		last, err = t.fence(ctx, brokers)
	case scenario.InSync:
		last, err = t.rejoin(ctx, brokers)
	case scenario.Created:
		last, err = t.decision(ctx, trace.Admin, 0)
	}
	// Only the last of the writes is followed to the brokers.
	writes := func(next scenario.Milestone) bool { return next != scenario.Resigned && next != scenario.Steady }
	if err != nil || slices.ContainsFunc(m.Until[slices.Index(m.Until, milestone)+1:], writes) {
		return err
	}
	applied, err := t.awaitApplied(ctx, last)
	t.until(&t.phases.Propagate, applied)
	if milestone == scenario.InSync && t.stopping > 0 {
		// Starting the process, and waiting out its old session, are no work of the controller's.
		t.LeavingMS, t.RejoiningMS = t.LeavingMS+t.stopping, t.RejoiningMS+t.elapsedMS()-(t.Phases.Detect-detected)
		if away := t.stopping + t.elapsedMS(); t.sole > 0 {
			t.LeaderlessMS, t.LeaderlessPartitionMS = max(t.LeaderlessMS, away), t.LeaderlessPartitionMS+float64(t.sole)*away
		}
	}
	for i := 0; milestone == scenario.Fenced && i < len(brokers); i++ {
		// What it led has had no leader since the signal.
		t.fenced = append(t.fenced, brokers[i])
		if led, _ := t.holdings(brokers[i]); led > 0 {
			t.Leaderless, t.LeaderlessMS = t.Leaderless+led, t.elapsedMS()
			t.LeaderlessPartitionMS = t.leaderlessSum()
		}
	}
	return err
}

// leaderlessSum adds up how long each partition was without a live leader, as the worst informed broker saw it.
// One of which a broker has not traced a new leader counts until the end.
func (t *trial) leaderlessSum() (worst float64) {
	for _, m := range t.Fleet.Live() {
		sum, left := float64(t.Leaderless)*t.elapsedMS(), t.Leaderless
		for _, e := range t.events {
			if e.Kind == trace.Applied && e.Node == m.IDs[0] && e.At > t.began && e.At < t.cursor {
				led := min(e.Led, left)
				sum, left = sum-float64(led)*clock.Milliseconds(t.cursor.Sub(e.At)), left-led
			}
		}
		worst = max(worst, sum)
	}
	return worst
}

// await returns the first event since the clock last started that matches, once there is one.
func (t *trial) await(ctx context.Context, what string, match func(trace.Event) bool) (trace.Event, error) {
	for seen := 0; ; {
		if i := slices.IndexFunc(t.events[seen:], func(e trace.Event) bool { return e.At > t.began-stampError-clock.Stamp(t.clocks.Hosts) && match(e) }); i >= 0 {
			return t.events[seen+i], nil
		}
		seen = len(t.events)
		wait.For(ctx, eventInterval)
		if err := cmp.Or(t.read(ctx), context.Cause(ctx)); err != nil {
			return trace.Event{}, fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

func (t *trial) awaitCommit(ctx context.Context, cause trace.Cause, broker int32) (trace.Event, error) {
	return t.await(ctx, fmt.Sprintf("the controller's commit (%s, broker %d)", cause, broker), func(e trace.Event) bool {
		return e.Kind == trace.Committed && e.Cause == cause && e.Broker == broker
	})
}

// decision times one commit, and counts the wait for it as detection.
func (t *trial) decision(ctx context.Context, cause trace.Cause, broker int32) (backend.Position, error) {
	e, err := t.awaitCommit(ctx, cause, broker)
	t.commit(&t.phases.Detect, e)
	return e.Position, err
}

// awaitApplied returns the moment at which the last live broker reached a position.
func (t *trial) awaitApplied(ctx context.Context, at backend.Position) (last clock.Stamp, err error) {
	for _, m := range t.Fleet.Live() {
		e, err := t.await(ctx, fmt.Sprintf("broker %s to apply position %s", m.Name, at), func(e trace.Event) bool {
			return e.Kind == trace.Applied && e.Node == m.IDs[0] && e.Position.Compare(at) >= 0
		})
		if err != nil {
			return 0, err
		}
		last = max(last, e.At)
	}
	return last, nil
}

// holdings counts the partitions that prefer a broker, and those that have no other replica.
func (t *trial) holdings(broker int32) (led, sole int) {
	for _, topic := range t.Shape.Topology.Topics {
		preferring, alone := topic.Holdings(broker)
		led, sole = led+preferring, sole+alone
	}
	return led, sole
}

func (t *trial) fence(ctx context.Context, brokers []int32) (last backend.Position, err error) {
	for _, id := range brokers {
		at, err := t.decision(ctx, trace.Expire, id)
		if err != nil {
			return last, err
		}
		if at.Compare(last) > 0 {
			last = at
		}
	}
	return last, nil
}

// takeOver follows a new controller from its election to its last write before it serves.
func (t *trial) takeOver(ctx context.Context, m AimedStep) (last backend.Position, err error) {
	if m.Do == scenario.Freeze {
		t.began = 0 // it stopped itself before the player could see it
		frozen, err := t.await(ctx, "the controller to stop itself", func(e trace.Event) bool { return e.Kind == trace.Frozen })
		t.start(frozen.At)
		if err != nil {
			return last, err
		}
	}
	active, err := t.await(ctx, "a new controller", func(e trace.Event) bool { return e.Kind == trace.Active && e.Epoch > t.EpochBefore })
	if err != nil {
		return last, err
	}
	return t.election(active.Epoch), nil
}

// election gives the phases what an epoch's controller did before it served, and returns its last write.
func (t *trial) election(epoch int64) (last backend.Position) {
	for _, e := range t.events {
		switch {
		case e.Epoch != epoch:
		case e.Kind == trace.Elected:
			t.until(&t.phases.Detect, e.At)
		case e.Kind == trace.Loaded:
			t.until(&t.phases.Load, e.At)
		case e.Kind == trace.Committed && (e.Cause == trace.NewTerm || e.Cause == trace.Settle):
			t.commit(&t.phases.Decide, e)
			last = e.Position
		}
	}
	return last
}

// rejoin follows brokers that have just been launched until they are back in every ISR.
// Starting, and waiting out an old session, count as detection.
func (t *trial) rejoin(ctx context.Context, brokers []int32) (backend.Position, error) {
	var unfenced clock.Stamp
	for _, id := range brokers {
		e, err := t.awaitCommit(ctx, trace.Unfence, id)
		if err != nil {
			return backend.Position{}, err
		}
		unfenced = max(unfenced, e.At)
	}
	last, err := t.await(ctx, "full ISRs", func(e trace.Event) bool {
		return e.Kind == trace.Committed && e.Cause != trace.Admin && e.At >= unfenced && e.UnderReplicated == 0 && e.Offline == 0
	})
	all, offline := len(brokers) == len(t.Shape.Brokers), false
	for _, e := range trace.Only(trace.Committed, t.events) {
		if e.At <= t.cursor || e.At > last.At || e.Cause == trace.Admin {
			continue
		}
		waited := &t.phases.Propagate
		if e.Cause == trace.Register || e.Cause == trace.Expire {
			waited = &t.phases.Detect
		}
		t.commit(waited, e)
		// After all were down, every partition has a live leader once no old run is left, and none is offline.
		if all && (e.Cause == trace.Expire || offline) {
			t.Leaderless, t.LeaderlessMS = t.Shape.Partitions, clock.Milliseconds(e.At.Sub(t.began))
		}
		offline = e.Offline > 0
	}
	return last.Position, err
}

// resignation times how long the old controller takes to give up its term. It adds to no phase.
func (t *trial) resignation(ctx context.Context) error {
	resigned, err := t.await(ctx, "the old controller to step down", func(e trace.Event) bool { return e.Kind == trace.Resigned && e.Epoch == t.EpochBefore })
	if err == nil {
		t.StepDownMS = clock.Milliseconds(resigned.At.Sub(t.began))
	}
	return err
}

// stepDown follows a deposed controller that has been resumed with a write in hand.
func (t *trial) stepDown(ctx context.Context) error {
	stale := func(e trace.Event) bool { return e.Epoch == t.EpochBefore && e.At > t.began }
	if err := t.resignation(ctx); err != nil {
		return err
	}
	if _, err := t.await(ctx, "the outcome of the zombie's commit", func(e trace.Event) bool { return stale(e) && e.Cause != "" }); err != nil {
		return err
	}
	// Once it follows its successor, nothing of its old term is still on its way.
	if err := errors.Join(t.Subject.Settle(ctx), t.read(ctx)); err != nil {
		return err
	}
	for _, e := range t.events {
		switch {
		case !stale(e):
		case e.Kind == trace.Refused || e.Kind == trace.Rejected:
			t.StaleRejected++
		case e.Kind == trace.Committed:
			return fmt.Errorf("%w: the store accepted a deposed controller's write", ErrViolation)
		case e.Kind == trace.Applied:
			return fmt.Errorf("%w: a broker accepted a deposed controller's update", ErrViolation)
		case e.Kind == trace.Abandoned:
			return errors.New("the store did not answer the deposed controller's write, so its refusal was not tested")
		}
	}
	return nil
}
