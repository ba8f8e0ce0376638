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
// The cluster has survived each when it asks for the next, and all of them if Endure returns nil.
//
// Every link loses that share of its packets from the first disturbance on, and still does afterwards.
func (r *TestCluster) Endure(ctx context.Context, loss float64, disturbances iter.Seq[Disturbance]) error {
	err := r.WithinLimit(ctx, func(ctx context.Context) error { return errors.Join(r.Subject.Settle(ctx), r.look(ctx)) })
	if err != nil {
		return err
	}
	r.ledger.flags = nil

	// The writers live as long as this context, which the timer ends only if they get no first answer.
	writing, cancel := context.WithCancel(ctx)
	defer cancel()
	unanswered := time.AfterFunc(r.Shape.WaitLimit, cancel)
	load := max(r.Shape.Config.Bench.Load, enduredLoad)
	writers, err := clients.Start(writing, r.clientPlan(false, load, scenario.Scenario{}))
	unanswered.Stop()
	if err != nil {
		return err
	}
	defer writers.Close()

	if loss > 0 {
		err := r.Fleet.SetLoss(loss)
		if err != nil {
			return err
		}
	}
	timeout := r.Subject.Report().FailureTimeout
	last := "the start"
	for d := range disturbances {
		err := r.within(ctx, r.Shape.WaitLimit+d.After+d.Lasts, func(ctx context.Context) (err error) {
			last, err = r.rideOut(ctx, d, timeout)
			return err
		})
		if err != nil || r.ledger.flags != nil {
			return r.blame(ctx, last, err)
		}
	}
	err = r.WithinLimit(ctx, func(ctx context.Context) error { return r.watch(ctx, timeout) })
	return r.blame(ctx, last, err)
}

// rideOut plays one disturbance, and watches what follows. It returns a phrase for what it did.
func (r *TestCluster) rideOut(ctx context.Context, d Disturbance, timeout time.Duration) (what string, err error) {
	if d.Kind == Loss {
		wait.For(ctx, d.Lasts)
		return "a spell of lost packets", r.watch(ctx, 0)
	}
	actions := map[DisturbanceKind]scenario.Action{Pause: scenario.Pause, Stall: scenario.Stall, Restart: scenario.Kill}
	fault := scenario.Step{Do: actions[d.Kind], Who: []scenario.Selector{d.Who}, Pick: d.Pick, After: d.After}
	m, err := r.Play(ctx, fault, nil)
	part := strings.NewReplacer("any-", "", "store-", "the store's ").Replace(string(d.Who))
	what = strings.TrimSpace(fmt.Sprintf("a %s of %s %s", d.Kind, part, strings.Join(m.Names, ", ")))
	if err != nil {
		return what, err
	}
	if d.Kind == Restart {
		return what, r.restart(ctx, m, timeout)
	}

	undo := scenario.Step{Do: scenario.Resume, Who: m.Who, After: d.Lasts - clock.Now().Sub(m.At)}
	if d.Kind == Stall {
		undo = scenario.Step{Do: scenario.Heal, After: undo.After}
	}
	_, err = r.Play(ctx, undo, nil)
	// The ledger never hears of a pause or a stall, since it would excuse what follows from them.
	r.ledger.entered = len(r.Injections())
	if err != nil {
		return what, err
	}
	return what, r.watch(ctx, timeout/10)
}

// restart brings back a process that has been killed. If it led, the ledger excuses the election of its successor.
func (r *TestCluster) restart(ctx context.Context, killed AimedStep, timeout time.Duration) error {
	err := r.awaitWrite(ctx)
	if err != nil {
		return err
	}
	_, err = r.Play(ctx, scenario.Step{Do: scenario.Start, Who: killed.Who}, nil)
	if err != nil {
		return err
	}
	err = r.Subject.AwaitServing(ctx, killed.Names...)
	if err != nil {
		return err
	}
	// A new leader gives every session a whole timeout, so an expiry can come that late.
	err = r.watch(ctx, timeout)
	r.ledger.owed = nil
	return err
}

// watch lets some time pass, and then has the ledger take in what has happened.
// It writes first: a leader may give up only once it runs again, and a write then waits for its successor.
func (r *TestCluster) watch(ctx context.Context, grace time.Duration) error {
	wait.For(ctx, grace)
	err := r.awaitWrite(ctx)
	if err != nil {
		return err
	}
	r.events = nil
	return r.look(ctx)
}

func (r *TestCluster) awaitWrite(ctx context.Context) error {
	limit := r.Shape.RecoveryLimit
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
	defer cancel()
	write := r.Subject.Write
	if r.Fleet.LosesPackets() {
		// Brokers may then lag for as long as clients write, which is no alarm.
		write = r.Subject.Probe
	}
	_, err := write(ctx)
	if err != nil {
		return fmt.Errorf("a write failed: %w", err)
	}
	return nil
}

// blame returns the first false alarm, if there was one, since that explains any other failure.
func (r *TestCluster) blame(ctx context.Context, after string, failure error) error {
	if failure != nil && ctx.Err() == nil {
		// The failure is reported anyway if the events cannot be read either.
		_ = r.within(ctx, r.Shape.RecoveryLimit, r.read)
	}
	switch {
	case r.ledger.flags != nil:
		return FalseAlarm(after, r.ledger.flags)
	case failure != nil:
		return fmt.Errorf("after %s, %w", after, failure)
	}
	return nil
}

// FalseAlarm returns an [ErrFalseAlarm] for the first unplanned election or expiry among flags, or nil.
func FalseAlarm(after string, flags []string) error {
	for _, flag := range flags {
		event, unplanned := strings.CutPrefix(flag, unplannedPrefix)
		if unplanned {
			return fmt.Errorf("%w: after %s, an %s", ErrFalseAlarm, after, event)
		}
	}
	return nil
}
