package check

// This file has the ways in which a run ends: in a failure, at a time limit, or with an audit.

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

// withinLimit runs work under the limit on each wait, and marks the error of work that reached it.
func (r *run) withinLimit(ctx context.Context, work func(context.Context) error) error {
	return r.cluster.WithinLimit(ctx, func(ctx context.Context) error {
		err := work(ctx)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return timeoutError{err}
		}
		return err
	})
}

// fileFailure puts the error that ended a run among the evidence, as a violation or as a timeout.
// It returns an error that is neither.
func (r *run) fileFailure(err error) error {
	exit, exited := errors.AsType[harness.ExitError](err)
	_, timedOut := errors.AsType[timeoutError](err)
	switch {
	case exited && exit.Signal == syscall.SIGKILL:
		return fmt.Errorf("%w; the check did not send that signal, so the machine may be out of memory", err)
	case exited:
		r.evidence.exit = err
	case timedOut && errors.Is(err, harness.ErrHung):
		r.evidence.timeout = &Timeout{Rule: StaysUp, Detail: err.Error()}
	case timedOut && errors.Is(err, errNoProgress):
		r.evidence.timeout = &Timeout{Rule: Progresses, Detail: err.Error()}
	case timedOut:
		r.evidence.timeout = &Timeout{Rule: Converges, Detail: r.cluster.Fleet.Explain(err).Error()}
	default:
		return err
	}
	return nil
}

// converge waits until every broker is active, in every ISR and current, and compares each with the store.
func (r *run) converge(ctx context.Context) error {
	if err := r.cluster.Restore(ctx); err != nil {
		return err
	}
	onceInSync := func(ctx context.Context) (*harness.Audit, *metadata.Image, error) {
		return r.nodes.AuditWhen(ctx, own.InSync)
	}
	return r.audit(ctx, onceInSync, (*harness.Audit).Check)
}

// auditUnrecovered looks for lost changes in a cluster that timed out, which may be why it did.
func (r *run) auditUnrecovered(ctx context.Context) error {
	const untested = "the store was not read at the end, so lost changes may have gone unseen"
	fleet := r.cluster.Fleet
	// The nodes that answer could otherwise all be behind the ones that do not.
	if len(fleet.Running()) < len(fleet.Names()) || !fleet.Faults().None() {
		return errors.New(untested + ": a fault was still in force")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*r.callTimeout())
	defer cancel()
	if err := r.audit(ctx, r.nodes.AuditStuck, (*harness.Audit).CheckImages); err != nil {
		return fmt.Errorf("%s: %w", untested, err)
	}
	return nil
}

// audit reads the store and the brokers, and keeps what it finds as evidence.
// Its error says only that it could not read them.
func (r *run) audit(
	ctx context.Context,
	read func(context.Context) (*harness.Audit, *metadata.Image, error),
	check func(*harness.Audit, []harness.Member) error,
) error {
	// A member of the store that has just restarted may fail a read, so the read is repeated.
	return wait.Until(ctx, pollInterval, func() error {
		asked := clock.Now()
		audit, stored, err := read(ctx)
		if errors.Is(err, backend.ErrUnusable) {
			r.evidence.unsound = err
			return nil
		}
		if err != nil {
			return err
		}
		r.evidence.stored = stored
		r.evidence.epochs.seeImage(asked, stored)
		r.evidence.unsound = check(audit, r.cluster.Fleet.Live())
		return nil
	})
}
