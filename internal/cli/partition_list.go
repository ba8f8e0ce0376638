package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/kctl/kctl/internal/core/metadata"
)

// A partitionList is some of the partitions of some topics. There may be millions,
// so each is written as it is read, and the output is never held in memory.
type partitionList struct {
	topics   []*metadata.Topic
	includes func(*metadata.Partition) bool
}

// A listedPartition is a partition with its topic and its index there.
type listedPartition struct {
	topic *metadata.Topic
	index int32
	state *metadata.Partition
}

func (l partitionList) all() iter.Seq[listedPartition] {
	return func(yield func(listedPartition) bool) {
		for _, t := range l.topics {
			for index, state := range t.Partitions() {
				if !l.includes(state) {
					continue
				}
				if !yield(listedPartition{topic: t, index: index, state: state}) {
					return
				}
			}
		}
	}
}

// brokersIn returns the ids of some of the partition's replicas, joined with commas.
func (p listedPartition) brokersIn(set metadata.Set) string {
	return joinIDs(p.state.Brokers(set))
}

func (l partitionList) write(out io.Writer, format *choice) error {
	w := bufio.NewWriter(out)
	if format.json() {
		l.writeJSON(w)
	} else {
		l.writeTable(w)
	}
	return w.Flush()
}

const epochHeading = "LEADER-EPOCH"

// writeTable aligns the columns itself, since a [table] would hold every row. A first pass finds their widths.
func (l partitionList) writeTable(w io.Writer) {
	nameWidth := len("TOPIC")
	listWidth := len("REPLICAS") // also of the ISR, which is never longer than the replica list
	movesHeading := ""
	for p := range l.all() {
		nameWidth = max(nameWidth, len(p.topic.Name))
		listWidth = max(listWidth, len(joinIDs(p.state.Replicas)))
		if p.state.Moving() {
			movesHeading = "  REASSIGNMENT"
		}
	}

	writeRow := func(name, partition, leader, replicas, isr, rest string) {
		fmt.Fprintf(w, "%-*s  %-9s  %-6s  %-*s  %-*s  %s\n",
			nameWidth, name, partition, leader, listWidth, replicas, listWidth, isr, rest)
	}
	writeRow("TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR", epochHeading+movesHeading)
	for p := range l.all() {
		index := strconv.Itoa(int(p.index))
		replicas := joinIDs(p.state.Replicas)
		writeRow(p.topic.Name, index, p.leader(), replicas, p.brokersIn(p.state.ISR), p.epochAndMove())
	}
}

func (p listedPartition) leader() string {
	if p.state.Leader() == metadata.NoLeader {
		return "none"
	}
	return strconv.Itoa(int(p.state.Leader()))
}

// epochAndMove returns the last columns of a row. The epoch is padded only if a reassignment follows it.
func (p listedPartition) epochAndMove() string {
	epoch := strconv.Itoa(int(p.state.LeaderEpoch))
	if !p.state.Moving() {
		return epoch
	}
	adding := p.brokersIn(p.state.Adding)
	removing := p.brokersIn(p.state.Removing)
	return fmt.Sprintf("%-*s  adding=%s removing=%s", len(epochHeading), epoch, adding, removing)
}

// writeJSON puts each partition on a line of its own, and leaves out a topic that has none in the list.
func (l partitionList) writeJSON(w io.Writer) {
	fmt.Fprint(w, `{"topics": [`)
	var openTopic *metadata.Topic
	for p := range l.all() {
		switch openTopic {
		case p.topic:
			fmt.Fprint(w, ",")
		case nil:
			openTopicJSON(w, p.topic)
		default:
			fmt.Fprint(w, "]},")
			openTopicJSON(w, p.topic)
		}
		openTopic = p.topic
		p.writeJSON(w)
	}
	if openTopic != nil {
		fmt.Fprintln(w, "]}")
	}
	fmt.Fprintln(w, "]}")
}

// openTopicJSON writes a topic's object as far as the opening bracket of its partitions.
func openTopicJSON(w io.Writer, t *metadata.Topic) {
	name, _ := json.Marshal(t.Name)
	configs := []byte("{}")
	if len(t.Configs) > 0 {
		configs, _ = json.Marshal(t.Configs)
	}
	fmt.Fprintln(w)
	fmt.Fprintf(w, `  {"name": %s, "id": "%s", "configs": %s, "partitions": [`, name, t.ID, configs)
}

func (p listedPartition) writeJSON(w io.Writer) {
	state := p.state
	fmt.Fprintln(w)
	fmt.Fprintf(w, `    {"partition": %d, "leader": %d, "replicas": [%s], "isr": [%s], "leader_epoch": %d`,
		p.index, state.Leader(), joinIDs(state.Replicas), p.brokersIn(state.ISR), state.LeaderEpoch)
	if state.Moving() {
		fmt.Fprintf(w, `, "adding": [%s], "removing": [%s]`, p.brokersIn(state.Adding), p.brokersIn(state.Removing))
	}
	fmt.Fprint(w, "}")
}
