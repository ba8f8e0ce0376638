package metadata

import (
	"math/bits"
	"slices"
)

// NoLeader is the leader of a partition that has none, both as a broker and as a place.
const NoLeader = -1

// A Set holds some of a partition's replicas, as one bit for each place. A place is an index in the replica list.
type Set uint64

// Only returns the set of one place. The mask spares a test for a shift that is out of range.
func Only(place int) Set { return 1 << (place & 63) }

// FirstN returns the set of the first n places.
func FirstN(n int) Set { return 1<<uint(n) - 1 }

// Has says whether the set holds a place. It never holds -1.
func (s Set) Has(place int) bool { return s>>uint(place)&1 != 0 }

// Len returns the number of places in the set.
func (s Set) Len() int { return bits.OnesCount64(uint64(s)) }

// A Partition is a copy of one partition's state. Its Replicas belong to the image: they must not
// be changed, nor kept after the image's lock is released.
type Partition struct {
	Replicas []BrokerID // has the preferred leader first
	Leadership
	Move
}

// Leadership is the part of a partition that changes when brokers come and go.
type Leadership struct {
	ISR            Set
	LeaderEpoch    int32
	PartitionEpoch int32
	LeaderPlace    int8 // is an index in Replicas, or NoLeader
}

// A Move is a reassignment under way. The zero Move is none.
type Move struct{ Adding, Removing Set }

// Leader returns the leading broker, or NoLeader.
func (p *Partition) Leader() BrokerID {
	if p.LeaderPlace == NoLeader {
		return NoLeader
	}
	return p.Replicas[p.LeaderPlace]
}

// Place returns a broker's place among the replicas, or -1.
func (p *Partition) Place(id BrokerID) int { return slices.Index(p.Replicas, id) }

// All returns the set of every replica.
func (p *Partition) All() Set { return FirstN(len(p.Replicas)) }

// Factor returns the replication factor: during a move, the number of replicas that it will leave.
func (p *Partition) Factor() int { return len(p.Replicas) - p.Removing.Len() }

// Moving says whether a reassignment is under way.
func (p *Partition) Moving() bool { return p.Move != Move{} }

// UnderReplicated says whether some replica is out of the ISR.
func (p *Partition) UnderReplicated() bool { return p.ISR != p.All() }

// Brokers returns the replicas in a set, in replica order. The result is never nil.
func (p *Partition) Brokers(s Set) []BrokerID {
	return p.AppendBrokers(make([]BrokerID, 0, s.Len()), s)
}

// AppendBrokers appends the replicas in a set to dst.
func (p *Partition) AppendBrokers(dst []BrokerID, s Set) []BrokerID {
	for place, id := range p.Replicas {
		if s.Has(place) {
			dst = append(dst, id)
		}
	}
	return dst
}

// fits says whether the leadership makes sense for so many replicas:
// the ISR is some of them, and holds the leader if there is one.
func (l Leadership) fits(replicas int) bool {
	if l.ISR == 0 || l.ISR&^FirstN(replicas) != 0 {
		return false
	}
	return l.LeaderPlace == NoLeader || l.ISR.Has(int(l.LeaderPlace))
}
