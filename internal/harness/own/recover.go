package own

import (
	"context"
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// AcceptLoss stops a cluster that has no controller. At its next start, the voters that have lost their data
// help to elect the one that has most left.
func (c *Cluster) AcceptLoss(ctx context.Context, warn func(string)) error {
	if err := errors.Join(c.damage, c.storeErr); err != nil {
		return err
	}
	if _, ok := c.store.(backend.Recoverer); !ok {
		problem := "%s keeps its metadata in a store apart from the controllers; `kctl cluster up` says how to mend that"
		return &config.Error{Problem: fmt.Sprintf(problem, c.Spec.Backend)}
	}
	if active := c.Status(ctx).Controller; active != nil {
		return fmt.Errorf("node %d is the controller, so a majority has its data, and there is nothing to recover", active.ID)
	}
	if err := c.Down(ctx, false, warn); err != nil {
		return err
	}
	unlock, err := lock(string(c.Dir))
	if err != nil {
		return err
	}
	defer unlock()
	// Each voter's files may be on another machine.
	for _, name := range c.Names(spec.RoleController) {
		if err := c.share(name); err != nil {
			return err
		}
		if err := c.RunBeside(ctx, name, "quorum", "recover", "-c", c.DirOf(name).Config(), "--id", name); err != nil {
			return err
		}
	}
	return nil
}
