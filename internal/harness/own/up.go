package own

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// Options says how to bring a cluster up.
type Options struct {
	Config *config.Config
	// Topology, if not nil, supplies the brokers and the first topics.
	Topology *topology.Topology
	Host     host.Host
	// Progress hears each step, and Warn each warning.
	Progress, Warn func(string)
}

func unheard(string) {}

// Up starts whatever is not running of the cluster in a config's directory, which it creates if
// need be, and waits until all is ready. If that fails it stops what it started,
// unless only a minority of the quorum has failed: the error then names those, and the rest go on serving.
func Up(ctx context.Context, opts Options) (*Cluster, error) {
	given := opts.Config
	if _, err := given.OneNetwork(); err != nil {
		return nil, err
	}
	unlock, err := lock(given.Dir)
	if err != nil {
		return nil, err
	}
	defer unlock()

	c, err := open(given.Dir, given.Drivers, opts.Host)
	fresh := errors.Is(err, ErrNoCluster)
	switch {
	case fresh:
		c = &Cluster{Fleet: harness.NewFleet(given.Dir, opts.Host)}
		d := describe(given, opts.Topology)
		if err = nil; len(given.Hosts) > 0 {
			err = c.spread(ctx, opts, d)
		}
		if err == nil {
			err = c.design(d)
		}
	case err != nil:
		return nil, err
	default:
		err = c.reuse(opts)
	}
	if err == nil {
		err = c.canStart()
	}
	if err != nil {
		defer c.Release()
		if fresh && (c.Network.Emulated() || c.Remote != nil) {
			err = errors.Join(err, c.StopNetwork(), c.purge())
		}
		return nil, given.Blame(err)
	}
	stopped := c.Stopped()
	if err = c.startWhatCan(ctx, opts); err == nil {
		return c, nil
	}

	defer c.Release()
	if errors.Is(err, errDegraded) {
		return nil, err
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if _, refused := errors.AsType[*api.Refusal](err); !refused && ctx.Err() != context.Canceled {
		err = c.Explain(err)
	}
	err = errors.Join(err, c.End(cleanup, syscall.SIGKILL, stopped...))
	if len(stopped) == len(c.Members) {
		err = errors.Join(err, c.StopNetwork())
	}
	// Under an id that the user chose, an external store may hold data from before.
	if fresh && given.ClusterID == "" && c.claimed {
		err = errors.Join(err, c.store.Erase(cleanup))
	}
	if fresh {
		err = errors.Join(err, c.purge())
	}
	return nil, err
}

// lock keeps two commands from starting or stopping one cluster at once. It creates the directory,
// and removes it again if it is then left empty.
func lock(dir string) (unlock func(), err error) {
	_, missing := os.Stat(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, &config.Error{Problem: fmt.Sprintf("cannot use %s as a cluster's directory: %v", dir, err)}
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("another kctl command is starting or stopping the cluster in %s: %w", dir, err)
	}
	return func() {
		if missing != nil {
			_ = os.Remove(dir)
		}
		_ = f.Close()
	}, nil
}

func (c *Cluster) canStart() error {
	if err := cmp.Or(c.storeErr, c.adminErr); err != nil {
		return err
	}
	if c.Remote != nil && c.Remote.Err() != nil {
		return c.Remote.Err()
	}
	return c.store.Check()
}

func (c *Cluster) save() error {
	if err := c.marker.Write(string(c.Dir)); err != nil {
		return err
	}
	return c.Spec.Save()
}

// start leaves out the processes that have failed.
func (c *Cluster) start(ctx context.Context, opts Options, wasDown bool, failed []string) error {
	if err := c.save(); err != nil {
		return err
	}
	if _, err := (&harness.Player{Fleet: c.Fleet}).Play(ctx, scenario.Step{Do: scenario.Heal}, nil); err != nil {
		return err
	}
	wanted := func(roles ...spec.Role) []string {
		return slices.DeleteFunc(c.Names(roles...), func(name string) bool { return slices.Contains(failed, name) })
	}
	launch := func(step string, names []string) error {
		if slices.ContainsFunc(c.Stopped(), func(name string) bool { return slices.Contains(names, name) }) {
			opts.Progress(step)
		}
		for _, name := range names {
			_, _ = c.Signal(name, syscall.SIGCONT) // most are gone
		}
		return c.Launch(names...)
	}
	return c.Watching(ctx, func(ctx context.Context) error {
		if err := launch("starting the store", wanted(spec.RoleStore)); err != nil {
			return err
		}
		if err := c.store.Ready(ctx); err != nil {
			return fmt.Errorf("the store did not become ready: %w", err)
		}
		c.claimed = true
		for _, warning := range c.store.Report().Warnings {
			opts.Warn(warning)
		}
		if err := launch("starting the controllers and brokers", wanted(spec.RoleController, spec.RoleBroker)); err != nil {
			return err
		}
		if err := c.checkVoters(ctx); err != nil {
			return err
		}
		if err := c.AwaitServing(ctx, wanted()...); err != nil {
			return err
		}
		if c.marker.Seeded {
			return c.recoverLeaders(ctx, wasDown)
		}
		if err := c.seed(ctx, opts); err != nil {
			return err
		}
		c.marker.Seeded, c.Spec.Topics = true, nil
		return c.save()
	})
}
