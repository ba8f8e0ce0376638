package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/metadata"
)

func (a *app) topicList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the topics", Example: "  kctl topic list", Args: arguments(0, 0)}
	format := dataFormatFlag(cmd)
	return a.online(cmd, func(ctx context.Context, c *connection, _ []string) error {
		topics, err := c.topics(ctx, nil)
		if err != nil {
			return err
		}
		type summary struct {
			Name            string `json:"name"`
			ID              string `json:"id"`
			Partitions      int    `json:"partitions"`
			Replicas        int    `json:"replicas"` // of the first partition, as Kafka's tool shows it
			Offline         int    `json:"offline"`
			UnderReplicated int    `json:"under_replicated"`
		}
		summaries := make([]summary, len(topics))
		for i, t := range topics {
			first, _ := t.Partition(0)
			tally := t.Tally()
			summaries[i] = summary{t.Name, t.ID.String(), tally.Partitions, len(first.Replicas) - first.Removing.Len(), tally.Offline, tally.UnderReplicated}
		}
		if format.json() {
			return writeJSON(a.stdout, map[string][]summary{"topics": summaries})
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
	unavailable := cmd.Flags().Bool("unavailable", false, "only partitions with no leader")
	underReplicated := cmd.Flags().Bool("under-replicated", false, "only partitions with a replica out of the ISR")
	format := dataFormatFlag(cmd)
	return a.online(cmd, func(ctx context.Context, c *connection, names []string) error {
		topics, err := c.topics(ctx, names)
		if err != nil {
			return err
		}
		filtered := *unavailable || *underReplicated
		if len(names) == 1 && !filtered && !format.json() {
			writeTopicHeading(a.stdout, topics[0])
		}
		return listing{topics, func(p *metadata.Partition) bool {
			return !filtered || *unavailable && p.Leader() == metadata.NoLeader || *underReplicated && p.UnderReplicated()
		}}.write(a.stdout, format)
	})
}

func writeTopicHeading(w io.Writer, t *metadata.Topic) {
	fmt.Fprintf(w, "Topic %s has %s and the id %s.\n", t.Name, plural(t.Count, "partition"), t.ID)
	for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
		fmt.Fprintf(w, "  %s=%s\n", name, t.Configs[name])
	}
	fmt.Fprintln(w)
}

// A listing is some of the partitions of some topics. There may be millions, so it is written
// as it is read, and never held.
type listing struct {
	topics []*metadata.Topic
	wanted func(*metadata.Partition) bool
}

type listed struct {
	topic *metadata.Topic
	index int32
	*metadata.Partition
}

func (l listing) all() iter.Seq[listed] {
	return func(yield func(listed) bool) {
		for _, t := range l.topics {
			for index, p := range t.Partitions() {
				if l.wanted(p) && !yield(listed{t, index, p}) {
					return
				}
			}
		}
	}
}

func (p listed) ids(set metadata.Set) string { return ids(p.Brokers(set)) }

func (l listing) write(out io.Writer, format *choice) error {
	w := bufio.NewWriter(out)
	if format.json() {
		l.writeJSON(w)
	} else {
		l.writeTable(w)
	}
	return w.Flush()
}

func (l listing) writeTable(w io.Writer) {
	// One pass finds the widths. An ISR is never longer than its replica list.
	nameWidth, listWidth, moves := len("TOPIC"), len("REPLICAS"), ""
	for p := range l.all() {
		nameWidth, listWidth = max(nameWidth, len(p.topic.Name)), max(listWidth, len(ids(p.Replicas)))
		if p.Moving() {
			moves = "  REASSIGNMENT"
		}
	}
	layout := fmt.Sprintf("%%-%ds  %%-9v  %%-6v  %%-%[2]ds  %%-%[2]ds  %%v%%s\n", nameWidth, listWidth)
	fmt.Fprintf(w, layout, "TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR", "LEADER-EPOCH", moves)
	for p := range l.all() {
		leader, epoch, move := strconv.Itoa(int(p.Leader())), strconv.Itoa(int(p.LeaderEpoch)), ""
		if p.Leader() == metadata.NoLeader {
			leader = "none"
		}
		if p.Moving() {
			move = fmt.Sprintf("%s  adding=%s removing=%s", strings.Repeat(" ", len("LEADER-EPOCH")-len(epoch)), p.ids(p.Adding), p.ids(p.Removing))
		}
		fmt.Fprintf(w, layout, p.topic.Name, p.index, leader, ids(p.Replicas), p.ids(p.ISR), epoch, move)
	}
}

// writeJSON puts each partition on a line of its own.
func (l listing) writeJSON(w io.Writer) {
	fmt.Fprint(w, `{"topics": [`)
	var current *metadata.Topic
	closing := ""
	for p := range l.all() {
		separator := ","
		if p.topic != current {
			name, _ := json.Marshal(p.topic.Name)
			configs := []byte("{}")
			if len(p.topic.Configs) > 0 {
				configs, _ = json.Marshal(p.topic.Configs)
			}
			if current != nil {
				fmt.Fprint(w, "]},")
			}
			fmt.Fprintf(w, "\n"+`  {"name": %s, "id": "%s", "configs": %s, "partitions": [`, name, p.topic.ID, configs)
			current, separator, closing = p.topic, "", "]}\n"
		}
		fmt.Fprintf(w, "%s\n"+`    {"partition": %d, "leader": %d, "replicas": [%s], "isr": [%s], "leader_epoch": %d`,
			separator, p.index, p.Leader(), ids(p.Replicas), p.ids(p.ISR), p.LeaderEpoch)
		if p.Moving() {
			fmt.Fprintf(w, `, "adding": [%s], "removing": [%s]`, p.ids(p.Adding), p.ids(p.Removing))
		}
		fmt.Fprint(w, "}")
	}
	fmt.Fprintf(w, "%s]}\n", closing)
}
