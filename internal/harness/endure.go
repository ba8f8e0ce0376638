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
	"github.com/kctl/kctl/internal/scenario"
	"github.com/kctl/kctl/internal/wait"
)

// enduredLoad is the least number of writes a second under which a cluster is disturbed. A stall is felt only by a write.
const enduredLoad = 20

// A Disturbance is a fault that is undone after a while. One without an action only lets that while pass.
type Disturbance struct {
	scenario.Step
	Lasts time.Duration
}

// ErrFalseAlarm means that a cluster took a disturbance for a failure.
var ErrFalseAlarm = errors.New("false alarm")

// Endure plays disturbances on a cluster that is being written to, until one causes an election or an expiry.
// The cluster has survived each when it asks for the next, and all of them if Endure returns nil.
func (r *Rig) Endure(ctx context.Context, disturbances iter.Seq[Disturbance]) error {
	err := r.Patiently(ctx, func(ctx context.Context) error { return errors.Join(r.Subject.Settle(ctx), r.look(ctx)) })
	if err != nil {
		return err
	}
	r.ledger.flags = nil
	answered, cancel := context.WithCancel(ctx)
	defer cancel()
	impatience := time.AfterFunc(r.Shape.Patience, cancel)
	writers, err := clients.Start(answered, r.clientPlan(false, max(r.Shape.Config.Bench.Load, enduredLoad), scenario.Scenario{}))
	if impatience.Stop(); err != nil {
		return err
	}
	defer writers.Close()
	last, timeout := "the start", r.Subject.Report().FailureTimeout
	for d := range disturbances {
		err := r.within(ctx, r.Shape.Patience+d.After+d.Lasts, func(ctx context.Context) (err error) {
			if last, err = r.strike(ctx, d); err != nil {
				return err
			}
			return r.alarm(ctx, timeout/10, last)
		})
		if err != nil {
			return err
		}
	}
	return r.Patiently(ctx, func(ctx context.Context) error { return r.alarm(ctx, timeout, last) })
}

func (r *Rig) strike(ctx context.Context, d Disturbance) (what string, err error) {
	if d.Do == "" {
		wait.For(ctx, d.Lasts)
		return "a spell of lost packets", context.Cause(ctx)
	}
	m, err := r.Play(ctx, d.Step, nil)
	if err != nil {
		return "", err
	}
	undo := scenario.Step{Do: scenario.Heal, After: d.Lasts - clock.Now().Sub(m.At)}
	if !d.Do.Emulated() {
		undo.Do, undo.Who = scenario.Resume, m.Who
	}
	_, err = r.Play(ctx, undo, nil)
	whom := strings.NewReplacer("any-", "", "store-", "the store's ").Replace(string(d.Who[0]))
	return fmt.Sprintf("a %s of %s %s", d.Do, whom, strings.Join(m.Names, ", ")), err
}

// alarm takes every election and expiry for unplanned, since these blows call for none.
// A leader may give up only once it runs again, and a write then waits for its successor.
func (r *Rig) alarm(ctx context.Context, grace time.Duration, after string) error {
	wait.For(ctx, grace)
	if _, err := r.Subject.Write(ctx); err != nil {
		return err
	}
	r.ledger.entered, r.events = len(r.Blows()), nil
	if err := r.look(ctx); err != nil || r.ledger.flags == nil {
		return err
	}
	return fmt.Errorf("%w: after %s, an %s", ErrFalseAlarm, after, strings.TrimPrefix(r.ledger.flags[0], "unplanned "))
}
