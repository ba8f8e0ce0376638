package check

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/wait"
)

// A timeoutError says what was still awaited when a wait reached its limit.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }

// patiently runs work under the limit on each wait, and marks the error of work that reached it.
func (r *run) patiently(ctx context.Context, work func(context.Context) error) error {
	return r.rig.WithinLimit(ctx, func(ctx context.Context) error {
		err := work(ctx)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return timeoutError{err}
		}
		return err
	})
}

// sortOut files the error that ended a run as a violation or as a timeout. It returns one that is neither.
func (r *run) sortOut(err error) error {
	exit, exited := errors.AsType[harness.ExitError](err)
	_, timedOut := errors.AsType[timeoutError](err)
	switch {
	case exited && exit.Signal == syscall.SIGKILL:
		return fmt.Errorf("%w; the check did not send that signal, so the machine may be out of memory", err)
	case exited:
		r.exit = err
	case timedOut && errors.Is(err, harness.ErrHung):
		r.timeout = &Timeout{Rule: StaysUp, Detail: err.Error()}
	case timedOut:
		r.timeout = &Timeout{Rule: Converges, Detail: r.rig.Fleet.Explain(err).Error()}
	default:
		return err
	}
	return nil
}

// converge waits until every broker is active, in every ISR and current, and compares each with the store.
func (r *run) converge(ctx context.Context) error {
	if err := r.rig.Restore(ctx); err != nil {
		return err
	}
	onceInSync := func(ctx context.Context) (*harness.Audit, *metadata.Image, error) {
		return r.cluster.AuditWhen(ctx, own.InSync)
	}
	return r.audit(ctx, onceInSync, (*harness.Audit).Check)
}

// auditUnrecovered looks for lost changes in a cluster that timed out, which may be why it did.
func (r *run) auditUnrecovered(ctx context.Context) error {
	const untested = "the store was not read at the end, so lost changes may have gone unseen"
	fleet := r.rig.Fleet
	// The nodes that answer could otherwise all be behind the ones that do not.
	if len(fleet.Running()) < len(fleet.Names()) || !fleet.Faults().None() {
		return errors.New(untested + ": a fault was still in force")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*r.callTimeout())
	defer cancel()
	if err := r.audit(ctx, r.cluster.AuditStuck, (*harness.Audit).CheckImages); err != nil {
		return fmt.Errorf("%s: %w", untested, err)
	}
	return nil
}

// audit reads the store and the brokers, and keeps what it finds as evidence.
// Its error says only that it could not.
func (r *run) audit(
	ctx context.Context,
	read func(context.Context) (*harness.Audit, *metadata.Image, error),
	check func(*harness.Audit, []harness.Member) error,
) error {
	// A member of the store that has just restarted may fail a read.
	return wait.Until(ctx, pollInterval, func() error {
		asked := clock.Now()
		audit, stored, err := read(ctx)
		if errors.Is(err, backend.ErrUnusable) {
			r.unsound = err
			return nil
		}
		if err != nil {
			return err
		}
		r.stored = stored
		r.epochs.seeImage(asked, stored)
		r.unsound = check(audit, r.rig.Fleet.Live())
		return nil
	})
}
