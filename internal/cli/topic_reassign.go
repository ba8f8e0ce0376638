package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/input/topology"
)

func (a *app) topicReassign() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reassign [PLAN]",
		Short: "Move partitions to other brokers",
		Long: `Start the moves in a plan: the JSON that kafka-reassign-partitions.sh takes, or the output of its
--generate. PLAN is a file, or - for standard input. A move ends when the new replicas are in sync.`,
		Example: `  kctl topic reassign plan.json
  kctl topic reassign --list
  kctl topic reassign --cancel`,
		Args:              arguments(0, 1),
		ValidArgsFunction: completeFiles,
	}
	list := cmd.Flags().Bool("list", false, "show the moves that are under way")
	cancel := cmd.Flags().Bool("cancel", false, "cancel the moves of the plan's partitions, or without a plan every move")
	additional := cmd.Flags().Bool("additional", false, "start the plan although other moves are under way")
	cmd.MarkFlagsMutuallyExclusive("list", "cancel", "additional")
	format := dataFormatFlag(cmd)

	// The plan is read before the timeout starts, since it may be pasted by hand.
	var moves []*api.Move
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch {
		case *list && len(args) > 0:
			return usagef("--list takes no plan")
		case len(args) > 0:
			plan, err := topology.LoadPlan(cmd.Context(), args[0], a.stdin)
			for _, m := range plan {
				moves = append(moves, &api.Move{Topic: m.Topic, Partition: m.Partition, Replicas: m.Replicas, Cancel: *cancel})
			}
			return badInput(err)
		case !*list && !*cancel:
			return usagef("give a plan, --list or --cancel")
		}
		return nil
	}
	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		if len(args) == 0 {
			topics, err := c.topics(ctx, nil)
			if err != nil {
				return err
			}
			moving := listing{topics, (*metadata.Partition).Moving}
			if *list {
				return moving.write(a.stdout, format)
			}
			for p := range moving.all() {
				moves = append(moves, &api.Move{Topic: p.topic.Name, Partition: p.index, Cancel: true})
			}
		}
		reply, err := c.Reassign(ctx, &api.ReassignRequest{Moves: moves, Exclusive: !*cancel && !*additional})
		if err != nil {
			return err
		}
		if len(reply.Results) > 0 && reply.Results[0].GetCode() == api.ReassignmentInProgress {
			return fmt.Errorf("%s; wait for that, cancel it, or add --additional", reply.Results[0].Message)
		}
		var results partitionResults
		for i, result := range reply.Results {
			results.add(moves[i].Topic, moves[i].Partition, result)
		}
		done := "Started the reassignment of %s."
		if *cancel {
			done = "Cancelled the reassignment of %s."
		}
		return results.write(a.stdout, format, done, "No partition is being reassigned.")
	})
}

// badInput makes the fault of a file a usage error, and leaves an interruption as it is.
func badInput(err error) error {
	if _, bad := errors.AsType[*topology.InputError](err); bad {
		return usagef("%w", err)
	}
	return err
}
