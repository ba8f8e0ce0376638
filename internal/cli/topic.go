package cli

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicconfig"
	"github.com/kctl/kctl/internal/input/config"
)

func (a *app) topicCommand() *cobra.Command {
	return group("topic", "Create, inspect and change topics",
		"  kctl topic create orders --partitions 6 --replicas 3\n  kctl topic describe orders",
		a.topicCreate(), a.topicList(), a.topicDescribe(), a.topicAlter(), a.topicDelete(), a.topicElect(), a.topicReassign())
}

// A count is a flag such as 6 or 10k. The controller judges its value, so that the error is Kafka's.
type count struct {
	n   int32
	set bool
}

func (c *count) String() string { return "" }
func (c *count) Type() string   { return "N" }

func (c *count) Set(text string) error {
	n, err := config.ParseCount(text)
	if err == nil && (n > math.MaxInt32 || n < math.MinInt32) {
		return fmt.Errorf("%s is too large", text)
	}
	*c = count{int32(n), true}
	return err
}

// orDefault returns -1, which leaves the choice to the controller, if the flag was not given.
func (c *count) orDefault() int32 {
	if !c.set {
		return -1
	}
	return c.n
}

// An assignment is a flag such as 1:2,2:3.
type assignment struct{ lists *api.Assignment }

func (f *assignment) String() string { return "" }
func (f *assignment) Type() string   { return "LISTS" }

func (f *assignment) Set(text string) (err error) {
	f.lists, err = config.ParseAssignment(text)
	return err
}

// topicConfigs is a flag that is given once for each NAME=VALUE. A value may hold commas.
type topicConfigs map[string]string

func (topicConfigs) String() string { return "" }
func (topicConfigs) Type() string   { return "NAME=VALUE" }

func (c topicConfigs) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); !ok || name == "" {
		return fmt.Errorf("write NAME=VALUE, such as %s", exampleConfig)
	}
	c[name] = value
	return nil
}

const exampleConfig = "min.insync.replicas=2"

func (a *app) topicCreate() *cobra.Command {
	var (
		partitions, replicas count
		lists                assignment
		configs              = topicConfigs{}
	)
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a topic",
		Example: `  kctl topic create orders --partitions 6 --replicas 3 --config ` + exampleConfig + `
  kctl topic create audit --assignment 1:2,2:3`,
		Args: arguments(1, 1),
	}
	cmd.Flags().Var(&partitions, "partitions", "partitions (default 1)")
	cmd.Flags().Var(&replicas, "replicas", "replicas of each partition (default 1)")
	cmd.Flags().Var(&lists, "assignment", "each partition's brokers, as in 1:2,2:3")
	cmd.Flags().Var(configs, "config", "a topic config; may be repeated")
	format := dataFormatFlag(cmd)
	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		if lists.lists != nil && (partitions.set || replicas.set) {
			return usagef("--assignment already gives the partitions and replicas; leave those flags out")
		}
		topic := &api.NewTopic{
			Name: args[0], Partitions: partitions.orDefault(), Replicas: replicas.orDefault(), Assignment: lists.lists, Configs: configs,
		}
		if err := outcome(c.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}})); err != nil {
			return err
		}
		return a.changed(format, "created", topic.Name, metadata.TopicID(topic.Id))
	})
}

// outcome returns a call's failure, or the first of its refusals.
func outcome(results *api.Results, err error) error {
	if err != nil {
		return err
	}
	return results.Err()
}

func (a *app) changed(format *choice, verb, name string, id metadata.TopicID) error {
	if format.json() {
		return writeJSON(a.stdout, map[string]string{"result": verb, "name": name, "id": id.String()})
	}
	_, err := fmt.Fprintf(a.stdout, "Topic %s %s.\n", name, verb)
	return err
}

func (a *app) topicAlter() *cobra.Command {
	var (
		partitions count
		lists      assignment
		configs    = topicConfigs{}
	)
	cmd := &cobra.Command{
		Use:   "alter NAME",
		Short: "Add partitions to a topic, or change its configs",
		Example: `  kctl topic alter orders --partitions 12
  kctl topic alter audit --partitions 3 --assignment 3:1
  kctl topic alter orders --config unclean.leader.election.enable=true --delete-config retention.ms`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeTopic,
	}
	cmd.Flags().Var(&partitions, "partitions", "the new total")
	cmd.Flags().Var(&lists, "assignment", "the brokers of the added partitions, or of all as Kafka's tool takes them")
	cmd.Flags().Var(configs, "config", "set a topic config; may be repeated")
	unset := cmd.Flags().StringSlice("delete-config", nil, "remove the topic config `NAME`; may be repeated")
	cmd.MarkFlagsOneRequired("partitions", "config", "delete-config")
	format := dataFormatFlag(cmd)
	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		if lists.lists != nil && !partitions.set {
			return usagef("--assignment needs --partitions; to move existing partitions use `kctl topic reassign`")
		}
		if err := checkDeletions(*unset, configs); err != nil {
			return err
		}
		t, err := c.topic(ctx, args[0])
		if err != nil {
			return err
		}
		ref := &api.TopicRef{Id: t.ID[:]}
		change := &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{{Topic: ref, Set: configs, Unset: *unset}}}
		configure := len(configs)+len(*unset) > 0
		if partitions.set {
			// The configs are tried first, so that a refusal of either leaves the topic as it was.
			if change.ValidateOnly = true; configure {
				if err := outcome(c.ConfigureTopics(ctx, change)); err != nil {
					return err
				}
			}
			growth := &api.Growth{Topic: ref, Partitions: partitions.n, Assignment: added(lists.lists, t.Count, partitions.n)}
			if err := outcome(c.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: []*api.Growth{growth}})); err != nil {
				return err
			}
		}
		if change.ValidateOnly = false; configure {
			if err := outcome(c.ConfigureTopics(ctx, change)); err != nil {
				return err
			}
		}
		return a.changed(format, "altered", t.Name, t.ID)
	})
}

// checkDeletions refuses a --delete-config that would do nothing. The controller accepts it, as Kafka's does.
func checkDeletions(names []string, set topicConfigs) error {
	for _, name := range names {
		if _, err := topicconfig.Find(name); err != nil {
			return usagef("--delete-config: %w", err)
		}
		if _, both := set[name]; both {
			return usagef("%s is given to both --config and --delete-config", name)
		}
	}
	return nil
}

// added leaves out the existing partitions if lists covers the whole topic.
func added(lists *api.Assignment, have, total int32) *api.Assignment {
	if lists == nil || lists.Len() != int(total) {
		return lists
	}
	rest := &api.Assignment{}
	for i, brokers := range lists.All() {
		if i >= int(have) {
			rest.Append(brokers...)
		}
	}
	return rest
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
		return a.changed(format, "deleted", t.Name, t.ID)
	})
}
