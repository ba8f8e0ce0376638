// Package record holds what a trial did and saw. It is all that the package measure knows of a trial.
package record

import (
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// An Injection is one action on one process: a fault, or what undoes one.
type Injection struct {
	// At is stamped just before the action.
	At      clock.Stamp     `json:"at"`
	Action  scenario.Action `json:"action"`
	Process string          `json:"process"`
	// From has the processes that a cut parts it from.
	From []string `json:"from,omitempty"`
}
