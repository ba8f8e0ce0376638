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

// A collection gathers rows in any order, checks them, and makes a Listing of them.
type collection struct {
	warnings
	what      string
	format    Format
	firstLine int
	rows      int
	bare      int // rows that are left out, as they have no replicas
	topics    map[string]*topicRows
	replicas  []int32          // all rows', end to end
	brokers   map[int32]string // those that the source lists, with their racks

	// For plans: where each document starts, and the first thing that kctl could not carry out.
	documents []int
	refusal   error
}

type topicRows struct {
	name     string
	line     int
	promised int // by a header, or -1
	minISR   int
	deleting bool
	rows     []row
	bare     []row // those that have no replicas
}

type row struct {
	line            int
	partition       int32
	start           uint32 // in the collection's replicas
	size            uint8
	leaderless      bool
	underReplicated bool
}

// An entry is a partition as a source gives it.
type entry struct {
	partition       int32
	replicas        []int32
	leaderless      bool
	underReplicated bool
}

func newCollection(what string) *collection {
	return &collection{what: what, topics: map[string]*topicRows{}, brokers: map[int32]string{}}
}

// topic returns the rows of a topic, which it adds if need be.
func (c *collection) topic(line int, name string) (*topicRows, error) {
	if t := c.topics[name]; t != nil {
		return t, nil
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	if len(c.topics) == maxPartitions {
		return nil, fmt.Errorf("more than the limit of %s topics", commas(maxPartitions))
	}
	t := &topicRows{name: strings.Clone(name), line: line, promised: -1}
	c.topics[t.name] = t
	return t, nil
}

var errTooManyBrokers = fmt.Errorf("more than the limit of %s brokers", commas(maxBrokers))

func (c *collection) addBroker(id int32, rack string) error {
	if id < 0 {
		return fmt.Errorf("broker id %d is negative", id)
	}
	c.brokers[id] = cmp.Or(strings.Clone(rack), c.brokers[id])
	if len(c.brokers) > maxBrokers {
		return errTooManyBrokers
	}
	return nil
}

func (c *collection) add(format Format, line int, t *topicRows, e entry) error {
	if e.partition < 0 || e.partition >= maxPartitions {
		return fmt.Errorf("partition number %d is not from 0 to %s", e.partition, commas(maxPartitions-1))
	}
	if err := checkReplicas(e.replicas); err != nil {
		return fmt.Errorf("partition %d %w", e.partition, err)
	}
	switch {
	case c.rows+c.bare == maxPartitions:
		return fmt.Errorf("more than the limit of %s partitions", commas(maxPartitions))
	case len(e.replicas) == 0 && format != FormatPlan:
		t.bare, c.bare = append(t.bare, row{line: line, partition: e.partition}), c.bare+1
		return nil
	case c.rows == 0:
		c.format, c.firstLine = format, line
	case c.format != format:
		c.warnOnce(line, "the input mixes the formats %s and %s; the rows of both are read", c.format, format)
	}
	t.rows = append(t.rows, row{line, e.partition, uint32(len(c.replicas)), uint8(len(e.replicas)), e.leaderless, e.underReplicated})
	c.replicas = append(c.replicas, e.replicas...)
	c.rows++
	return nil
}

func checkReplicas(replicas []int32) error {
	if len(replicas) > metadata.MaxReplicas {
		return fmt.Errorf("has %d replicas, more than the limit of %d", len(replicas), metadata.MaxReplicas)
	}
	for i, id := range replicas {
		if id < 0 {
			return fmt.Errorf("has the negative broker id %d", id)
		}
		if slices.Contains(replicas[:i], id) {
			return fmt.Errorf("lists broker %d twice", id)
		}
	}
	return nil
}

func (c *collection) replicasOf(r row) []int32 { return c.replicas[r.start:][:r.size:r.size] }

// sorted returns the topics by name, each with its rows by partition and then as they came.
func (c *collection) sorted() []*topicRows {
	topics := slices.SortedFunc(maps.Values(c.topics), func(a, b *topicRows) int { return cmp.Compare(a.name, b.name) })
	for _, t := range topics {
		slices.SortFunc(t.rows, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.start, b.start))
		})
	}
	return topics
}

func (c *collection) listing() (*Listing, error) {
	l := &Listing{Topology: &Topology{}, Format: c.format}
	brokersListed := len(c.brokers) > 0
	taken := make(map[string]*topicRows, len(c.topics))
	for _, t := range c.sorted() {
		rows := c.lastOfEach(t)
		c.checkCount(t, rows)
		if len(rows) == 0 {
			continue
		}
		if other := taken[topicname.Fold(t.name)]; other != nil {
			return nil, inputErrorf(max(t.line, other.line),
				"topics %s and %s cannot both exist, as Kafka reads '.' and '_' alike; rename one", other.name, t.name)
		}
		taken[topicname.Fold(t.name)] = t

		a := Assignment{make([]int32, 0, len(rows)), make([]int32, 0, len(rows)*int(rows[0].size))}
		for _, r := range rows {
			a.Append(c.replicasOf(r)...)
			if r.leaderless {
				l.Leaderless++
			}
			if r.underReplicated {
				l.UnderReplicated++
			}
			for _, id := range c.replicasOf(r) {
				if _, known := c.brokers[id]; known {
					continue
				}
				if brokersListed {
					c.warn(r.line, "broker %d holds replicas but is not in the list of brokers, so it may be down; it is included", id)
				}
				if err := c.addBroker(id, ""); err != nil {
					return nil, &InputError{r.line, err}
				}
			}
		}
		l.Topology.Topics = append(l.Topology.Topics, Topic{t.name, a, t.minISR})
	}
	for _, id := range slices.Sorted(maps.Keys(c.brokers)) {
		l.Topology.Brokers = append(l.Topology.Brokers, Broker{id, c.brokers[id]})
	}
	l.Warnings = c.allWarnings()
	return l, nil
}

// lastOfEach drops the rows that later ones repeat.
func (c *collection) lastOfEach(t *topicRows) []row {
	kept := t.rows[:0]
	for i, r := range t.rows {
		if i+1 < len(t.rows) && t.rows[i+1].partition == r.partition {
			c.warn(t.rows[i+1].line, "%s/%d is repeated from line %d; the last row wins", t.name, r.partition, r.line)
			continue
		}
		kept = append(kept, r)
	}
	return kept
}

// checkCount warns where a topic is not partitions 0 to n-1, as its header promised.
func (c *collection) checkCount(t *topicRows, rows []row) {
	for _, r := range t.bare {
		c.warn(r.line, "%s/%d has no replicas; it is left out", t.name, r.partition)
	}
	n := len(rows)
	if n == 0 {
		c.warn(t.line, "topic %s has no partitions to read; it is left out", t.name)
		return
	}
	if t.promised >= 0 && t.promised != n+len(t.bare) {
		c.warn(t.line, "the header of topic %s promises %s, but the input has %d; the topic gets %d",
			t.name, plural(t.promised, "partition"), n+len(t.bare), n)
	}
	if missing := int(rows[n-1].partition) + 1 - n; missing > 0 {
		first := 0
		for int(rows[first].partition) == first {
			first++
		}
		c.warn(t.line, "topic %s is missing %s, starting with number %d; the rest keep their order and are renumbered from 0",
			t.name, plural(missing, "partition"), first)
	}
}
