package topology

import "slices"

// Shrink returns a smaller topology that is like t. It needs at least as many brokers as a partition has replicas.
//
// Each topic keeps its share of the partitions, so some small topics go. A broker that goes hands its replicas to one
// that stays, in its own rack if there is one. That evens out some of the skew between brokers.
func (t *Topology) Shrink(brokers, partitions int) *Topology {
	f := newFolding(t.Brokers, brokers)
	shrunk := &Topology{Brokers: slices.DeleteFunc(slices.Clone(t.Brokers), f.drops)}

	all := t.Partitions()
	var seen, taken int
	for _, topic := range t.Topics {
		seen += topic.Assignment.Len()
		share := seen*min(partitions, all)/all - taken
		if share > 0 {
			shrunk.Topics = append(shrunk.Topics, f.shrinkTopic(topic, taken, share))
			taken += share
		}
	}
	return shrunk
}

// A folding maps all brokers to those that are kept.
type folding struct {
	// kept has one broker of each rack, then a second of each, and so on.
	kept []int32
	// heir has the place in kept of the broker that takes each broker's replicas.
	heir map[int32]int
}

func newFolding(all []Broker, count int) folding {
	f := folding{heir: map[int32]int{}}
	keptOfRack := map[string][]int{}
	foldedOfRack := map[string]int{}

	for i, b := range inTurnByRack(all) {
		inRack := keptOfRack[b.Rack]
		switch {
		case i < count:
			f.kept = append(f.kept, b.ID)
			f.heir[b.ID] = i
			keptOfRack[b.Rack] = append(inRack, i)
		case len(inRack) > 0:
			f.heir[b.ID] = inRack[foldedOfRack[b.Rack]%len(inRack)]
			foldedOfRack[b.Rack]++
		default:
			f.heir[b.ID] = i % count
		}
	}
	return f
}

func inTurnByRack(brokers []Broker) []Broker {
	turnOf := map[int32]int{}
	inRack := map[string]int{}
	for _, b := range brokers {
		turnOf[b.ID] = inRack[b.Rack]
		inRack[b.Rack]++
	}
	return slices.SortedStableFunc(slices.Values(brokers), func(a, b Broker) int { return turnOf[a.ID] - turnOf[b.ID] })
}

func (f folding) drops(b Broker) bool { return f.kept[f.heir[b.ID]] != b.ID }

// shrinkTopic takes consecutive partitions, since those go round the brokers. Where they begin follows from how many
// the earlier topics have kept, in case all topics begin on the same broker.
func (f folding) shrinkTopic(topic Topic, taken, share int) Topic {
	size := topic.Assignment.Len()
	first := taken % size

	shrunk := Topic{Name: topic.Name, MinISR: topic.MinISR}
	for index, replicas := range topic.Assignment.All() {
		if (int(index)+size-first)%size < share {
			shrunk.Assignment.Append(f.fold(replicas)...)
		}
	}
	return shrunk
}

// fold gives a replica to the next broker if its heir has one of the partition already.
func (f folding) fold(replicas []int32) []int32 {
	var folded []int32
	for _, replica := range replicas {
		place := f.heir[replica]
		for slices.Contains(folded, f.kept[place]) {
			place = (place + 1) % len(f.kept)
		}
		folded = append(folded, f.kept[place])
	}
	return folded
}
