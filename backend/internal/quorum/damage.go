package quorum

import (
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/admission"
)

const (
	restoreRemedy = "restore the voters' directories, or delete the cluster with `kctl cluster down --purge`"
	recoverRemedy = "restore the voters' directories; or go on from a voter that kept its data, though it may lack " +
		"the last changes, with `kctl cluster recover` (for nodes of your own, `kctl quorum recover`); " +
		"or delete the cluster with `kctl cluster down --purge`"
)

// remedyForLoss tells the operator what to do about an error of package admission.
func remedyForLoss(loss error) string {
	if errors.Is(loss, admission.ErrAllLost) {
		return restoreRemedy
	}
	return recoverRemedy
}

// A damageError names a file that cannot be trusted. It is a backend.ErrUnusable.
type damageError struct {
	path   string
	cause  error
	remedy string
}

func (e *damageError) Error() string {
	text := fmt.Sprintf("%v: %s is damaged: %v", backend.ErrUnusable, e.path, e.cause)
	if e.remedy == "" {
		return text
	}
	return text + "; " + e.remedy
}

func (e *damageError) Unwrap() []error { return []error{backend.ErrUnusable, e.cause} }

// Damaged returns the error for a file that cannot be trusted.
func Damaged(path string, cause error) error { return &damageError{path: path, cause: cause} }

// withRemedy says what to do about damage in a voter's directory. It leaves any other error as it is.
func (s *Settings) withRemedy(err error, dir string) error {
	damage, ok := errors.AsType[*damageError](err)
	if !ok {
		return err
	}
	remedy := "move " + dir + " away and start this node again, and the other voters refill it"
	if len(s.Controllers) == 1 {
		remedy = "no other voter has a copy, so " + restoreRemedy
	}
	return &damageError{path: damage.path, cause: damage.cause, remedy: remedy}
}
