package broker

import (
	"maps"

	"github.com/kctl/kctl/internal/core/metadata"
)

// tracedLeaders remembers how many partitions each broker led when the process last wrote to its trace,
// so that the next event need only list the counts that have changed.
type tracedLeaders struct {
	counts map[metadata.BrokerID]int // a broker that leads nothing is left out
}

// changes returns the counts of img that differ from the last call's, and remembers the new ones.
func (t *tracedLeaders) changes(img *metadata.Image) map[metadata.BrokerID]int {
	before := t.counts
	t.counts = make(map[metadata.BrokerID]int, len(before))
	maps.Insert(t.counts, img.Leaders())

	changed := map[metadata.BrokerID]int{}
	for id, count := range t.counts {
		if count != before[id] {
			changed[id] = count
		}
	}
	for id := range before {
		if t.counts[id] == 0 {
			changed[id] = 0
		}
	}
	return changed
}
