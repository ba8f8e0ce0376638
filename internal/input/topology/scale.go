package topology

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/kctl/kctl/internal/core/topicname"
)

// Scale returns a topology with n of each topic on the same brokers, so that the skew stays.
// The copies of "orders" are "orders-x2" and so on, shortened or numbered further where a name
// would be too long or is taken. They share t's replica lists. An error is an *InputError.
func (t *Topology) Scale(n int) (*Topology, error) {
	if err := t.checkScale(n); err != nil {
		return nil, err
	}

	names := copyNamer{taken: make(map[string]bool, n*len(t.Topics))}
	for _, topic := range t.Topics {
		names.take(topic.Name)
	}

	scaled := &Topology{Brokers: slices.Clone(t.Brokers), Topics: make([]Topic, 0, n*len(t.Topics))}
	for _, topic := range t.Topics {
		// The lists are clipped, so that an Append to one copy cannot write into another.
		topic.Assignment.Sizes = slices.Clip(topic.Assignment.Sizes)
		topic.Assignment.Replicas = slices.Clip(topic.Assignment.Replicas)
		scaled.Topics = append(scaled.Topics, topic)

		for number := 2; number <= n; number++ {
			copied := topic
			copied.Name = names.nameCopy(topic.Name, number)
			scaled.Topics = append(scaled.Topics, copied)
		}
	}
	slices.SortFunc(scaled.Topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return scaled, nil
}

func (t *Topology) checkScale(n int) error {
	if n < 1 {
		return inputErrorf(noLine, "the scale is %d, but must be at least 1", n)
	}
	// Dividing the limit cannot overflow, as multiplying the partitions could.
	partitions := max(t.Partitions(), len(t.Topics), 1)
	largest := maxPartitions / partitions
	if n > largest {
		return inputErrorf(noLine, "%s at a scale of %d is more than the limit of %s; the most is %d",
			plural(partitions, "partition"), n, withCommas(maxPartitions), largest)
	}
	return nil
}

// A copyNamer gives the copies of topics names that Kafka tells apart from all others.
type copyNamer struct {
	taken      map[string]bool // by the name as Kafka compares it
	collisions int
}

func (c *copyNamer) take(name string)         { c.taken[topicname.Fold(name)] = true }
func (c *copyNamer) isTaken(name string) bool { return c.taken[topicname.Fold(name)] }

func (c *copyNamer) nameCopy(original string, number int) string {
	suffix := "-x" + strconv.Itoa(number)
	name := withSuffix(original, suffix)
	for c.isTaken(name) {
		c.collisions++
		name = withSuffix(original, suffix+"-"+strconv.Itoa(c.collisions))
	}
	c.take(name)
	return name
}

// withSuffix shortens the name if the result would be too long for a topic.
func withSuffix(name, suffix string) string {
	room := topicname.MaxLength - len(suffix)
	return name[:min(len(name), room)] + suffix
}
