package own

import (
	"context"
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
)

// checkLoss lets the store refuse to start, if the cluster has served and too many members' directories are empty.
// The store cannot look for itself, since each directory may lie on another machine.
func (c *Cluster) checkLoss(ctx context.Context) error {
	checker, ok := c.store.(backend.LossChecker)
	if !ok || !c.Spec.Established {
		return nil
	}

	var emptied []string
	for index := range c.Spec.Local.StorePorts {
		name := datadir.StoreName(index)
		machine := c.Machine(name)
		dir := machine.Dir().Store(index)
		empty, err := machine.IsEmpty(ctx, dir)
		if err != nil {
			return fmt.Errorf("cannot tell whether %s has its data: %w", name, err)
		}
		if empty {
			emptied = append(emptied, machine.Locate(dir))
		}
	}
	return checker.CheckLoss(emptied)
}

// checkLossOf is checkLoss for the start of one member. One that has its data may start whatever the others have,
// and while their machines are out of reach.
func (c *Cluster) checkLossOf(ctx context.Context, index int) error {
	if !c.Spec.Established {
		return nil
	}
	machine := c.Machine(datadir.StoreName(index))
	empty, err := machine.IsEmpty(ctx, machine.Dir().Store(index))
	if err != nil || !empty {
		return err
	}
	return c.checkLoss(ctx)
}
