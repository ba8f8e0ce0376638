// Package metalog reads the records of Kafka's metadata log into a compact image of its brokers and partitions.
package metalog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// NoLeader is the leader of a partition that has none.
const NoLeader int32 = -1

// An Image is the state that the log describes up to an offset. The zero value is the image of an empty log.
type Image struct {
	Next    int64 // the offset after the last record applied
	Epoch   int32 // the epoch of the last batch applied
	Brokers map[int32]Broker
	Topics  map[[16]byte]*Topic
	// Leaders counts the partitions by their leader. Only [Image.Apply] keeps it.
	Leaders map[int32]int
	// NextProducerID follows the last block of producer ids that was granted.
	NextProducerID int64
}

// A Broker is a broker's registration.
type Broker struct {
	Epoch            int64
	Fenced, Draining bool
}

// Active reports whether a broker may lead partitions and join ISRs.
func (im *Image) Active(id int32) bool {
	b, ok := im.Brokers[id]
	return ok && !b.Fenced && !b.Draining
}

// Digest is equal for images with the same brokers and partitions, whatever their offsets.
func (im *Image) Digest() string {
	h := sha256.New()
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		fmt.Fprintln(h, id, im.Brokers[id])
	}

	byName := func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) }
	var encoded []byte
	for _, t := range slices.SortedFunc(maps.Values(im.Topics), byName) {
		fmt.Fprintln(h, t.Name, t.ID, t.replicas, len(t.cells))
		encoded = encoded[:0]
		for _, cell := range t.cells {
			encoded = binary.BigEndian.AppendUint32(encoded, uint32(cell))
		}
		h.Write(encoded)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// A Tally counts partitions.
type Tally struct {
	Known, Offline, UnderReplicated int
	// Displaced counts the partitions that their first replica does not lead.
	Displaced int
	// Shared counts, for each broker, the partitions in whose ISR it is together with others.
	Shared map[int32]int `json:"-"`
	// Led counts the partitions that each broker leads.
	Led map[int32]int `json:"-"`
}

// Tally counts all the partitions of the image.
func (im *Image) Tally() Tally {
	count := Tally{Shared: map[int32]int{}, Led: map[int32]int{}}
	for _, t := range im.Topics {
		for _, p := range t.All() {
			count.add(p)
		}
	}
	count.Offline = count.Led[NoLeader]
	return count
}

func (t *Tally) add(p Partition) {
	if len(p.ISR) == 0 {
		return // The partition has not been set yet.
	}
	t.Known++
	t.Led[p.Leader]++
	if len(p.ISR) < len(p.Replicas) {
		t.UnderReplicated++
	}
	if p.Leader != p.Replicas[0] {
		t.Displaced++
	}
	if len(p.ISR) > 1 {
		for _, id := range p.ISR {
			t.Shared[id]++
		}
	}
}
