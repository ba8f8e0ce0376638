package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/input/topology"
)

func (a *app) topicElect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "elect [NAME]",
		Short: "Move leaderships back to preferred replicas, or hold unclean elections",
		Long: `Hold preferred elections for every partition, for one topic's, or for those in a file in the form that
kafka-leader-election.sh takes: {"partitions": [{"topic": "orders", "partition": 0}]}.`,
		Example: `  kctl topic elect
  kctl topic elect orders --partition 0 --unclean
  kctl topic elect --file election.json`,
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeTopic,
	}
	unclean := cmd.Flags().Bool("unclean", false,
		"give leaderless partitions any live replica, though it may lack messages")
	indexes := cmd.Flags().Int32Slice("partition", nil, "only these partitions of the topic, as a `LIST` such as 0,3")
	file := cmd.Flags().String("file", "", "read the partitions from `FILE`, or - for standard input")
	// Without this, the help would show "(default [])".
	cmd.Flags().Lookup("partition").DefValue = ""
	format := dataFormatFlag(cmd)

	// The file is read before the timeout starts, since it may be pasted by hand.
	var fromFile []*api.TopicPartitions
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		hasFile := cmd.Flags().Changed("file")
		hasTopic := len(args) > 0
		if (hasFile && hasTopic) || (len(*indexes) > 0 && !hasTopic) {
			return usagef("name a topic, with --partition if you like, or give --file, or neither for every partition")
		}
		if !hasFile {
			return nil
		}
		var err error
		fromFile, err = a.readElection(cmd.Context(), *file)
		return err
	}

	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		request := &api.ElectRequest{Unclean: *unclean}
		switch {
		case cmd.Flags().Changed("file"):
			request.Topics = fromFile
		case len(args) == 0:
			request.All = true
		case len(*indexes) > 0:
			request.Topics = []*api.TopicPartitions{{Topic: args[0], Partitions: *indexes}}
		default:
			t, err := c.topic(ctx, args[0])
			if err != nil {
				return err
			}
			request.Topics = []*api.TopicPartitions{everyPartitionOf(t)}
		}

		results, err := c.holdElections(ctx, request)
		if err != nil {
			return err
		}
		return results.write(a.stdout, format, resultWording{
			succeeded:   "Elected a leader for %s.",
			nothingToDo: "No partition needed an election.",
		})
	})
}

// readElection reads the partitions in Kafka's election JSON.
func (a *app) readElection(ctx context.Context, path string) ([]*api.TopicPartitions, error) {
	listed, err := topology.LoadElection(ctx, path, a.stdin)
	if err != nil {
		return nil, badInput(err)
	}
	var partitions []*api.TopicPartitions
	for _, p := range listed {
		partitions = append(partitions, &api.TopicPartitions{Topic: p.Topic, Partitions: []int32{p.Partition}})
	}
	return partitions, nil
}

func everyPartitionOf(t *metadata.Topic) *api.TopicPartitions {
	all := &api.TopicPartitions{Topic: t.Name}
	for index := range t.Count {
		all.Partitions = append(all.Partitions, index)
	}
	return all
}

// holdElections leaves the partitions that needed no election out of its results.
func (c *connection) holdElections(ctx context.Context, request *api.ElectRequest) (*partitionResults, error) {
	reply, err := c.Elect(ctx, request)
	if err != nil {
		return nil, err
	}
	results := &partitionResults{}
	for _, t := range reply.Topics {
		for i, code := range t.Codes {
			if code != api.ElectionNotNeeded {
				results.add(t.Topic, t.Partitions[i], &api.Result{Code: code})
			}
		}
	}
	return results, nil
}
