// Package metalog reads the records of Kafka's metadata log into a compact image of its brokers and partitions.
package metalog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// NoLeader is the leader of a partition that has none.
const NoLeader int32 = -1

// An Image is the state that the log describes up to an offset. The zero value is an empty log's.
type Image struct {
	Next    int64 // the offset after the last one applied
	Epoch   int32 // that of the last batch applied
	Brokers map[int32]Broker
	Topics  map[[16]byte]*Topic
	// NextProducerID follows the last block that was granted.
	NextProducerID int64
}

// A Broker is a registration.
type Broker struct {
	Epoch            int64
	Fenced, Draining bool
}

// Active reports whether a broker may lead partitions and join ISRs.
func (im *Image) Active(id int32) bool {
	b, ok := im.Brokers[id]
	return ok && !b.Fenced && !b.Draining
}

// A Topic holds its partitions end to end. They all have the same number of replicas.
type Topic struct {
	Name  string
	ID    [16]byte
	width int
	cells []int32 // for each partition the header, then width replicas, then room for as many in the ISR
}

const (
	cellLeader = iota
	cellLeaderEpoch
	cellEpoch
	cellISRLen
	header
)

// A Partition is a view into its topic, valid until the image next changes.
type Partition struct {
	Leader, LeaderEpoch, Epoch int32
	Replicas, ISR              []int32
}

func (t *Topic) stride() int { return header + 2*t.width }

// Len returns the number of partitions.
func (t *Topic) Len() int { return len(t.cells) / t.stride() }

// Partition returns one of the partitions.
func (t *Topic) Partition(i int32) Partition {
	row := t.cells[int(i)*t.stride():][:t.stride()]
	return Partition{
		Leader: row[cellLeader], LeaderEpoch: row[cellLeaderEpoch], Epoch: row[cellEpoch],
		Replicas: row[header:][:t.width], ISR: row[header+t.width:][:row[cellISRLen]],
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

// maxGap bounds what a corrupt partition number can make us allocate.
const maxGap = 10_000_000

// Set stores a partition. Those before it that have not been set yet have an empty ISR.
func (t *Topic) Set(i int32, p Partition) error {
	if len(t.cells) == 0 {
		t.width = len(p.Replicas)
	}
	if i < 0 || int(i) > t.Len()+maxGap || len(p.Replicas) != t.width || len(p.ISR) > t.width {
		return fmt.Errorf("partition %s/%d with replicas %v and ISR %v does not fit a topic of %d partitions with %d replicas each",
			t.Name, i, p.Replicas, p.ISR, t.Len(), t.width)
	}
	if missing := (int(i)+1)*t.stride() - len(t.cells); missing > 0 {
		t.cells = append(t.cells, make([]int32, missing)...)
	}
	row := t.cells[int(i)*t.stride():][:t.stride()]
	row[cellLeader], row[cellLeaderEpoch], row[cellEpoch], row[cellISRLen] = p.Leader, p.LeaderEpoch, p.Epoch, int32(len(p.ISR))
	copy(row[header:], p.Replicas)
	isr := row[header+t.width:]
	clear(isr[copy(isr, p.ISR):])
	return nil
}

// Digest is equal for images with the same brokers and partitions, whatever their offsets.
func (im *Image) Digest() string {
	h := sha256.New()
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		fmt.Fprintln(h, id, im.Brokers[id])
	}
	var cells []byte
	for _, t := range slices.SortedFunc(maps.Values(im.Topics), func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) }) {
		fmt.Fprintln(h, t.Name, t.ID, t.width, len(t.cells))
		cells = cells[:0]
		for _, cell := range t.cells {
			cells = binary.BigEndian.AppendUint32(cells, uint32(cell))
		}
		h.Write(cells)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// A Tally counts partitions.
type Tally struct {
	Known, Offline, UnderReplicated int
	// Displaced are not led by their first replica.
	Displaced int
	// Shared has, by broker, those in whose ISR it is with others, and Led those that it leads.
	Shared, Led map[int32]int `json:"-"`
}

// Tally goes over all partitions.
func (im *Image) Tally() Tally {
	count := Tally{Shared: map[int32]int{}, Led: map[int32]int{}}
	for _, t := range im.Topics {
		for _, p := range t.All() {
			if len(p.ISR) == 0 {
				continue
			}
			count.Known++
			count.Led[p.Leader]++
			if len(p.ISR) < len(p.Replicas) {
				count.UnderReplicated++
			}
			if p.Leader != p.Replicas[0] {
				count.Displaced++
			}
			for i := 0; len(p.ISR) > 1 && i < len(p.ISR); i++ {
				count.Shared[p.ISR[i]]++
			}
		}
	}
	count.Offline = count.Led[NoLeader]
	return count
}
