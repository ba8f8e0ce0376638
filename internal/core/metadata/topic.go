package metadata

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// A Topic is a topic's record and its partitions, in arrays that hold no pointers.
type Topic struct {
	TopicRecord

	slots    []slot
	replicas []BrokerID
	unused   int            // elements of replicas that no slot refers to
	moves    map[int32]Move // sparse
	tally    Tally
	leaders  *leaderCounts // the image's
	index    int           // in Image.topics
}

// A slot is one partition, in 24 bytes. Its size is 0 until the partition is written.
type slot struct {
	isr            Set
	leaderEpoch    int32
	partitionEpoch int32
	offset         uint32 // of its list in Topic.replicas
	size           uint8
	leader         int8
	moving         bool
}

// A Tally counts the partitions that clients can see, by condition.
type Tally struct {
	Partitions      int
	Offline         int
	UnderReplicated int
	Imbalanced      int // not led by the preferred replica
	Reassigning     int
}

// count adds a partition with sign 1, and takes it out with sign -1.
func (t *Tally) count(s *slot, sign int) {
	t.Partitions += sign
	if s.leader == NoLeader {
		t.Offline += sign
	}
	if s.leader != 0 {
		t.Imbalanced += sign
	}
	if s.isr != FirstN(int(s.size)) {
		t.UnderReplicated += sign
	}
	if s.moving {
		t.Reassigning += sign
	}
}

func (t *Tally) add(other Tally, sign int) {
	t.Partitions += sign * other.Partitions
	t.Offline += sign * other.Offline
	t.UnderReplicated += sign * other.UnderReplicated
	t.Imbalanced += sign * other.Imbalanced
	t.Reassigning += sign * other.Reassigning
}

// count adds a visible partition to the topic's tally and its leader's count with sign 1,
// and takes it out of both with sign -1.
func (t *Topic) count(s *slot, sign int) {
	t.tally.count(s, sign)
	leader := BrokerID(NoLeader)
	if s.leader != NoLeader {
		leader = t.replicas[s.offset+uint32(s.leader)]
	}
	t.leaders.add(leader, sign)
}

// Tally counts the topic's partitions.
func (t *Topic) Tally() Tally { return t.tally }

// Partition returns a partition, if clients can see it.
func (t *Topic) Partition(index int32) (p Partition, ok bool) {
	if index < 0 || index >= t.Count {
		return p, false
	}
	t.read(index, &p)
	return p, true
}

// Partitions yields the partitions that clients can see, each in the same reused Partition.
func (t *Topic) Partitions() iter.Seq2[int32, *Partition] {
	return func(yield func(int32, *Partition) bool) {
		var p Partition
		for i := range t.Count {
			t.read(i, &p)
			if !yield(i, &p) {
				return
			}
		}
	}
}

func (t *Topic) read(index int32, p *Partition) {
	s := &t.slots[index]
	end := s.offset + uint32(s.size)
	p.Replicas = t.replicas[s.offset:end:end]
	p.ISR, p.LeaderEpoch, p.PartitionEpoch, p.LeaderPlace = s.isr, s.leaderEpoch, s.partitionEpoch, s.leader
	p.Move = Move{}
	if s.moving {
		p.Move = t.moves[index]
	}
}

// setRecord resizes the topic, and shows or hides partitions.
func (t *Topic) setRecord(r TopicRecord) error {
	if grow := int(r.Extent) - len(t.slots); grow > 0 {
		t.slots = append(t.slots, make([]slot, grow)...)
	}
	for i := t.Count; i < r.Count; i++ {
		if t.slots[i].size == 0 {
			return fmt.Errorf("partition %d of topic %s is missing", i, r.Name)
		}
		t.count(&t.slots[i], 1)
	}
	for i := r.Count; i < t.Count; i++ {
		t.count(&t.slots[i], -1)
	}
	t.TopicRecord = r
	t.dropFrom(r.Extent)
	t.slots = t.slots[:r.Extent]
	return nil
}

// dropFrom forgets the hidden partitions from an index on.
func (t *Topic) dropFrom(from int32) {
	for _, s := range t.slots[from:] {
		t.unused += int(s.size)
	}
	clear(t.slots[from:])
	maps.DeleteFunc(t.moves, func(index int32, _ Move) bool { return index >= from })
}

var errBadPartition = errors.New("a partition record does not fit its topic")

func (t *Topic) setLeadership(index int32, l *Leadership) error {
	if index >= t.Count || !l.fits(int(t.slots[index].size)) {
		return errBadPartition
	}
	s := &t.slots[index]
	t.count(s, -1)
	s.isr, s.leaderEpoch, s.partitionEpoch, s.leader = l.ISR, l.LeaderEpoch, l.PartitionEpoch, l.LeaderPlace
	t.count(s, 1)
	return nil
}

func (t *Topic) setPartition(index int32, p *Partition) error {
	if index >= t.Extent || !p.fits(len(p.Replicas)) || (p.Adding|p.Removing)&^p.All() != 0 {
		return errBadPartition
	}
	s := &t.slots[index]
	visible := index < t.Count
	if visible {
		t.count(s, -1)
	}
	t.setReplicas(s, p.Replicas)
	s.isr, s.leaderEpoch, s.partitionEpoch, s.leader = p.ISR, p.LeaderEpoch, p.PartitionEpoch, p.LeaderPlace
	if p.Moving() {
		if t.moves == nil {
			t.moves = map[int32]Move{}
		}
		t.moves[index] = p.Move
	} else if s.moving {
		delete(t.moves, index)
	}
	s.moving = p.Moving()
	if visible {
		t.count(s, 1)
	}
	return nil
}

// setReplicas overwrites a list where it fits, and otherwise moves it to the end.
func (t *Topic) setReplicas(s *slot, replicas []BrokerID) {
	if len(replicas) <= int(s.size) {
		t.unused += int(s.size) - len(replicas)
		s.size = uint8(copy(t.replicas[s.offset:], replicas))
		return
	}
	if t.replicas == nil {
		// Most topics have one replication factor; the cap keeps one odd list from reserving much.
		t.replicas = make([]BrokerID, 0, len(t.slots)*min(len(replicas), 8))
	}
	t.unused += int(s.size)
	s.offset, s.size = uint32(len(t.replicas)), uint8(len(replicas))
	t.replicas = append(t.replicas, replicas...)
	if t.unused > len(t.replicas)/2 {
		t.compact()
	}
}

func (t *Topic) compact() {
	packed := make([]BrokerID, 0, len(t.replicas)-t.unused)
	for i := range t.slots {
		s := &t.slots[i]
		list := t.replicas[s.offset : s.offset+uint32(s.size)]
		s.offset = uint32(len(packed))
		packed = append(packed, list...)
	}
	t.replicas, t.unused = slices.Clip(packed), 0
}
