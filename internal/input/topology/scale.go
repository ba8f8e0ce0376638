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
	if n < 1 {
		return nil, inputErrorf(0, "the scale is %d, but must be at least 1", n)
	}
	if partitions := max(t.Partitions(), len(t.Topics), 1); n > maxPartitions/partitions {
		return nil, inputErrorf(0, "%s at a scale of %d is more than the limit of %s; the most is %d",
			plural(partitions, "partition"), n, commas(maxPartitions), maxPartitions/partitions)
	}
	taken := make(map[string]bool, n*len(t.Topics))
	for _, topic := range t.Topics {
		taken[topicname.Fold(topic.Name)] = true
	}
	out := &Topology{Brokers: slices.Clone(t.Brokers), Topics: make([]Topic, 0, n*len(t.Topics))}
	clashes := 0
	for _, topic := range t.Topics {
		// Clipped, so that an Append to one copy cannot write into another.
		shared := Assignment{slices.Clip(topic.Assignment.Sizes), slices.Clip(topic.Assignment.Replicas)}
		out.Topics = append(out.Topics, Topic{topic.Name, shared, topic.MinISR})
		for i := 2; i <= n; i++ {
			suffix := "-x" + strconv.Itoa(i)
			name := withSuffix(topic.Name, suffix)
			for taken[topicname.Fold(name)] {
				clashes++
				name = withSuffix(topic.Name, suffix+"-"+strconv.Itoa(clashes))
			}
			taken[topicname.Fold(name)] = true
			out.Topics = append(out.Topics, Topic{name, shared, topic.MinISR})
		}
	}
	slices.SortFunc(out.Topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return out, nil
}

func withSuffix(name, suffix string) string {
	return name[:min(len(name), topicname.MaxLength-len(suffix))] + suffix
}
