package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

func (a *app) metadataCommand() *cobra.Command {
	dump := &cobra.Command{
		Use:   "dump",
		Short: "Print the metadata as records",
		Long: `Print the metadata, one record to a line, each after its position: the controller's epoch and an offset.
As JSON it is one object to a line.

With --follow, each change is printed as it commits. When a new controller cannot continue from
the last position, a "snapshot" record opens the whole of the metadata again.`,
		Example: "  kctl metadata dump\n  kctl metadata dump --follow --format json",
		Args:    arguments(0, 0),
	}
	follow := dump.Flags().BoolP("follow", "f", false, "go on printing changes until Ctrl-C")
	format := formatFlag(dump, "text", "json")
	a.online(dump, func(ctx context.Context, c *connection, _ []string) error {
		img, at, err := c.Read(ctx, &api.ReadRequest{AllTopics: true})
		if err != nil {
			return err
		}
		dumper := metadata.NewDumper(a.stdout, format.json())
		if err := dumper.DumpImage(img, at); err != nil || !*follow {
			return err
		}
		ctx = dump.Context() // which has no timeout
		for update, err := range c.Follow(ctx, at) {
			if err == nil {
				err = dumper.Dump(update)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	return group("metadata", "Read the cluster's metadata", "  kctl metadata dump --follow", dump)
}
