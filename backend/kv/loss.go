package kv

import (
	"fmt"
	"strings"

	"github.com/kctl/kctl/backend"
)

// CheckLoss implements [backend.LossChecker]. Members of which most are empty would elect a leader that may lack
// acknowledged writes. A store without an election has all of those on its primary.
func (s *store) CheckLoss(emptied []string) error {
	members := len(s.config.Members)
	switch {
	case len(emptied) <= members/2 || s.spec.Local.NoElection:
		return nil
	case len(emptied) == members:
		return fmt.Errorf("%w: every member of %s has lost its data; "+
			"restore their directories, or start afresh with `kctl cluster down --purge`", backend.ErrUnusable, s.spec.Title)
	}
	return fmt.Errorf("%w: most members of %s have lost their data, and the rest may lack the last changes; "+
		"restore %s, or put any file in each of those to go on from the rest",
		backend.ErrUnusable, s.spec.Title, strings.Join(emptied, " and "))
}
