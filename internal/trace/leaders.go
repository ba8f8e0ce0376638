package trace

import (
	"iter"
	"maps"
)

// TracedLeaders remembers how many partitions each broker led when a process last wrote to its trace,
// so that the next event need only list the counts that have changed. The zero value is a new process's.
type TracedLeaders struct {
	counts map[int32]int
}

// Changes returns the counts that differ from the last call's, as [Event.Leaders] holds them.
// A broker that leads nothing may be left out of now.
func (t *TracedLeaders) Changes(now iter.Seq2[int32, int]) map[int32]int {
	before := t.counts
	t.counts = maps.Collect(now)

	changed := map[int32]int{}
	for id, count := range t.counts {
		if count != before[id] {
			changed[id] = count
		}
	}
	for id, count := range before {
		if count != t.counts[id] {
			changed[id] = t.counts[id]
		}
	}
	return changed
}
