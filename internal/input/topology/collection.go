package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicname"
)

// A collection gathers the partitions that the readers find, in any order, and checks each as it comes.
type collection struct {
	description string // as a warning names the collection
	format      Format // of the first row
	firstLine   int    // of the first row

	topics  map[string]*topicRows
	brokers map[int32]string // the brokers that the source lists, with their racks
	// replicas holds the replica lists of all rows end to end, so that a list costs no allocation of its own.
	replicas []int32

	rowCount int
	// emptyRowCount counts the rows that are left out because they have no replicas.
	emptyRowCount int
	warnings      warningList

	// planLines has the line on which each JSON plan starts.
	planLines []int
	// logDirsError is about the first log_dirs of a plan that kctl could not carry out.
	logDirsError error
}

// notPromised is the count of partitions of a topic that has no header to give one.
const notPromised = -1

// topicRows is what has been read of one topic.
type topicRows struct {
	name      string
	line      int // where it is first named
	promised  int // the count of partitions that its header gives
	minISR    int
	deleting  bool
	rows      []row
	emptyRows []row // the rows that have no replicas
}

// A row is a partition as a collection stores it. It holds no pointer, since there may be millions.
type row struct {
	line            int
	partition       int32
	start           uint32 // of its list, in the collection's replicas
	size            uint8  // of its list
	leaderless      bool
	underReplicated bool
}

// An entry is a partition as a reader hands it over. The reader may use the slice of replicas again afterwards.
type entry struct {
	partition       int32
	replicas        []int32
	leaderless      bool
	underReplicated bool
}

func newCollection(description string) *collection {
	return &collection{
		description: description,
		topics:      map[string]*topicRows{},
		brokers:     map[int32]string{},
	}
}

// topic returns the rows of a topic, and adds the topic if it is new.
func (c *collection) topic(line int, name string) (*topicRows, error) {
	if t := c.topics[name]; t != nil {
		return t, nil
	}
	if err := checkTopicName(name); err != nil {
		return nil, err
	}
	if len(c.topics) == maxPartitions {
		return nil, fmt.Errorf("more than the limit of %s topics", withCommas(maxPartitions))
	}

	// The name is cloned so that it does not keep its whole line in memory.
	t := &topicRows{name: strings.Clone(name), line: line, promised: notPromised}
	c.topics[t.name] = t
	return t, nil
}

// checkTopicName refuses a name that Kafka would refuse to create.
func checkTopicName(name string) error {
	if name == topicname.Reserved {
		return fmt.Errorf("the topic name %s is reserved; remove its rows", name)
	}
	return topicname.Check(name)
}

// addBroker keeps the rack that a broker already has, if rack is empty.
func (c *collection) addBroker(id int32, rack string) error {
	if id < 0 {
		return fmt.Errorf("broker id %d is negative", id)
	}
	c.brokers[id] = cmp.Or(strings.Clone(rack), c.brokers[id])
	if len(c.brokers) > maxBrokers {
		return fmt.Errorf("more than the limit of %s brokers", withCommas(maxBrokers))
	}
	return nil
}

// add stores a partition of a topic.
func (c *collection) add(format Format, line int, t *topicRows, e entry) error {
	if err := e.check(); err != nil {
		return err
	}
	if c.rowCount+c.emptyRowCount == maxPartitions {
		return fmt.Errorf("more than the limit of %s partitions", withCommas(maxPartitions))
	}

	// The rows of a leader election have no replicas, and must not be left out for that.
	if len(e.replicas) == 0 && format != FormatPlan {
		t.emptyRows = append(t.emptyRows, row{line: line, partition: e.partition})
		c.emptyRowCount++
		return nil
	}

	c.noteFormat(format, line)
	t.rows = append(t.rows, row{
		line:            line,
		partition:       e.partition,
		start:           uint32(len(c.replicas)),
		size:            uint8(len(e.replicas)),
		leaderless:      e.leaderless,
		underReplicated: e.underReplicated,
	})
	c.replicas = append(c.replicas, e.replicas...)
	c.rowCount++
	return nil
}

func (c *collection) noteFormat(format Format, line int) {
	switch {
	case c.rowCount == 0:
		c.format = format
		c.firstLine = line
	case c.format != format:
		c.warnings.addOnce(line, "the input mixes the formats %s and %s; the rows of both are read", c.format, format)
	}
}

func (e entry) check() error {
	if e.partition < 0 || e.partition >= maxPartitions {
		return fmt.Errorf("partition number %d is not from 0 to %s", e.partition, withCommas(maxPartitions-1))
	}
	if len(e.replicas) > metadata.MaxReplicas {
		return fmt.Errorf("partition %d has %d replicas, more than the limit of %d",
			e.partition, len(e.replicas), metadata.MaxReplicas)
	}
	for i, id := range e.replicas {
		if id < 0 {
			return fmt.Errorf("partition %d has the negative broker id %d", e.partition, id)
		}
		if slices.Contains(e.replicas[:i], id) {
			return fmt.Errorf("partition %d lists broker %d twice", e.partition, id)
		}
	}
	return nil
}

// warnOfTopicError passes on an error that the cluster gave for a topic. It does nothing if problem is empty.
func (c *collection) warnOfTopicError(line int, topic, problem string) {
	if problem != "" {
		c.warnings.add(line,
			"the cluster reported %.100q for topic %s; the partitions that it gave are kept", problem, topic)
	}
}

// replicasOf returns a row's list. An append to it cannot overwrite the next list.
func (c *collection) replicasOf(r row) []int32 {
	end := r.start + uint32(r.size)
	return c.replicas[r.start:end:end]
}

// sortedTopics returns the topics by name. It sorts the rows of each by partition, and then in the order of the input.
func (c *collection) sortedTopics() []*topicRows {
	topics := slices.Collect(maps.Values(c.topics))
	slices.SortFunc(topics, func(a, b *topicRows) int { return cmp.Compare(a.name, b.name) })
	for _, t := range topics {
		slices.SortFunc(t.rows, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.start, b.start))
		})
	}
	return topics
}
