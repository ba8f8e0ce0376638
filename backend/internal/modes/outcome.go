package modes

import (
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
)

// A commit fails as fenced, as not applied, or with an unknown outcome, and its error must match exactly one of
// the three. This file sees to that when the failure of one request becomes the failure of something larger.

// An outcome sums up the writes of one commit.
type outcome struct {
	mayHaveLanded bool  // at least one write was not refused
	failure       error // the first, unless a later write was fenced
}

func (o *outcome) add(err error) {
	if !refused(err) {
		o.mayHaveLanded = true
	}
	if o.failure == nil || errors.Is(err, backend.ErrFenced) {
		o.failure = err
	}
}

// err returns the error of the whole commit.
func (o *outcome) err() error {
	if o.failure != nil && o.mayHaveLanded {
		return unknownOutcome(o.failure)
	}
	return o.failure
}

// refused says whether err promises that nothing landed.
func refused(err error) bool {
	return errors.Is(err, backend.ErrFenced) || errors.Is(err, backend.ErrNotApplied)
}

// unknownOutcome describes a write of which something may have landed, even if cause is a refusal.
func unknownOutcome(cause error) error {
	if errors.Is(cause, backend.ErrUnknownOutcome) && !refused(cause) {
		return cause
	}
	return unknownOutcomeError{cause}
}

// An unknownOutcomeError matches ErrUnknownOutcome, and all that its cause matches except a refusal.
type unknownOutcomeError struct{ cause error }

func (e unknownOutcomeError) Error() string {
	return backend.ErrUnknownOutcome.Error() + ": " + e.cause.Error()
}

func (e unknownOutcomeError) Is(target error) bool {
	if target == backend.ErrUnknownOutcome {
		return true
	}
	return !refused(target) && errors.Is(e.cause, target)
}

// notApplied describes a write that was never sent, because of cause.
func notApplied(cause error) error {
	if refused(cause) {
		return cause
	}
	return fmt.Errorf("%w: %w", backend.ErrNotApplied, unsentError{cause})
}

// An unsentError matches all that its cause matches except ErrUnknownOutcome.
// An earlier request may have had such an outcome, but the caller is asking about this one.
type unsentError struct{ cause error }

func (e unsentError) Error() string { return e.cause.Error() }

func (e unsentError) Is(target error) bool {
	return target != backend.ErrUnknownOutcome && errors.Is(e.cause, target)
}
