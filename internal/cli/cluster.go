package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/shell"
	"github.com/kctl/kctl/internal/spec"
)

const clusterFileUsage = "take the directory from this config `FILE`"

func (a *app) clusterCommand() *cobra.Command {
	const example = "  kctl cluster up --backend etcd\n  kctl cluster kill controller\n  kctl cluster status"
	commands := []*cobra.Command{a.clusterUp(), a.clusterStatus(), a.clusterLogs(), a.clusterDown(), a.clusterRecover()}
	commands = append(commands, a.faultCommands()...)
	return group("cluster", "Run a local cluster, and break it by hand", example, commands...)
}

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
	defer a.progress.stop()
	c, err := own.Open(shortPath(dir), a.drivers)
	if err != nil {
		return nil, err
	}
	if lost := c.HostError(); lost != nil {
		a.warn(lost.Error() + "; what runs there is unknown")
	}
	return c, nil
}

func errDown(c *own.Cluster) error {
	return fmt.Errorf("the cluster is down; start it with `kctl cluster up%s`", dirArgument(c))
}

// describeDown tells how a cluster that is down comes back.
func describeDown(c *own.Cluster) string {
	return fmt.Sprintf("The cluster is down. `kctl cluster up%s` brings it back.", dirArgument(c))
}

// dirArgument returns what a later command needs in order to find c.
func dirArgument(c *own.Cluster) string {
	usual, err := config.Dir(config.Input{})
	if err == nil && usual == string(c.Dir) {
		return ""
	}
	return " --dir " + shell.Quote(shortPath(string(c.Dir)))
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
	failureTimeoutFlag(cmd)
	shapeFlags(cmd)
	networkFlags(cmd, oneRoundTrip)
	completeFlag(cmd, "backend", a.targets()...)
	timeout := timeoutFlag(cmd, 0)
	cmd.Flags().Lookup("timeout").Usage += " (default: 2m, and more for many partitions)"
	format := dataFormatFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := a.loadUpOptions(cmd)
		if err != nil {
			return err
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

// loadUpOptions reads the config, and the listing if it names one.
func (a *app) loadUpOptions(cmd *cobra.Command) (own.Options, error) {
	cfg, err := a.load(cmd)
	if err != nil {
		return own.Options{}, err
	}
	listing, err := a.listing(cmd.Context(), cfg)
	if err != nil {
		return own.Options{}, err
	}
	options := a.upOptions(cfg)
	if listing != nil {
		options.Topology = listing.Topology
	}
	return options, nil
}

// upOptions are those of a cluster that outlives the command which starts it.
func (a *app) upOptions(cfg *config.Config) own.Options {
	return own.Options{Config: cfg, Host: &host.Loopback{Detach: true}, Warn: a.warn, Progress: a.progress.announce}
}

// startLimit is generous, since a start that cannot succeed nearly always ends with a process exiting.
func startLimit(options own.Options) time.Duration {
	cfg := options.Config
	partitions := 0
	for _, t := range cfg.Topics {
		partitions += t.Partitions
	}
	if options.Topology != nil {
		partitions += options.Topology.Partitions()
	}

	network := cfg.Networks()[0]
	perPartition := 2*time.Millisecond + network.RTT + network.Fsync
	topics := time.Duration(partitions) * perPartition
	limit := 2*time.Minute + 4*cfg.FailureTimeout + network.JoinLimit(cfg.Brokers) + topics
	return limit.Round(time.Minute)
}

// welcome says that a cluster is up, and what to type next.
func (a *app) welcome(c *own.Cluster, s own.Status) error {
	brokers := len(c.Names(spec.RoleBroker))
	fmt.Fprintf(a.stdout, "The cluster is up on %s, with %s and %s.\n",
		c.Spec.Backend, plural(brokers, "broker"), describeController(s.Controller, nil))
	fault := "cluster kill controller"
	if s.Network != nil {
		fmt.Fprintf(a.stdout, "Network: %s\n", c.Network())
		fault = "cluster isolate controller"
	}
	fmt.Fprintf(a.stdout, "Kafka bootstrap: %s\n\nTry:\n", shortBootstrap(s))

	topic := "topic describe"
	if s.Metadata == nil || s.Metadata.Topics == 0 {
		topic = fmt.Sprintf("topic create orders --partitions 6 --replicas %d", min(3, brokers))
	}
	for _, command := range []string{"cluster status", topic, fault, "cluster down"} {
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
	fileFlag(cmd, clusterFileUsage)
	dirFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.open(cmd)
		if errors.Is(err, own.ErrNoCluster) {
			_, err = fmt.Fprintln(a.stdout, "There is no cluster to stop.")
			return err
		}
		if err != nil {
			return err
		}
		defer c.Release()

		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		a.progress.step("stopping the cluster")
		if *purge {
			return a.purgeCluster(ctx, c)
		}
		return a.stopCluster(ctx, c)
	}
	return cmd
}

func (a *app) stopCluster(ctx context.Context, c *own.Cluster) error {
	if err := c.Down(ctx); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.stdout, describeDown(c))
	return err
}

func (a *app) purgeCluster(ctx context.Context, c *own.Cluster) error {
	if err := c.Purge(ctx, a.warn); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.stdout, "The cluster is down, and its data is deleted.")
	return err
}
