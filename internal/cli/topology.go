package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

func (a *app) topologyCommand() *cobra.Command {
	return group("topology", "Read your own cluster's brokers and topics", "  kctl topology inspect my-cluster.txt",
		a.topologyInspect(),
	)
}

func (a *app) topologyInspect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect SOURCE",
		Short: "Show what kctl understands of a cluster's listing",
		Long: `Read the output of kafka-topics.sh --describe or kcat -L, another client's table of partitions, or a
reassignment plan, and sum it up.
SOURCE is a file, - for standard input, or kafka://HOST:PORT for a live cluster.`,
		Example: `  kctl topology inspect my-cluster.txt
  kafka-topics.sh --bootstrap-server localhost:9092 --describe | kctl topology inspect -
  kctl topology inspect kafka://localhost:9092 --source-tls`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeFiles,
	}
	fileFlag(cmd, configFileUsage)
	sourceFlags(cmd)
	format := dataFormatFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in := a.input(cmd)
		in.Flags["topology"] = config.Flag{Name: "SOURCE", Value: args[0]}
		cfg, err := config.Load(in)
		if err != nil {
			return err
		}

		a.beforeReadingListing(cfg)
		listing, err := cfg.ReadListing(cmd.Context(), a.stdin)
		a.afterReadingListing(listing)
		if err != nil {
			return err
		}
		if listing == nil {
			return usagef("SOURCE is empty; name a file, - or kafka://HOST:PORT")
		}

		if format.json() {
			return writeJSON(a.stdout, listing.Summary())
		}
		return listing.Summary().WriteText(a.stdout)
	}
	return cmd
}

// listing checks that cfg can make a cluster, and returns the topology that it names, if any.
func (a *app) listing(ctx context.Context, cfg *config.Config) (*topology.Listing, error) {
	a.beforeReadingListing(cfg)
	listing, err := cfg.Listing(ctx, a.stdin)
	a.afterReadingListing(listing)
	return listing, err
}

// beforeReadingListing starts the progress lines, unless a user may be pasting the listing by hand.
func (a *app) beforeReadingListing(cfg *config.Config) {
	if cfg.Topology != "-" {
		a.progress.step("reading " + cfg.Topology)
	}
}

// afterReadingListing stops the progress lines, and prints the warnings of the listing, which may be nil.
func (a *app) afterReadingListing(listing *topology.Listing) {
	a.progress.stop()
	if listing == nil {
		return
	}
	for _, warning := range listing.Warnings {
		a.warn(warning)
	}
}
