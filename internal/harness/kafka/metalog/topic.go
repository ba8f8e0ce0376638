package metalog

import (
	"fmt"
	"iter"
)

// A Topic holds its partitions in one flat array, a row for each. All of them have the same number of replicas.
type Topic struct {
	Name     string
	ID       [16]byte
	replicas int // of each partition
	cells    []int32
}

// A row begins with these cells. The replicas follow, and then room for as many brokers in the ISR.
const (
	cellLeader = iota
	cellLeaderEpoch
	cellEpoch
	cellISRLen
	headerCells
)

// maxGap is how far beyond a topic's end a partition may be set. It bounds what a corrupt partition number allocates.
const maxGap = 10_000_000

// A Partition is a view into its topic, valid until the image next changes.
type Partition struct {
	Leader, LeaderEpoch, Epoch int32
	Replicas, ISR              []int32
}

func (t *Topic) rowLen() int { return headerCells + 2*t.replicas }

func (t *Topic) row(i int32) []int32 {
	start := int(i) * t.rowLen()
	return t.cells[start : start+t.rowLen()]
}

// Len returns the number of partitions.
func (t *Topic) Len() int { return len(t.cells) / t.rowLen() }

// Partition returns one of the partitions.
func (t *Topic) Partition(i int32) Partition {
	row := t.row(i)
	isrStart := headerCells + t.replicas
	return Partition{
		Leader:      row[cellLeader],
		LeaderEpoch: row[cellLeaderEpoch],
		Epoch:       row[cellEpoch],
		Replicas:    row[headerCells:isrStart],
		ISR:         row[isrStart : isrStart+int(row[cellISRLen])],
	}
}

// All yields the partitions in order.
func (t *Topic) All() iter.Seq2[int32, Partition] {
	return func(yield func(int32, Partition) bool) {
		for i := range int32(t.Len()) {
			if !yield(i, t.Partition(i)) {
				return
			}
		}
	}
}

// Set stores a partition. Partitions before it that have not been set yet have an empty ISR.
func (t *Topic) Set(i int32, p Partition) error {
	if len(t.cells) == 0 {
		t.replicas = len(p.Replicas)
	}
	inRange := i >= 0 && int(i) <= t.Len()+maxGap
	if !inRange || len(p.Replicas) != t.replicas || len(p.ISR) > t.replicas {
		return fmt.Errorf(
			"partition %s/%d with replicas %v and ISR %v does not fit a topic of %d partitions with %d replicas each",
			t.Name, i, p.Replicas, p.ISR, t.Len(), t.replicas)
	}

	missing := (int(i)+1)*t.rowLen() - len(t.cells)
	if missing > 0 {
		t.cells = append(t.cells, make([]int32, missing)...)
	}

	row := t.row(i)
	row[cellLeader] = p.Leader
	row[cellLeaderEpoch] = p.LeaderEpoch
	row[cellEpoch] = p.Epoch
	row[cellISRLen] = int32(len(p.ISR))
	copy(row[headerCells:], p.Replicas)

	// The unused room is cleared, since the digest covers every cell.
	isr := row[headerCells+t.replicas:]
	copy(isr, p.ISR)
	clear(isr[len(p.ISR):])
	return nil
}
