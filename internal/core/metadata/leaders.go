package metadata

import "iter"

// denseIDs is the first broker id that is counted in a map. Lower ids index a slice, which is
// about fifteen times as fast, and a count changes for every partition that is loaded or elected.
const denseIDs = 1 << 14

// leaderCounts says how many visible partitions each broker leads. NoLeader is counted like a broker.
type leaderCounts struct {
	dense  []int // indexed by id + 1, so that NoLeader comes first
	sparse map[BrokerID]int
}

func (c *leaderCounts) add(id BrokerID, delta int) {
	if i := int(id) + 1; i < len(c.dense) {
		c.dense[i] += delta
		return
	}
	c.addBeyondSlice(id, delta)
}

// addBeyondSlice is the rare case of add, kept apart so that the compiler can inline the common one.
func (c *leaderCounts) addBeyondSlice(id BrokerID, delta int) {
	if id < denseIDs {
		missing := int(id) + 2 - len(c.dense)
		c.dense = append(c.dense, make([]int, missing)...)
		c.dense[id+1] = delta
		return
	}

	if c.sparse == nil {
		c.sparse = map[BrokerID]int{}
	}
	c.sparse[id] += delta
}

// Leaders yields each broker that leads visible partitions, and how many it leads.
// The partitions without a leader are yielded under NoLeader. It scans no partitions.
func (img *Image) Leaders() iter.Seq2[BrokerID, int] {
	return func(yield func(BrokerID, int) bool) {
		for i, count := range img.leaders.dense {
			if count > 0 && !yield(BrokerID(i-1), count) {
				return
			}
		}
		for id, count := range img.leaders.sparse {
			if count > 0 && !yield(id, count) {
				return
			}
		}
	}
}
