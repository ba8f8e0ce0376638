package topology

import (
	"maps"
	"slices"

	"github.com/kctl/kctl/internal/core/topicname"
)

// A Listing is a topology that a cluster can be created with, and what else its source said.
type Listing struct {
	Topology *Topology
	Format   Format
	// Leaderless and UnderReplicated count the partitions that the source showed so. A partition may be both.
	Leaderless      int
	UnderReplicated int
	// Warnings say what was odd, and what was done about it. There are a few of each kind at most.
	Warnings []string
}

// listing makes the rows into a topology that a cluster can be created with.
// It mends what it can, such as repeated or missing partitions, and warns of each repair.
func (c *collection) listing() (*Listing, error) {
	b := listingBuilder{
		from:               c,
		listing:            &Listing{Topology: &Topology{}, Format: c.format},
		byFoldedName:       make(map[string]*topicRows, len(c.topics)),
		sourceListsBrokers: len(c.brokers) > 0,
	}
	for _, t := range c.sortedTopics() {
		if err := b.addTopic(t); err != nil {
			return nil, err
		}
	}

	l := b.listing
	for _, id := range slices.Sorted(maps.Keys(c.brokers)) {
		l.Topology.Brokers = append(l.Topology.Brokers, Broker{ID: id, Rack: c.brokers[id]})
	}
	l.Warnings = c.warnings.all()
	return l, nil
}

// A listingBuilder moves a collection's topics into a listing, one by one.
type listingBuilder struct {
	from    *collection
	listing *Listing
	// byFoldedName has the topics so far, by their names as Kafka compares them.
	byFoldedName map[string]*topicRows
	// sourceListsBrokers says that a broker which is only seen among replicas is worth a warning.
	sourceListsBrokers bool
}

func (b *listingBuilder) addTopic(t *topicRows) error {
	c := b.from
	c.dropRepeatedRows(t)
	c.warnOfMissingPartitions(t)
	if len(t.rows) == 0 {
		return nil
	}
	if err := b.reserveName(t); err != nil {
		return err
	}

	usualSize := int(t.rows[0].size)
	assignment := Assignment{
		Sizes:    make([]int32, 0, len(t.rows)),
		Replicas: make([]int32, 0, len(t.rows)*usualSize),
	}
	for _, r := range t.rows {
		assignment.Append(c.replicasOf(r)...)
		if r.leaderless {
			b.listing.Leaderless++
		}
		if r.underReplicated {
			b.listing.UnderReplicated++
		}
		if err := b.addBrokersOf(r); err != nil {
			return err
		}
	}

	topology := b.listing.Topology
	topology.Topics = append(topology.Topics, Topic{Name: t.name, Assignment: assignment, MinISR: t.minISR})
	return nil
}

func (b *listingBuilder) reserveName(t *topicRows) error {
	folded := topicname.Fold(t.name)
	if other := b.byFoldedName[folded]; other != nil {
		return inputErrorf(max(t.line, other.line),
			"topics %s and %s cannot both exist, as Kafka reads '.' and '_' alike; rename one", other.name, t.name)
	}
	b.byFoldedName[folded] = t
	return nil
}

// addBrokersOf adds the brokers that hold a row's replicas, if they are not known yet.
func (b *listingBuilder) addBrokersOf(r row) error {
	c := b.from
	for _, id := range c.replicasOf(r) {
		if _, known := c.brokers[id]; known {
			continue
		}
		if b.sourceListsBrokers {
			c.warnings.add(r.line,
				"broker %d holds replicas but is not in the list of brokers, so it may be down; it is included", id)
		}
		if err := c.addBroker(id, ""); err != nil {
			return &InputError{Line: r.line, Cause: err}
		}
	}
	return nil
}

// dropRepeatedRows keeps the last row of each partition. The rows must be sorted.
func (c *collection) dropRepeatedRows(t *topicRows) {
	kept := t.rows[:0]
	for i, r := range t.rows {
		isRepeated := i+1 < len(t.rows) && t.rows[i+1].partition == r.partition
		if isRepeated {
			c.warnings.add(t.rows[i+1].line, "%s/%d is repeated from line %d; the last row wins", t.name, r.partition, r.line)
			continue
		}
		kept = append(kept, r)
	}
	t.rows = kept
}

// warnOfMissingPartitions warns where a topic's rows are not partitions 0 to n-1, for the n that its header promised.
func (c *collection) warnOfMissingPartitions(t *topicRows) {
	for _, r := range t.emptyRows {
		c.warnings.add(r.line, "%s/%d has no replicas; it is left out", t.name, r.partition)
	}
	kept := len(t.rows)
	if kept == 0 {
		c.warnings.add(t.line, "topic %s has no partitions to read; it is left out", t.name)
		return
	}

	listed := kept + len(t.emptyRows)
	if t.promised != notPromised && t.promised != listed {
		c.warnings.add(t.line, "the header of topic %s promises %s, but the input has %d; the topic gets %d",
			t.name, plural(t.promised, "partition"), listed, kept)
	}

	highest := int(t.rows[kept-1].partition)
	if missing := highest + 1 - kept; missing > 0 {
		firstMissing := 0
		for int(t.rows[firstMissing].partition) == firstMissing {
			firstMissing++
		}
		c.warnings.add(t.line,
			"topic %s is missing %s, starting with number %d; the rest keep their order and are renumbered from 0",
			t.name, plural(missing, "partition"), firstMissing)
	}
}
