package kv

import (
	"fmt"
	"os"
	"strings"

	"github.com/kctl/kctl/backend"
)

// checkQuorumOfData refuses to start members of which a majority has lost its data. They would elect a leader that
// may lack acknowledged writes. A store without an election has all of those on its primary.
func (s *store) checkQuorumOfData() error {
	// The directories of members that run apart are on other hosts.
	if !s.config.Established || s.config.Apart || s.spec.Local.NoElection {
		return nil
	}
	var emptied []string
	for _, m := range s.config.Members {
		if files, _ := os.ReadDir(m.Dir); len(files) == 0 {
			emptied = append(emptied, m.Dir)
		}
	}

	members := len(s.config.Members)
	switch {
	case len(emptied) <= members/2:
		return nil
	case len(emptied) == members:
		return fmt.Errorf("%w: every member of %s has lost its data; "+
			"restore their directories, or start afresh with `kctl cluster down --purge`", backend.ErrUnusable, s.spec.Title)
	}
	return fmt.Errorf("%w: most members of %s have lost their data, and the rest may lack the last changes; "+
		"restore %s, or put any file in each of those to go on from the rest",
		backend.ErrUnusable, s.spec.Title, strings.Join(emptied, " and "))
}
