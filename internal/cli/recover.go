package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/node"
	"github.com/kctl/kctl/internal/harness/own"
)

func (a *app) clusterRecover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Go on after most voters have lost their data, though changes may be lost",
		Long: `Stop a raft or kraft cluster in which most voters have lost their data, and start it again from the
longest log that is left. Changes that only the others had are lost for good, though they were
acknowledged. Move any damaged directory away first.`,
		Example: "  kctl cluster recover",
		Args:    arguments(0, 0),
	}
	timeout := timeoutFlag(cmd, 10*time.Minute)

	return a.local(cmd, func(damaged *own.Cluster, _ []string) error {
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		outlivePipes()

		a.progress.step("stopping the cluster")
		if err := damaged.AcceptLoss(ctx); err != nil {
			return err
		}
		recovered, err := own.Up(ctx, a.upOptions(cfg))
		if err != nil {
			return err
		}
		defer recovered.Release()

		fmt.Fprintln(a.stdout, "The voters have gone on from the longest log that was left. Check your latest changes.")
		return a.welcome(recovered, recovered.Status(ctx))
	})
}

func (a *app) quorumRecover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover -c FILE --id N",
		Short: "Let an emptied voter help a minority to go on, though changes may be lost",
		Long: `This is "kctl cluster recover" for nodes that you run yourself. Stop them all, and run it for each voter
that has lost its data, with the flags of its "kctl node". Then start those voters, and after them the rest.
They elect the voter with the longest log. Changes that only the others had are lost for good.`,
		Example: "  kctl quorum recover -c configs/nodes.yaml --id 9002 --dir /var/lib/kctl",
		Args:    arguments(0, 0),
	}
	var id int32
	a.nodeFlags(cmd, &id, "the id `N` of the voter")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, blame, err := a.describeFor(cmd, id)
		if err != nil {
			return err
		}
		lost, err := node.AcceptLoss(cluster, id)
		if err != nil {
			return blame(err)
		}

		text := "Voter %d has its data, and is left as it is.\n"
		if lost {
			text = "Voter %d has lost its data. Once it runs, it helps to elect the voter that has most left.\n"
		}
		_, err = fmt.Fprintf(a.stdout, text, id)
		return err
	}
	return cmd
}
