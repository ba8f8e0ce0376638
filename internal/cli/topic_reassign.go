package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/input/topology"
)

// A reassignment is what the flags and the argument of `topic reassign` ask for.
type reassignment struct {
	list       bool
	cancel     bool
	additional bool

	hasPlan bool
	plan    []*api.Move
}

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
	r := &reassignment{}
	flags := cmd.Flags()
	flags.BoolVar(&r.list, "list", false, "show the moves that are under way")
	flags.BoolVar(&r.cancel, "cancel", false, "cancel the moves of the plan's partitions, or without a plan every move")
	flags.BoolVar(&r.additional, "additional", false, "start the plan although other moves are under way")
	cmd.MarkFlagsMutuallyExclusive("list", "cancel", "additional")
	format := dataFormatFlag(cmd)

	// The plan is read before the timeout starts, since it may be pasted by hand.
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		r.hasPlan = len(args) > 0
		switch {
		case r.hasPlan && r.list:
			return usagef("--list takes no plan")
		case r.hasPlan:
			return r.readPlan(cmd.Context(), args[0], a.stdin)
		case !r.list && !r.cancel:
			return usagef("give a plan, --list or --cancel")
		}
		return nil
	}

	return a.online(cmd, func(ctx context.Context, c *connection, _ []string) error {
		if r.list {
			moving, err := c.movingPartitions(ctx)
			if err != nil {
				return err
			}
			return moving.write(a.stdout, format)
		}
		results, err := r.send(ctx, c)
		if err != nil {
			return err
		}
		return results.write(a.stdout, format, r.wording())
	})
}

func (r *reassignment) readPlan(ctx context.Context, path string, stdin io.Reader) error {
	plan, err := topology.LoadPlan(ctx, path, stdin)
	if err != nil {
		return badInput(err)
	}
	for _, m := range plan {
		r.plan = append(r.plan, &api.Move{Topic: m.Topic, Partition: m.Partition, Replicas: m.Replicas, Cancel: r.cancel})
	}
	return nil
}

// send asks the controller to start or cancel the moves.
func (r *reassignment) send(ctx context.Context, c *connection) (*partitionResults, error) {
	moves, err := r.moves(ctx, c)
	if err != nil {
		return nil, err
	}
	reply, err := c.Reassign(ctx, &api.ReassignRequest{Moves: moves, Exclusive: !r.cancel && !r.additional})
	if err != nil {
		return nil, err
	}
	// An exclusive request is refused as a whole, so its first result speaks for all.
	if len(reply.Results) > 0 && reply.Results[0].GetCode() == api.ReassignmentInProgress {
		return nil, fmt.Errorf("%s; wait for that, cancel it, or add --additional", reply.Results[0].Message)
	}

	results := &partitionResults{}
	for i, result := range reply.Results {
		results.add(moves[i].Topic, moves[i].Partition, result)
	}
	return results, nil
}

// moves returns the plan's moves, or without a plan the cancellation of every move that is under way.
func (r *reassignment) moves(ctx context.Context, c *connection) ([]*api.Move, error) {
	if r.hasPlan {
		return r.plan, nil
	}
	moving, err := c.movingPartitions(ctx)
	if err != nil {
		return nil, err
	}
	var cancellations []*api.Move
	for p := range moving.all() {
		cancellations = append(cancellations, &api.Move{Topic: p.topic.Name, Partition: p.index, Cancel: true})
	}
	return cancellations, nil
}

func (r *reassignment) wording() resultWording {
	wording := resultWording{
		succeeded:   "Started the reassignment of %s.",
		nothingToDo: "No partition is being reassigned.",
	}
	if r.cancel {
		wording.succeeded = "Cancelled the reassignment of %s."
	}
	return wording
}

func (c *connection) movingPartitions(ctx context.Context) (partitionList, error) {
	topics, err := c.topics(ctx, nil)
	if err != nil {
		return partitionList{}, err
	}
	return partitionList{topics: topics, includes: (*metadata.Partition).Moving}, nil
}
