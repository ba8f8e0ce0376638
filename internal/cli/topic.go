package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

func (a *app) topicCommand() *cobra.Command {
	const example = `  kctl topic create orders --partitions 6 --replicas 3
  kctl topic describe orders`
	return group("topic", "Create, inspect and change topics", example,
		a.topicCreate(),
		a.topicList(),
		a.topicDescribe(),
		a.topicAlter(),
		a.topicDelete(),
		a.topicElect(),
		a.topicReassign(),
	)
}

func (a *app) topicCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a topic",
		Example: `  kctl topic create orders --partitions 6 --replicas 3 --config ` + exampleConfig + `
  kctl topic create audit --assignment 1:2,2:3`,
		Args: arguments(1, 1),
	}
	var (
		partitions countFlag
		replicas   countFlag
		assignment assignmentFlag
		configs    = configsFlag{}
	)
	cmd.Flags().Var(&partitions, "partitions", "partitions (default 1)")
	cmd.Flags().Var(&replicas, "replicas", "replicas of each partition (default 1)")
	cmd.Flags().Var(&assignment, "assignment", "each partition's brokers, as in 1:2,2:3")
	cmd.Flags().Var(configs, "config", "a topic config; may be repeated")
	format := dataFormatFlag(cmd)

	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		if assignment.lists != nil && (partitions.given || replicas.given) {
			return usagef("--assignment already gives the partitions and replicas; leave those flags out")
		}
		topic := &api.NewTopic{
			Name:       args[0],
			Partitions: partitions.orDefault(),
			Replicas:   replicas.orDefault(),
			Assignment: assignment.lists,
			Configs:    configs,
		}
		request := &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}}
		if err := outcome(c.CreateTopics(ctx, request)); err != nil {
			return err
		}
		// The client has chosen the topic's id, and written it into the request.
		return a.printTopicChange(format, "created", topic.Name, metadata.TopicID(topic.Id))
	})
}

func (a *app) topicDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Delete a topic",
		Example:           "  kctl topic delete orders",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeTopic,
	}
	format := dataFormatFlag(cmd)

	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		t, err := c.topic(ctx, args[0])
		if err != nil {
			return err
		}
		if err := outcome(c.DeleteTopics(ctx, t.ID)); err != nil {
			return err
		}
		return a.printTopicChange(format, "deleted", t.Name, t.ID)
	})
}

// printTopicChange says that a topic was "created", "altered" or "deleted".
func (a *app) printTopicChange(format *choice, change, name string, id metadata.TopicID) error {
	if format.json() {
		return writeJSON(a.stdout, map[string]string{"result": change, "name": name, "id": id.String()})
	}
	_, err := fmt.Fprintf(a.stdout, "Topic %s %s.\n", name, change)
	return err
}
