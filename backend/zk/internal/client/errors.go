package client

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// translate is the one place where the library's errors become this package's.
func translate(err error) error {
	switch {
	case err == nil:
		return nil
	case IsAny(err, zk.ErrConnectionClosed, zk.ErrSessionExpired, zk.ErrSessionMoved, zk.ErrClosing, zk.ErrNoServer):
		return fmt.Errorf("%w: %w", modes.ErrTransient, err)
	case errors.Is(err, zk.ErrNoAuth):
		// ZooKeeper accepts any digest password, and shows a wrong one only by denying access.
		return accessError{fmt.Errorf("a znode's ACL denies access (%w); check %s and %s, which must be those that first "+
			"used the chroot; if the ACL is another's, such as a SASL user's, have its owner make a chroot that kctl may write",
			err, UserKey, PasswordKey)}
	}
	return err
}

// IsAny says whether err is any of targets.
func IsAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// RetryOn makes err transient if it is any of targets, so that [modes.Retry] starts again.
// It is for the errors that a race with another client gives.
func RetryOn(err error, targets ...error) error {
	if IsAny(err, targets...) {
		return fmt.Errorf("%w: %w", modes.ErrTransient, err)
	}
	return err
}

// Missing returns the error for a znode that must exist, and does not.
func Missing(path string) error {
	return fmt.Errorf("%w: the znode %s is missing", backend.ErrUnusable, path)
}

// An accessError is ZooKeeper turning this client away. Trying again cannot help, so it counts as
// [backend.ErrUnusable], which stops a node. It leaves that error's words out, since the stored data may be sound.
type accessError struct{ cause error }

func (e accessError) Error() string { return e.cause.Error() }

func (e accessError) Unwrap() []error { return []error{e.cause, backend.ErrUnusable} }

// explainLogin is translate for an error in a session's first requests.
func (c Config) explainLogin(err error) error {
	// The advice does not offer digest beside SASL: any password passes for digest, so that would let everyone in.
	const withoutSASL = "use another ensemble, or let this one take client certificates too " +
		"(enforce.auth.enabled=true and enforce.auth.schemes=sasl,x509, without sessionRequireClientSASLAuth) and set " +
		modes.CertFileKey + " and " + modes.KeyFileKey
	// ZooKeeper gives this code whichever scheme it enforces, and the library has no name for it.
	schemeIsMissing := err.Error() == "unknown error: -124"

	switch {
	case schemeIsMissing && c.User == "":
		return accessError{fmt.Errorf("ZooKeeper requires a login; if it takes digest, set %s and %s; "+
			"if it demands SASL, which kctl does not speak, %s", UserKey, PasswordKey, withoutSASL)}
	case schemeIsMissing:
		return accessError{fmt.Errorf("ZooKeeper demands SASL or another scheme, and %s and %s are a digest login; "+
			"kctl does not speak SASL, so %s", UserKey, PasswordKey, withoutSASL)}
	case errors.Is(err, zk.ErrAuthFailed):
		return accessError{fmt.Errorf("ZooKeeper has digest logins turned off (DigestAuthenticationProvider.enabled); "+
			"leave out %s and %s", UserKey, PasswordKey)}
	}
	return translate(err)
}
