package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicconfig"
)

// A topicAlteration is what the flags of `topic alter` ask for.
type topicAlteration struct {
	partitions    countFlag
	assignment    assignmentFlag
	setConfigs    configsFlag
	deleteConfigs []string
}

func (a *app) topicAlter() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter NAME",
		Short: "Add partitions to a topic, or change its configs",
		Example: `  kctl topic alter orders --partitions 12
  kctl topic alter audit --partitions 3 --assignment 3:1
  kctl topic alter orders --config unclean.leader.election.enable=true --delete-config retention.ms`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeTopic,
	}
	change := &topicAlteration{setConfigs: configsFlag{}}
	flags := cmd.Flags()
	flags.Var(&change.partitions, "partitions", "the new total")
	flags.Var(&change.assignment, "assignment",
		"the brokers of the added partitions, or of all as Kafka's tool takes them")
	flags.Var(change.setConfigs, "config", "set a topic config; may be repeated")
	flags.StringSliceVar(&change.deleteConfigs, "delete-config", nil, "remove the topic config `NAME`; may be repeated")
	cmd.MarkFlagsOneRequired("partitions", "config", "delete-config")
	format := dataFormatFlag(cmd)

	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		if err := change.check(); err != nil {
			return err
		}
		t, err := c.topic(ctx, args[0])
		if err != nil {
			return err
		}
		if err := change.apply(ctx, c, t); err != nil {
			return err
		}
		return a.printTopicChange(format, "altered", t.Name, t.ID)
	})
}

func (change *topicAlteration) check() error {
	if change.assignment.lists != nil && !change.partitions.given {
		return usagef("--assignment needs --partitions; to move existing partitions use `kctl topic reassign`")
	}

	// The controller accepts a deletion that does nothing, as Kafka's does, but from a user it is a mistake.
	for _, name := range change.deleteConfigs {
		if _, err := topicconfig.Find(name); err != nil {
			return usagef("--delete-config: %w", err)
		}
		if _, alsoSet := change.setConfigs[name]; alsoSet {
			return usagef("%s is given to both --config and --delete-config", name)
		}
	}
	return nil
}

func (change *topicAlteration) apply(ctx context.Context, c *connection, t *metadata.Topic) error {
	grows := change.partitions.given
	configures := len(change.setConfigs) > 0 || len(change.deleteConfigs) > 0

	// The configs are validated before the topic grows, so that a refusal of either leaves the topic as it was.
	if grows && configures {
		validation := change.configureRequest(t)
		validation.ValidateOnly = true
		if err := outcome(c.ConfigureTopics(ctx, validation)); err != nil {
			return err
		}
	}
	if grows {
		if err := outcome(c.GrowTopics(ctx, change.growRequest(t))); err != nil {
			return err
		}
	}
	if configures {
		return outcome(c.ConfigureTopics(ctx, change.configureRequest(t)))
	}
	return nil
}

func (change *topicAlteration) configureRequest(t *metadata.Topic) *api.ConfigureTopicsRequest {
	configs := &api.ConfigChange{
		Topic: &api.TopicRef{Id: t.ID[:]},
		Set:   change.setConfigs,
		Unset: change.deleteConfigs,
	}
	return &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{configs}}
}

func (change *topicAlteration) growRequest(t *metadata.Topic) *api.GrowTopicsRequest {
	growth := &api.Growth{
		Topic:      &api.TopicRef{Id: t.ID[:]},
		Partitions: change.partitions.n,
		Assignment: change.assignmentOfAdded(t),
	}
	return &api.GrowTopicsRequest{Topics: []*api.Growth{growth}}
}

// assignmentOfAdded returns the assignment without the existing partitions, if it covers the whole topic.
func (change *topicAlteration) assignmentOfAdded(t *metadata.Topic) *api.Assignment {
	lists := change.assignment.lists
	if lists == nil || lists.Len() != int(change.partitions.n) {
		return lists
	}
	added := &api.Assignment{}
	for partition, brokers := range lists.All() {
		if partition >= int(t.Count) {
			added.Append(brokers...)
		}
	}
	return added
}
