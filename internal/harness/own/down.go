package own

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
)

// stopGrace is how long each kind of process gets to stop. Nothing is lost by killing one that takes longer.
const stopGrace = 5 * time.Second

// Down stops every process: the brokers drain, then the controllers resign, then the store stops.
func (c *Cluster) Down(ctx context.Context) error {
	unlock, err := lock(string(c.Dir))
	if err != nil {
		return err
	}
	defer unlock()

	// If the network cannot be healed, the processes that it holds up are killed.
	_ = c.Hosts.Heal()
	brokerGrace := stopGrace
	if c.adminErr == nil && c.Status(ctx).Controller == nil {
		// Nobody is there to let a broker go.
		brokerGrace = 0
	}
	c.stopWithin(ctx, brokerGrace, c.plainBrokers())
	c.stopWithin(ctx, stopGrace, c.Names(spec.RoleController))
	c.stopWithin(ctx, stopGrace, c.Names(spec.RoleStore))
	return c.killAll(ctx)
}

// plainBrokers lists the processes that are neither controllers nor members of the store.
// In a cluster without a description, those are all its nodes.
func (c *Cluster) plainBrokers() []string {
	var names []string
	for _, m := range c.Members {
		if !m.Has(spec.RoleController) && !m.Has(spec.RoleStore) {
			names = append(names, m.Name)
		}
	}
	return names
}

// stopWithin sends SIGTERM, and SIGKILL after a grace period. It leaves any failure for killAll to report.
func (c *Cluster) stopWithin(ctx context.Context, grace time.Duration, names []string) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if err := c.End(ctx, syscall.SIGTERM, names...); err != nil {
		_ = c.End(context.WithoutCancel(ctx), syscall.SIGKILL, names...)
	}
}

// killAll ends every process and the network, even after Ctrl-C.
func (c *Cluster) killAll(ctx context.Context) error {
	killErr := c.End(context.WithoutCancel(ctx), syscall.SIGKILL, c.Names()...)
	networkErr := c.StopNetwork()
	if unreachable := c.Unreachable(); len(unreachable) > 0 {
		return fmt.Errorf("%s may still run, so the cluster's data stays; try again when their hosts answer: %w",
			strings.Join(unreachable, ", "), c.HostError())
	}
	return errors.Join(killErr, networkErr)
}

// Purge kills every process, and deletes the cluster's data, in an external store too.
func (c *Cluster) Purge(ctx context.Context, warn func(string)) error {
	unlock, err := lock(string(c.Dir))
	if err != nil {
		return err
	}
	defer unlock()

	if err := c.killAll(ctx); err != nil {
		return err
	}
	if err := c.eraseExternalStore(ctx, warn); err != nil {
		return fmt.Errorf("the cluster is down, but its data is still in the store: %w", err)
	}
	return c.Hosts.Purge()
}

// EraseFromExternalStore deletes what the test cluster in dir has left in the user's own store, after its run has died.
func EraseFromExternalStore(ctx context.Context, dir string, drivers []backend.Driver, warn func(string)) error {
	// A cluster saves its description before it writes to any store.
	if _, err := os.Stat(datadir.Dir(dir).Config()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	c, err := Open(dir, drivers)
	if err != nil {
		return err
	}
	defer c.Release()
	return c.eraseExternalStore(ctx, warn)
}

// eraseExternalStore does nothing for a store whose data lies in the cluster's directory.
func (c *Cluster) eraseExternalStore(ctx context.Context, warn func(string)) error {
	if len(c.Names(spec.RoleStore)) > 0 {
		return nil
	}
	if c.Spec == nil {
		warn(fmt.Sprintf("%s cannot be read, so any data in a store of your own stays there", c.Dir.Config()))
		return nil
	}
	if c.aboutBackend().Embedded {
		return nil
	}

	// The TLS files are for the nodes, and may be gone.
	withoutTLS := *c.Spec
	withoutTLS.TLS = spec.TLS{}
	store, err := withoutTLS.Store()
	if err != nil {
		return err
	}
	return store.Erase(ctx)
}
