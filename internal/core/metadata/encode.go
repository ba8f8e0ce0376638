package metadata

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
)

// Format is the version of the encoding that this release writes, and the newest that it reads.
//
// A chunk is this version as a byte, then records, then a CRC-32C of all that. A record is a kind
// and its fields: numbers as unsigned varints, strings after their length. Partition records
// belong to the last kindUse of their chunk, and give their index as the distance from the one
// before, so that a typical change of leader or ISR takes five bytes.
const Format = 1

// A kind is the first byte of a record.
type kind byte

// These values are stored: never change one.
const (
	kindCluster    kind = 1
	kindBroker     kind = 2
	kindBrokerGone kind = 3
	kindTopic      kind = 4
	kindTopicGone  kind = 5
	kindTombstone  kind = 6
	kindUse        kind = 7    // names the topic of the partition records that follow
	kindPartition  kind = 8    // holds a whole partition
	kindDrop       kind = 9    // removes a range of hidden partitions
	kindEnd        kind = 10   // ends a snapshot, with a checksum of its other chunks
	kindLeadership kind = 0x80 // holds a Leadership, and has the leader's place plus one in its own low bits
)

const (
	versionBytes  = 1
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

func appendString(b []byte, s string) []byte {
	b = appendNumber(b, len(s))
	return append(b, s...)
}

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// appendID starts a record whose first field is a topic id.
func appendID(b []byte, k kind, id TopicID) []byte {
	b = append(b, byte(k))
	return append(b, id[:]...)
}

func appendCluster(b []byte, c Cluster) []byte {
	b = append(b, byte(kindCluster))
	b = appendString(b, c.ID)
	return appendNumber(b, c.LastBrokerEpoch)
}

func appendBroker(b []byte, r Broker) []byte {
	b = append(b, byte(kindBroker))
	b = appendNumber(b, r.ID)
	b = appendNumber(b, r.Epoch)
	b = appendNumber(b, r.Incarnation)
	b = appendString(b, r.Addr)
	b = appendString(b, r.KafkaAddr)
	b = appendString(b, r.Rack)
	b = appendBool(b, r.Fenced)
	b = appendBool(b, r.Draining)
	return appendNumber(b, r.Pending)
}

func appendBrokerGone(b []byte, id BrokerID) []byte {
	b = append(b, byte(kindBrokerGone))
	return appendNumber(b, id)
}

func appendTopic(b []byte, r TopicRecord) []byte {
	b = appendID(b, kindTopic, r.ID)
	b = appendString(b, r.Name)
	b = appendNumber(b, r.Count)
	b = appendNumber(b, r.Extent)
	b = appendNumber(b, len(r.Configs))
	if len(r.Configs) == 0 {
		return b // Most topics have no configs, and sorting even none would allocate.
	}

	for _, name := range slices.Sorted(maps.Keys(r.Configs)) {
		b = appendString(b, name)
		b = appendString(b, r.Configs[name])
	}
	return b
}

func appendDrop(b []byte, r TopicRecord) []byte {
	b = appendID(b, kindDrop, r.ID)
	b = appendNumber(b, r.Count)
	return appendNumber(b, r.Extent)
}

func appendTombstone(b []byte, t Tombstone) []byte {
	b = appendID(b, kindTombstone, t.ID)
	return appendNumber(b, t.Seq)
}

func appendLeadership(b []byte, skip int32, l *Leadership) []byte {
	b = append(b, byte(kindLeadership)|byte(l.LeaderPlace+1))
	b = appendNumber(b, skip)
	b = appendNumber(b, l.ISR)
	b = appendNumber(b, l.LeaderEpoch)
	return appendNumber(b, l.PartitionEpoch)
}

func appendPartition(b []byte, skip int32, p *Partition) []byte {
	b = append(b, byte(kindPartition))
	b = appendNumber(b, skip)

	b = append(b, byte(len(p.Replicas)))
	for _, id := range p.Replicas {
		b = appendNumber(b, id)
	}

	b = append(b, byte(p.LeaderPlace+1))
	b = appendNumber(b, p.ISR)
	b = appendNumber(b, p.LeaderEpoch)
	b = appendNumber(b, p.PartitionEpoch)

	b = appendNumber(b, p.Adding)
	return appendNumber(b, p.Removing)
}
