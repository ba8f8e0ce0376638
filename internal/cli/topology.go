package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

func (a *app) topologyCommand() *cobra.Command {
	inspect := &cobra.Command{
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
	fileFlag(inspect, configFileUsage)
	sourceFlags(inspect)
	format := dataFormatFlag(inspect)
	inspect.RunE = func(cmd *cobra.Command, args []string) error {
		in := a.input(cmd)
		in.Flags["topology"] = config.Flag{Name: "SOURCE", Value: args[0]}
		cfg, err := config.Load(in)
		if err != nil {
			return err
		}
		a.reading(cfg)
		listing, err := a.warned(cfg.ReadListing(cmd.Context(), a.stdin))
		switch {
		case err != nil:
			return err
		case listing == nil:
			return usagef("SOURCE is empty; name a file, - or kafka://HOST:PORT")
		case format.json():
			return writeJSON(a.stdout, listing.Summary())
		}
		return listing.Summary().WriteText(a.stdout)
	}
	return group("topology", "Read your own cluster's brokers and topics", "  kctl topology inspect my-cluster.txt", inspect)
}

// listing checks that cfg can make a cluster, and returns the topology that it names, if any.
func (a *app) listing(ctx context.Context, cfg *config.Config) (*topology.Listing, error) {
	a.reading(cfg)
	return a.warned(cfg.Listing(ctx, a.stdin))
}

func (a *app) reading(cfg *config.Config) {
	if cfg.Topology != "-" { // which may be pasted by hand
		a.progress.step("reading " + cfg.Topology)
	}
}

func (a *app) warned(listing *topology.Listing, err error) (*topology.Listing, error) {
	a.progress.rest()
	if listing != nil {
		for _, warning := range listing.Warnings {
			a.warn(warning)
		}
	}
	return listing, err
}
