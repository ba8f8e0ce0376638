package metadata

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// A Topic is a topic's record and its partitions. The partitions are in arrays that hold no pointers,
// so that millions of them cost the garbage collector nothing.
type Topic struct {
	TopicRecord

	slots    []slot
	replicas []BrokerID     // holds the replica lists of all partitions, end to end
	unused   int            // counts the elements of replicas that no slot refers to
	moves    map[int32]Move // holds only the partitions that are being reassigned

	tally   Tally
	leaders *leaderCounts // belongs to the image
	index   int           // is the topic's place in Image.topics
}

// A slot is one partition, in 24 bytes.
type slot struct {
	isr            Set
	leaderEpoch    int32
	partitionEpoch int32
	offset         uint32 // is where its list starts in Topic.replicas
	size           uint8  // is the length of that list, and 0 until the partition is written
	leader         int8   // is a place in that list, or NoLeader
	moving         bool
}

func (s *slot) setLeadership(l *Leadership) {
	s.isr = l.ISR
	s.leaderEpoch = l.LeaderEpoch
	s.partitionEpoch = l.PartitionEpoch
	s.leader = l.LeaderPlace
}

// Tally counts the topic's partitions.
func (t *Topic) Tally() Tally { return t.tally }

// Partition returns a partition, if clients can see it.
func (t *Topic) Partition(index int32) (Partition, bool) {
	if index < 0 || index >= t.Count {
		return Partition{}, false
	}
	var p Partition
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
	p.ISR = s.isr
	p.LeaderEpoch = s.leaderEpoch
	p.PartitionEpoch = s.partitionEpoch
	p.LeaderPlace = s.leader
	p.Move = Move{}
	if s.moving {
		p.Move = t.moves[index]
	}
}

// written says whether a partition, which may be hidden, has had its record.
func (t *Topic) written(index int32) bool { return t.slots[index].size > 0 }

func (t *Topic) leaderOf(s *slot) BrokerID {
	if s.leader == NoLeader {
		return NoLeader
	}
	return t.replicas[s.offset+uint32(s.leader)]
}

// count counts a visible partition in or out, both in the topic's tally and in the count of its leader.
func (t *Topic) count(s *slot, sign int) {
	t.tally.count(s, sign)
	t.leaders.add(t.leaderOf(s), sign)
}

// setRecord resizes the topic, and shows or hides partitions.
func (t *Topic) setRecord(r TopicRecord) error {
	if missing := int(r.Extent) - len(t.slots); missing > 0 {
		t.slots = append(t.slots, make([]slot, missing)...)
	}

	for shown := t.Count; shown < r.Count; shown++ {
		if !t.written(shown) {
			return fmt.Errorf("partition %d of topic %s is missing", shown, r.Name)
		}
		t.count(&t.slots[shown], countIn)
	}
	for hidden := r.Count; hidden < t.Count; hidden++ {
		t.count(&t.slots[hidden], countOut)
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

// setLeadership changes the leader, the ISR and the epochs of a visible partition.
func (t *Topic) setLeadership(index int32, l *Leadership) error {
	if index >= t.Count || !l.fits(int(t.slots[index].size)) {
		return errBadPartition
	}
	s := &t.slots[index]

	// Most of these records only change an ISR, and can leave the leaders' counts alone.
	if l.LeaderPlace == s.leader {
		t.tally.count(s, countOut)
		s.setLeadership(l)
		t.tally.count(s, countIn)
		return nil
	}

	t.count(s, countOut)
	s.setLeadership(l)
	t.count(s, countIn)
	return nil
}

// setPartition replaces a whole partition, which may be hidden.
func (t *Topic) setPartition(index int32, p *Partition) error {
	moveFits := (p.Adding|p.Removing)&^p.All() == 0
	if index >= t.Extent || !p.fits(len(p.Replicas)) || !moveFits {
		return errBadPartition
	}
	s := &t.slots[index]

	visible := index < t.Count
	if visible {
		t.count(s, countOut)
	}
	t.setReplicas(s, p.Replicas)
	s.setLeadership(&p.Leadership)
	if s.moving || p.Moving() {
		t.setMove(index, p.Move)
	}
	if visible {
		t.count(s, countIn)
	}
	return nil
}

func (t *Topic) setMove(index int32, m Move) {
	moving := m != Move{}
	t.slots[index].moving = moving
	if !moving {
		delete(t.moves, index)
		return
	}
	if t.moves == nil {
		t.moves = map[int32]Move{}
	}
	t.moves[index] = m
}

// setReplicas overwrites a partition's list if the new one fits there, and otherwise adds the new one at the end.
func (t *Topic) setReplicas(s *slot, replicas []BrokerID) {
	if len(replicas) <= int(s.size) {
		copy(t.replicas[s.offset:], replicas)
		t.unused += int(s.size) - len(replicas)
		s.size = uint8(len(replicas))
		return
	}

	if t.replicas == nil {
		// Most topics have one replication factor, so the first list tells how much room all will need.
		// The limit keeps one long list from reserving much.
		t.replicas = make([]BrokerID, 0, len(t.slots)*min(len(replicas), 8))
	}
	t.unused += int(s.size)
	s.offset = uint32(len(t.replicas))
	s.size = uint8(len(replicas))
	t.replicas = append(t.replicas, replicas...)

	if t.unused > len(t.replicas)/2 {
		t.compact()
	}
}

// compact closes the gaps between the replica lists.
func (t *Topic) compact() {
	packed := make([]BrokerID, 0, len(t.replicas)-t.unused)
	for i := range t.slots {
		s := &t.slots[i]
		list := t.replicas[s.offset : s.offset+uint32(s.size)]
		s.offset = uint32(len(packed))
		packed = append(packed, list...)
	}
	t.replicas = slices.Clip(packed)
	t.unused = 0
}
