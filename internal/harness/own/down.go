package own

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
)

// Down stops every process: the brokers drain, then the controllers resign, then the store stops.
// With purge it kills them instead, and deletes the cluster's data, in an external store too.
func (c *Cluster) Down(ctx context.Context, purge bool, warn func(string)) error {
	unlock, err := lock(string(c.Dir))
	if err != nil {
		return err
	}
	defer unlock()
	if !purge {
		_, _ = (&harness.Player{Fleet: c.Fleet}).Play(ctx, scenario.Step{Do: scenario.Heal}, nil) // failing that, they are killed
		c.stopInOrder(ctx)
	}
	err = errors.Join(c.End(context.WithoutCancel(ctx), syscall.SIGKILL, c.Names()...), c.StopNetwork())
	if unreachable := c.Unreachable(); len(unreachable) > 0 {
		return fmt.Errorf("%s may still run, so the cluster's data stays; try again when their hosts answer: %w",
			strings.Join(unreachable, ", "), c.Remote.Err())
	}
	if err != nil || !purge {
		return err
	}
	switch {
	case len(c.Names(spec.RoleStore)) > 0:
	case c.Spec == nil:
		warn(fmt.Sprintf("%s cannot be read, so any data in a store of your own stays there", c.Dir.Config()))
	case !c.about().Embedded:
		if err := c.erase(ctx); err != nil {
			return fmt.Errorf("the cluster is down, but its data is still in the store: %w", err)
		}
	}
	return c.purge()
}

func (c *Cluster) erase(ctx context.Context) error {
	d := *c.Spec
	d.TLS = spec.TLS{} // it is for the nodes, and its files may be gone
	store, err := d.Store()
	if err != nil {
		return err
	}
	return store.Erase(ctx)
}

// stopInOrder gives each kind of process a while to stop. Nothing is lost by killing one that does not.
func (c *Cluster) stopInOrder(ctx context.Context) {
	const grace = 5 * time.Second
	stop := func(limit time.Duration, names []string) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		if c.End(ctx, syscall.SIGTERM, names...) != nil {
			_ = c.End(context.WithoutCancel(ctx), syscall.SIGKILL, names...) // Down tries again, and reports
		}
	}
	brokers := slices.DeleteFunc(c.Names(), func(name string) bool {
		return c.Member(name).Has(spec.RoleController) || c.Member(name).Has(spec.RoleStore)
	})
	brokerGrace := grace
	if c.adminErr == nil && c.Status(ctx).Controller == nil {
		brokerGrace = 0
	}
	stop(brokerGrace, brokers)
	stop(grace, c.Names(spec.RoleController))
	stop(grace, c.Names(spec.RoleStore))
}
