package client

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend/internal/modes"
)

// isAny says whether err, translated or not, is one of the given errors of package rpctypes.
func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) || errors.Is(rpctypes.Error(err), target) {
			return true
		}
	}
	return false
}

// mentions says whether the text of err has any of texts.
func mentions(err error, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

func isStaleToken(err error) bool {
	return isAny(err, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrUserEmpty)
}

// isUnreachable says whether another member might do better.
func isUnreachable(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded:
		return true
	default:
		return errors.Is(err, io.EOF)
	}
}

// isRejection says whether etcd turned a write down before applying it. Running out of space is not
// such a case: the write that crosses the quota is applied, and then reported as failed.
func isRejection(err error) bool {
	return isStaleToken(err) || isAny(err,
		rpctypes.ErrTooManyOps,
		rpctypes.ErrRequestTooLarge,
		rpctypes.ErrDuplicateKey,
		rpctypes.ErrTooManyRequests,
		rpctypes.ErrPermissionDenied,
		rpctypes.ErrNoLeader,
	)
}

// errorForOtherCalls returns the error for the calls that are cut short because one call has failed with err.
// It keeps only the text of err: that call may have been rejected, but the writes of the others may have landed.
func errorForOtherCalls(err error) error {
	text := strings.TrimPrefix(err.Error(), modes.ErrTransient.Error()+": ")
	return fmt.Errorf("%w: %s", modes.ErrTransient, text)
}

// translate marks the errors that may pass with [modes.ErrTransient], and says what to do about the others.
func (c Config) translate(addr string, err error) error {
	if c.isTransient(err) {
		return fmt.Errorf("%w: etcd at %s: %w", modes.ErrTransient, addr, rpctypes.Error(err))
	}
	if advice := c.advice(err); advice != "" {
		return fmt.Errorf("etcd at %s: %w; %s", addr, rpctypes.Error(err), advice)
	}
	return fmt.Errorf("etcd at %s: %w", addr, rpctypes.Error(err))
}

func isTLSFailure(err error) bool {
	return isUnreachable(err) && mentions(err, "tls: ", "x509: ")
}

func (c Config) isTransient(err error) bool {
	switch {
	case isTLSFailure(err):
		return false
	case isUnreachable(err):
		return true
	case c.User != "" && isStaleToken(err):
		return true
	case isAny(err, rpctypes.ErrTooManyRequests, rpctypes.ErrCompacted):
		return true
	}
	// The server passes these on from raft and from its lessor without a code.
	return mentions(err, "raft proposal dropped", "not a primary lessor")
}

// advice says what to do about an error that will not pass. It is empty if there is nothing to say.
func (c Config) advice(err error) string {
	const login = UserKey + " and " + PasswordKey
	switch {
	case isTLSFailure(err):
		return "check the scheme, " + modes.CAFileKey + ", " + modes.CertFileKey + " and " + modes.KeyFileKey
	case isAny(err, rpctypes.ErrNoSpace):
		return "etcd's quota is used up: for a local etcd, raise " + QuotaKey + " and restart it; " +
			"for your own, compact, defragment and disarm the alarm"
	case isAny(err, rpctypes.ErrUserEmpty):
		return "etcd requires a login: set " + login
	case isAny(err, rpctypes.ErrAuthFailed):
		return "check " + login
	case mentions(err, "no password user"): // The server gives this error no code.
		return "that user logs in with a certificate alone: leave out " + login
	case isAny(err, rpctypes.ErrPermissionDenied) && c.User == "":
		return "etcd takes the common name in " + modes.CertFileKey + " for the user, who must be allowed to " +
			"read and write all of the " + PrefixKey + "; or set " + login
	case isAny(err, rpctypes.ErrPermissionDenied):
		return "the user must be allowed to read and write all of the " + PrefixKey
	case isAny(err, rpctypes.ErrTooManyOps, rpctypes.ErrRequestTooLarge):
		return "lower " + modes.BatchSizeKey + ", or raise the server's limit"
	}
	return ""
}

// describeProbeFailure adds advice to the errors that would be retried if a probe had no timeout.
func describeProbeFailure(err error) string {
	switch {
	case isAny(err, rpctypes.ErrNoLeader):
		return err.Error() + " (a majority of its members must be running)"
	case errors.Is(err, errNoAnswer), mentions(err, "while dialing"):
		return err.Error() + " (check that it is running, and the " + EndpointsKey + ")"
	case errors.Is(err, modes.ErrTransient) && !mentions(err, "etcdserver: "):
		return err.Error() + " (it hung up: check that it is etcd, and whether it wants http://, https:// or a " +
			modes.CertFileKey + ")"
	}
	return err.Error()
}
