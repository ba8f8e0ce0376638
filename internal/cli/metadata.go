package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

func (a *app) metadataCommand() *cobra.Command {
	return group("metadata", "Read the cluster's metadata", "  kctl metadata dump --follow", a.metadataDump())
}

func (a *app) metadataDump() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Print the metadata as records",
		Long: `Print the metadata, one record to a line, each after its position: the controller's epoch and an offset.
As JSON it is one object to a line.

With --follow, each change is printed as it commits. When a new controller cannot continue from
the last position, a "snapshot" record opens the whole of the metadata again.`,
		Example: "  kctl metadata dump\n  kctl metadata dump --follow --format json",
		Args:    arguments(0, 0),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing changes until Ctrl-C")
	format := formatFlag(cmd, "text", "json")

	return a.online(cmd, func(ctx context.Context, c *connection, _ []string) error {
		img, position, err := c.Read(ctx, &api.ReadRequest{AllTopics: true})
		if err != nil {
			return err
		}
		dumper := metadata.NewDumper(a.stdout, format.json())
		if err := dumper.DumpImage(img, position); err != nil {
			return err
		}
		if !*follow {
			return nil
		}
		// The timeout is only for the first read.
		return c.dumpChanges(cmd.Context(), dumper, position)
	})
}

// dumpChanges prints each change after a position, until ctx ends.
func (c *connection) dumpChanges(ctx context.Context, dumper *metadata.Dumper, after backend.Position) error {
	for update, err := range c.Follow(ctx, after) {
		if err != nil {
			return err
		}
		if err := dumper.Dump(update); err != nil {
			return err
		}
	}
	return ctx.Err()
}
