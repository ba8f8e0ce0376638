package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/metadata"
)

// A topicSummary is one topic as `topic list` shows it.
type topicSummary struct {
	Name            string `json:"name"`
	ID              string `json:"id"`
	Partitions      int    `json:"partitions"`
	Replicas        int    `json:"replicas"` // the first partition's count, as Kafka's tool shows it
	Offline         int    `json:"offline"`
	UnderReplicated int    `json:"under_replicated"`
}

func summarizeTopic(t *metadata.Topic) topicSummary {
	first, _ := t.Partition(0)
	tally := t.Tally()
	return topicSummary{
		Name:            t.Name,
		ID:              t.ID.String(),
		Partitions:      tally.Partitions,
		Replicas:        len(first.Replicas) - first.Removing.Len(),
		Offline:         tally.Offline,
		UnderReplicated: tally.UnderReplicated,
	}
}

func (a *app) topicList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the topics",
		Example: "  kctl topic list",
		Args:    arguments(0, 0),
	}
	format := dataFormatFlag(cmd)

	return a.online(cmd, func(ctx context.Context, c *connection, _ []string) error {
		topics, err := c.topics(ctx, nil)
		if err != nil {
			return err
		}
		summaries := make([]topicSummary, len(topics))
		for i, t := range topics {
			summaries[i] = summarizeTopic(t)
		}
		if format.json() {
			return writeJSON(a.stdout, map[string][]topicSummary{"topics": summaries})
		}

		t := newTable(a.stdout, "TOPIC", "PARTITIONS", "REPLICAS", "OFFLINE", "UNDER-REPLICATED")
		for _, s := range summaries {
			t.row(s.Name, s.Partitions, s.Replicas, s.Offline, s.UnderReplicated)
		}
		return t.Flush()
	})
}

func (a *app) topicDescribe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe [NAME]",
		Short: "Show each partition's leader, replicas and ISR",
		Long:  "Show each partition of one topic, or of all. With both filters, those that match either are shown.",
		Example: `  kctl topic describe orders
  kctl topic describe --under-replicated --format json`,
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeTopic,
	}
	var filter partitionFilter
	cmd.Flags().BoolVar(&filter.unavailable, "unavailable", false, "only partitions with no leader")
	cmd.Flags().BoolVar(&filter.underReplicated, "under-replicated", false,
		"only partitions with a replica out of the ISR")
	format := dataFormatFlag(cmd)

	return a.online(cmd, func(ctx context.Context, c *connection, names []string) error {
		topics, err := c.topics(ctx, names)
		if err != nil {
			return err
		}
		if len(names) == 1 && filter.isEmpty() && !format.json() {
			writeTopicHeading(a.stdout, topics[0])
		}
		partitions := partitionList{topics: topics, includes: filter.matches}
		return partitions.write(a.stdout, format)
	})
}

// A partitionFilter has the filters of `topic describe`.
type partitionFilter struct {
	unavailable     bool
	underReplicated bool
}

func (f partitionFilter) isEmpty() bool {
	return !f.unavailable && !f.underReplicated
}

func (f partitionFilter) matches(p *metadata.Partition) bool {
	if f.unavailable && p.Leader() == metadata.NoLeader {
		return true
	}
	if f.underReplicated && p.UnderReplicated() {
		return true
	}
	return f.isEmpty()
}

func writeTopicHeading(w io.Writer, t *metadata.Topic) {
	fmt.Fprintf(w, "Topic %s has %s and the id %s.\n", t.Name, plural(t.Count, "partition"), t.ID)
	for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
		fmt.Fprintf(w, "  %s=%s\n", name, t.Configs[name])
	}
	fmt.Fprintln(w)
}
