package metadata

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/kctl/kctl/backend"
)

// Format is the version of the encoding that this release writes, and the newest that it reads.
//
// A chunk is this version as a byte, then records, then a CRC-32C of all that. A record is a kind
// and its fields: numbers as unsigned varints, strings after their length. Partition records
// belong to the last kindUse of their chunk, and give their index as the distance from the one
// before, so that a typical change of leader or ISR takes five bytes.
const Format = 1

type kind byte

// These values are stored: never change one.
const (
	kindCluster    kind = 1
	kindBroker     kind = 2
	kindBrokerGone kind = 3
	kindTopic      kind = 4
	kindTopicGone  kind = 5
	kindTombstone  kind = 6
	kindUse        kind = 7    // a topic id
	kindPartition  kind = 8    // a whole partition
	kindDrop       kind = 9    // a range of hidden partitions
	kindEnd        kind = 10   // of a snapshot, with a checksum of its other chunks
	kindLeadership kind = 0x80 // with the leader's place, plus one, in the low bits
)

const (
	checksumBytes = 4
	// maxPartitionBytes bounds a kindUse and a kindPartition together.
	maxPartitionBytes = 96 + 5*MaxReplicas
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// seal ends the chunk that starts at b[start].
func seal(b []byte, start int) []byte {
	return binary.LittleEndian.AppendUint32(b, checksum(b[start:]))
}

func appendNumber[N ~int | ~int32 | ~int64 | ~uint64 | ~uint8](b []byte, n N) []byte {
	return binary.AppendUvarint(b, uint64(n))
}

func appendString(b []byte, s string) []byte { return append(appendNumber(b, len(s)), s...) }

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendCluster(b []byte, c Cluster) []byte {
	return appendNumber(appendString(append(b, byte(kindCluster)), c.ID), c.LastBrokerEpoch)
}

func appendBroker(b []byte, r Broker) []byte {
	b = appendNumber(append(b, byte(kindBroker)), r.ID)
	b = appendNumber(appendNumber(b, r.Epoch), r.Incarnation)
	b = appendString(appendString(appendString(b, r.Addr), r.KafkaAddr), r.Rack)
	return appendNumber(appendBool(appendBool(b, r.Fenced), r.Draining), r.Pending)
}

func appendID(b []byte, k kind, id TopicID) []byte { return append(append(b, byte(k)), id[:]...) }

func appendTopic(b []byte, r TopicRecord) []byte {
	b = appendString(appendID(b, kindTopic, r.ID), r.Name)
	b = appendNumber(appendNumber(appendNumber(b, r.Count), r.Extent), len(r.Configs))
	if len(r.Configs) > 0 {
		for _, key := range slices.Sorted(maps.Keys(r.Configs)) {
			b = appendString(appendString(b, key), r.Configs[key])
		}
	}
	return b
}

func appendTombstone(b []byte, t Tombstone) []byte {
	return appendNumber(appendID(b, kindTombstone, t.ID), t.Seq)
}

func appendLeadership(b []byte, skip int32, l *Leadership) []byte {
	b = appendNumber(append(b, byte(kindLeadership)|byte(l.LeaderPlace+1)), skip)
	return appendNumber(appendNumber(appendNumber(b, l.ISR), l.LeaderEpoch), l.PartitionEpoch)
}

func appendPartition(b []byte, skip int32, p *Partition) []byte {
	b = append(appendNumber(append(b, byte(kindPartition)), skip), byte(len(p.Replicas)))
	for _, id := range p.Replicas {
		b = appendNumber(b, id)
	}
	b = appendNumber(append(b, byte(p.LeaderPlace+1)), p.ISR)
	b = appendNumber(appendNumber(b, p.LeaderEpoch), p.PartitionEpoch)
	return appendNumber(appendNumber(b, p.Adding), p.Removing)
}

// A packer cuts a run of records into chunks.
type packer struct {
	sealed [][]byte
	open   []byte

	// The topic of the last kindUse, and the index after its last partition record; -1 for no topic.
	topic TopicID
	next  int32
}

// room makes sure that the open chunk can take n more bytes.
func (w *packer) room(n int) {
	if len(w.open) == 0 || len(w.open)+n > backend.MaxChunkBytes-checksumBytes {
		w.turn()
	}
}

func (w *packer) turn() {
	w.finish()
	// Most batches are tiny, but one that has filled a chunk will probably fill another.
	size := 256
	if len(w.sealed) > 0 {
		size = backend.MaxChunkBytes
	}
	w.open, w.next = append(make([]byte, 0, size), Format), -1
}

func (w *packer) finish() [][]byte {
	if len(w.open) > 0 {
		w.sealed, w.open = append(w.sealed, seal(w.open, 0)), nil
	}
	return w.sealed
}

// put adds an encoded record that is not a partition's.
func (w *packer) put(record []byte) {
	w.room(len(record))
	w.open, w.next = append(w.open, record...), -1
}

// seek prepares for a partition's record, and returns the distance to write in it.
func (w *packer) seek(topic *TopicID, index int32) int32 {
	w.room(maxPartitionBytes)
	if w.next < 0 || index < w.next || *topic != w.topic {
		w.open, w.topic, w.next = appendID(w.open, kindUse, *topic), *topic, 0
	}
	skip := index - w.next
	w.next = index + 1
	return skip
}

func (w *packer) putPartition(topic *TopicID, index int32, p *Partition) {
	skip := w.seek(topic, index)
	w.open = appendPartition(w.open, skip, p)
}
