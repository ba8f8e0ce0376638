package own

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// cleanUpTimeout bounds each step of undoing a start that has failed.
const cleanUpTimeout = time.Minute

// Options says how to bring a cluster up.
type Options struct {
	Config *config.Config
	// Topology, if not nil, supplies the brokers and the first topics.
	Topology *topology.Topology
	// Host is this machine. It decides whether the cluster outlives this process.
	Host host.Host
	// Progress hears each step, and Warn each warning.
	Progress, Warn func(string)
}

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
	switch {
	case errors.Is(err, ErrNoCluster):
		c = &Cluster{Fleet: harness.NewFleet(given.Dir, opts.Host)}
		err = c.upNew(ctx, opts)
	case err != nil:
		return nil, err
	default:
		err = c.upAgain(ctx, opts)
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// upAgain starts what is not running of a cluster that exists.
func (c *Cluster) upAgain(ctx context.Context, opts Options) error {
	if err := c.reuse(opts); err != nil {
		return opts.Config.Blame(err)
	}
	if err := c.checkStartable(); err != nil {
		return opts.Config.Blame(err)
	}
	return c.startOrUndo(ctx, opts)
}

// upNew creates a cluster and starts it. If that fails, it leaves nothing behind.
func (c *Cluster) upNew(ctx context.Context, opts Options) error {
	if err := c.create(ctx, opts); err != nil {
		return opts.Config.Blame(err)
	}
	err := c.startOrUndo(ctx, opts)
	if err == nil || errors.Is(err, errDegraded) {
		return err
	}

	// Under an id that the user chose, an external store may hold data from before.
	if opts.Config.ClusterID == "" && c.storeAccepted {
		cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		err = errors.Join(err, c.store.Erase(cleanUp))
	}
	return errors.Join(err, c.Hosts.Purge())
}

// create describes a new cluster and finds it hosts. What can be refused without a login is refused first.
func (c *Cluster) create(ctx context.Context, opts Options) error {
	provider := harness.ChooseHosting(opts.Config)
	described := describe(opts.Config, opts.Topology)
	c.identify(described)
	if err := layOutStore(described, provider); err != nil {
		return err
	}
	if err := checkRoom(opts.Config, described); err != nil {
		return err
	}

	announce := func([]string) { opts.Progress("logging in to the hosts") }
	if err := provider.Connect(ctx, announce); err != nil {
		return err
	}
	c.ownProvider = provider

	if !provider.About().Separate {
		// Such hosts leave no files, so a failure leaves nothing to remove.
		return c.moveIn(described, provider)
	}
	// The marker comes first, so that the hosts' files cannot pass for a stranger's.
	if err := c.marker.Write(described.Dir); err != nil {
		return err
	}
	if err := c.moveIn(described, provider); err != nil {
		stopErr := c.StopNetwork()
		purgeErr := c.Hosts.Purge()
		return errors.Join(err, stopErr, purgeErr)
	}
	return nil
}

// moveIn places a new cluster on hosts of a provider.
func (c *Cluster) moveIn(described *spec.Cluster, provider hosting.Provider) error {
	if err := c.TakeHosts(provider, described.Local.Network); err != nil {
		return err
	}
	if err := c.assignAddresses(described); err != nil {
		return err
	}
	return c.checkStartable()
}

// startOrUndo starts the processes that are stopped. If the cluster does not come to serve, it kills them again.
func (c *Cluster) startOrUndo(ctx context.Context, opts Options) error {
	stopped := c.Stopped()
	err := c.startWhatCan(ctx, opts)
	if err == nil || errors.Is(err, errDegraded) {
		return err
	}
	// No log has anything to add to a topic that was refused, or to Ctrl-C.
	_, refused := errors.AsType[*api.Refusal](err)
	interrupted := errors.Is(ctx.Err(), context.Canceled)
	if !refused && !interrupted {
		err = c.Explain(err)
	}

	cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	err = errors.Join(err, c.End(cleanUp, syscall.SIGKILL, stopped...))
	if len(stopped) == len(c.Members) {
		err = errors.Join(err, c.StopNetwork())
	}
	return err
}

// lock keeps two commands from starting or stopping one cluster at once. It creates the directory,
// and unlock removes that again if it is then empty.
func lock(dir string) (unlock func(), err error) {
	_, statErr := os.Stat(dir)
	existed := statErr == nil
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, usageError(fmt.Errorf("cannot use %s as a cluster's directory: %w", dir, err))
	}
	release, err := datadir.Lock(dir)
	if errors.Is(err, datadir.ErrLocked) {
		return nil, fmt.Errorf("another kctl command is starting or stopping the cluster in %s: %w", dir, err)
	}
	if err != nil {
		return nil, err
	}
	return func() {
		if !existed {
			_ = os.Remove(dir)
		}
		release()
	}, nil
}
