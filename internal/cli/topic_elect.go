package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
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
	unclean := cmd.Flags().Bool("unclean", false, "give leaderless partitions any live replica, though it may lack messages")
	indexes := cmd.Flags().Int32Slice("partition", nil, "only these partitions of the topic, as a `LIST` such as 0,3")
	file := cmd.Flags().String("file", "", "read the partitions from `FILE`, or - for standard input")
	cmd.Flags().Lookup("partition").DefValue = ""
	format := dataFormatFlag(cmd)

	req := &api.ElectRequest{}
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch {
		case cmd.Flags().Changed("file") && len(args) > 0, len(*indexes) > 0 && len(args) == 0:
			return usagef("name a topic, with --partition if you like, or give --file, or neither for every partition")
		case cmd.Flags().Changed("file"):
			partitions, err := topology.LoadElection(cmd.Context(), *file, a.stdin)
			for _, p := range partitions {
				req.Topics = append(req.Topics, &api.TopicPartitions{Topic: p.Topic, Partitions: []int32{p.Partition}})
			}
			return badInput(err)
		case len(args) == 0:
			req.All = true
		case len(*indexes) > 0:
			req.Topics = []*api.TopicPartitions{{Topic: args[0], Partitions: *indexes}}
		}
		return nil
	}
	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		if req.Unclean = *unclean; !req.All && req.Topics == nil {
			t, err := c.topic(ctx, args[0])
			if err != nil {
				return err
			}
			all := &api.TopicPartitions{Topic: t.Name}
			for index := range t.Count {
				all.Partitions = append(all.Partitions, index)
			}
			req.Topics = append(req.Topics, all)
		}
		reply, err := c.Elect(ctx, req)
		if err != nil {
			return err
		}
		var results partitionResults
		for _, t := range reply.Topics {
			for i, code := range t.Codes {
				if code != api.ElectionNotNeeded {
					results.add(t.Topic, t.Partitions[i], &api.Result{Code: code})
				}
			}
		}
		return results.write(a.stdout, format, "Elected a leader for %s.", "No partition needed an election.")
	})
}

// partitionResults sums up a request on many partitions, each of which succeeds or fails by itself.
type partitionResults struct {
	Succeeded int                `json:"succeeded"`
	Refused   []partitionRefusal `json:"refused"`
}

type partitionRefusal struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Error     string `json:"error"`
	Message   string `json:"message,omitempty"`
}

func (r *partitionResults) add(topic string, index int32, result *api.Result) {
	if result.GetCode() == 0 {
		r.Succeeded++
		return
	}
	r.Refused = append(r.Refused, partitionRefusal{topic, index, api.CodeName(result.Code), result.Message})
}

// write prints the results, and returns an error if any partition was refused.
func (r partitionResults) write(w io.Writer, format *choice, done, nothing string) error {
	const shown = 20
	var err error
	switch {
	case format.json():
		r.Refused = append([]partitionRefusal{}, r.Refused...)
		err = writeJSON(w, r)
	case r.Succeeded > 0:
		_, err = fmt.Fprintf(w, done+"\n", plural(r.Succeeded, "partition"))
	case len(r.Refused) == 0:
		_, err = fmt.Fprintln(w, nothing)
	}
	if len(r.Refused) == 0 {
		return err
	}
	text := "refused for " + plural(len(r.Refused), "partition") + ":"
	for _, p := range r.Refused[:min(shown, len(r.Refused))] {
		text += strings.TrimRight(fmt.Sprintf("\n  %s/%d: %s %s", p.Topic, p.Partition, p.Error, p.Message), " ")
	}
	if len(r.Refused) > shown {
		text += "\n  and more, which --format json lists"
	}
	return errors.New(text)
}
