package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Run a local cluster, and break it by hand",
		"  kctl cluster up --backend etcd\n  kctl cluster kill controller\n  kctl cluster status",
		append([]*cobra.Command{a.clusterUp(), a.clusterStatus(), a.clusterLogs(), a.clusterDown(), a.clusterRecover()}, a.faultCommands()...)...)
}

const clusterFileUsage = "take the directory from this config `FILE`"

// local makes cmd a command on the cluster in --dir, whether or not that is running.
func (a *app) local(cmd *cobra.Command, run func(*own.Cluster, []string) error) *cobra.Command {
	fileFlag(cmd, clusterFileUsage)
	dirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.open(cmd)
		if err != nil {
			return err
		}
		defer c.Release()
		return run(c, args)
	}
	return cmd
}

// open finds a local cluster. Of all the settings it reads only the directory, since the nodes run with their own.
func (a *app) open(cmd *cobra.Command) (*own.Cluster, error) {
	dir, err := config.Dir(a.input(cmd))
	if err != nil {
		return nil, err
	}
	a.progress.step("looking for the cluster's processes")
	defer a.progress.rest()
	c, err := own.Open(shortPath(dir), a.drivers)
	if err == nil && c.Remote != nil && c.Remote.Err() != nil {
		a.warn(c.Remote.Err().Error() + "; what runs there is unknown")
	}
	return c, err
}

func isDown(c *own.Cluster) bool { return len(c.Stopped()) == len(c.Members) }

func errDown(c *own.Cluster) error {
	return fmt.Errorf("the cluster is down; start it with `kctl cluster up%s`", dirArgument(c))
}

// dirArgument returns what a later command needs in order to find c.
func dirArgument(c *own.Cluster) string {
	if usual, err := config.Dir(config.Input{}); err == nil && usual == string(c.Dir) {
		return ""
	}
	return " --dir " + shellWord(shortPath(string(c.Dir)))
}

func (a *app) clusterUp() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster in the background",
		Long: `Start the store, the controllers and the brokers, create the first topics, and wait until all is
ready. In a directory that already holds a cluster, start whatever is not running.`,
		Example: `  kctl cluster up
  kctl cluster up -c configs/etcd.yaml
  kctl cluster up --backend zk:classic --brokers 3 --dir second
  kctl cluster up --topology my-cluster.txt
  kctl cluster up --network regions`,
		Args: arguments(0, 0),
	}
	cmd.Flags().SortFlags = false
	fileFlag(cmd, configFileUsage)
	dirFlag(cmd)
	bind(cmd, "backend", "backend", "TARGET", "a backend, with a mode if you like, such as zk:classic")
	bind(cmd, "combined", "combined", kindBool, "make the first brokers the controllers")
	shapeFlags(cmd)
	completeFlag(cmd, "backend", a.targets()...)
	timeout := timeoutFlag(cmd, 0)
	cmd.Flags().Lookup("timeout").Usage += " (default: 2m, and more for many partitions)"
	format := dataFormatFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		options := a.upOptions(cfg)
		if listing, err := a.listing(cmd.Context(), cfg); err != nil {
			return err
		} else if listing != nil {
			options.Topology = listing.Topology
		}
		if timeout.limit == 0 {
			timeout.limit = startLimit(options)
		}
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		outlivePipes()
		a.progress.step("waiting for the store and the nodes")
		c, err := own.Up(ctx, options)
		if err != nil {
			return err
		}
		defer c.Release()
		status := c.Status(cmd.Context())
		if format.json() {
			return writeJSON(a.stdout, status)
		}
		return a.welcome(c, status)
	}
	return cmd
}

// upOptions are those of a cluster that outlives the command which starts it.
func (a *app) upOptions(cfg *config.Config) own.Options {
	return own.Options{Config: cfg, Host: &host.Loopback{Detach: true}, Warn: a.warn, Progress: a.progress.announce}
}

// startLimit is generous: a start that cannot succeed nearly always ends with a process exiting.
func startLimit(o own.Options) time.Duration {
	partitions, network := 0, o.Config.Networks()[0]
	for _, t := range o.Config.Topics {
		partitions += t.Partitions
	}
	if o.Topology != nil {
		partitions += o.Topology.Partitions()
	}
	limit := 2*time.Minute + 4*o.Config.FailureTimeout + time.Duration(partitions)*(2*time.Millisecond+network.RTT+network.Fsync)
	return (limit + network.JoinLimit(o.Config.Brokers)).Round(time.Minute)
}

func (a *app) welcome(c *own.Cluster, s own.Status) error {
	brokers := c.Names(spec.RoleBroker)
	fmt.Fprintf(a.stdout, "The cluster is up on %s, with %s and %s.\n", c.Spec.Backend, plural(len(brokers), "broker"), describeController(s.Controller, nil))
	if c.Network.Emulated() {
		fmt.Fprintf(a.stdout, "Network: %s\n", c.Network)
	}
	fmt.Fprintf(a.stdout, "Kafka bootstrap: %s\n\nTry:\n", shortBootstrap(s))
	next := []string{"cluster status", "topic describe", "cluster kill controller", "cluster down"}
	if c.Network.Emulated() {
		next[2] = "cluster isolate controller"
	}
	if s.Metadata == nil || s.Metadata.Topics == 0 {
		next[1] = fmt.Sprintf("topic create orders --partitions 6 --replicas %d", min(3, len(brokers)))
	}
	for _, command := range next {
		if _, err := fmt.Fprintf(a.stdout, "  kctl %s%s\n", command, dirArgument(c)); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) clusterDown() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "down",
		Short:   "Stop the cluster, keeping its data",
		Example: "  kctl cluster down\n  kctl cluster down --purge",
		Args:    arguments(0, 0),
	}
	purge := cmd.Flags().Bool("purge", false, "delete the cluster's data too, also from an external store")
	timeout := timeoutFlag(cmd, 2*time.Minute)
	down := a.local(cmd, func(c *own.Cluster, _ []string) error {
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		a.progress.step("stopping the cluster")
		if err := c.Down(ctx, *purge, a.warn); err != nil {
			return err
		}
		text := fmt.Sprintf("The cluster is down. `kctl cluster up%s` brings it back.", dirArgument(c))
		if *purge {
			text = "The cluster is down, and its data is deleted."
		}
		_, err := fmt.Fprintln(a.stdout, text)
		return err
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := down(cmd, args)
		if errors.Is(err, own.ErrNoCluster) {
			_, err = fmt.Fprintln(a.stdout, "There is no cluster to stop.")
		}
		return err
	}
	return cmd
}
