package metadata

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errMalformed = errors.New("a record is malformed")

// openChunk checks a chunk's version and checksum, and returns its records.
func openChunk(chunk []byte) ([]byte, error) {
	if len(chunk) < versionBytes+checksumBytes {
		return nil, errors.New("a chunk is truncated")
	}
	end := len(chunk) - checksumBytes
	if checksum(chunk[:end]) != binary.LittleEndian.Uint32(chunk[end:]) {
		return nil, errors.New("a chunk is corrupt or truncated: its checksum does not match")
	}
	if version := chunk[0]; version > Format {
		return nil, fmt.Errorf("records are in format %d, and this kctl reads up to %d; use a newer kctl", version, Format)
	}
	return recordsOf(chunk), nil
}

// recordsOf returns the records of a chunk that is known to be sound.
func recordsOf(chunk []byte) []byte { return chunk[versionBytes : len(chunk)-checksumBytes] }

// A decoder reads records one at a time into its own fields, so that it allocates nothing for a partition.
type decoder struct {
	rest []byte
	// bad is set by the first malformed field. Every read goes on with a zero, so that one test at the end will do.
	bad bool
	// inTopic says that a kindUse has named the topic for partition records.
	inTopic bool

	// kind says which of the following fields the last record has set.
	kind      kind
	cluster   Cluster
	broker    Broker // has only its ID for a kindBrokerGone
	topic     TopicRecord
	tombstone Tombstone
	topicID   TopicID // is set by kindTopicGone, kindDrop and kindUse, and holds for the partitions after a kindUse
	index     int32   // is a partition's index, or where a kindDrop starts
	end       int32   // is where a kindDrop ends
	partition Partition
	sum       uint32 // is the checksum in a kindEnd

	replicas [MaxReplicas]BrokerID // backs partition.Replicas
}

// reset starts on other records.
func (d *decoder) reset(records []byte) {
	d.rest = records
	d.bad = false
	d.inTopic = false
}

func (d *decoder) err() error {
	if d.bad {
		return errMalformed
	}
	return nil
}

// oneByteLimit is the first number whose varint takes more than a byte.
const oneByteLimit = 0x80

// next reads a record. It returns false at the end, and for bad bytes.
func (d *decoder) next() bool {
	// This shortcut is for speed alone: millions of records in a row are changes of leadership with a byte to a field.
	if r := d.rest; len(r) >= 5 && kind(r[0]) >= kindLeadership {
		fieldsAreBytes := r[1]|r[2]|r[3]|r[4] < oneByteLimit
		if fieldsAreBytes && d.inTopic && d.index < MaxTopicPartitions-oneByteLimit {
			d.kind = kindLeadership
			d.partition.LeaderPlace = leaderPlaceIn(r[0])
			d.index += 1 + int32(r[1])
			d.partition.ISR = Set(r[2])
			d.partition.LeaderEpoch = int32(r[3])
			d.partition.PartitionEpoch = int32(r[4])
			d.rest = r[5:]
			return true
		}
	}

	if len(d.rest) == 0 {
		return false
	}
	first := d.rest[0]
	d.rest = d.rest[1:]
	d.kind = min(kind(first), kindLeadership)

	switch d.kind {
	case kindLeadership:
		d.readIndex()
		d.readLeadership(leaderPlaceIn(first))
	case kindPartition:
		d.readPartition()
	default:
		d.inTopic = d.kind == kindUse
		d.readOther()
	}
	return !d.bad
}

// leaderPlaceIn returns the place that the first byte of a kindLeadership holds.
func leaderPlaceIn(first byte) int8 { return int8(first&^byte(kindLeadership)) - 1 }

func (d *decoder) readIndex() {
	skip := int32(d.number(MaxTopicPartitions))
	d.index += 1 + skip
	if !d.inTopic || d.index >= MaxTopicPartitions {
		d.bad = true
	}
}

func (d *decoder) readLeadership(leaderPlace int8) {
	d.partition.LeaderPlace = leaderPlace
	d.partition.ISR = Set(d.uvarint())
	d.partition.LeaderEpoch = d.int32()
	d.partition.PartitionEpoch = d.int32()
}

func (d *decoder) readPartition() {
	d.readIndex()

	p := &d.partition
	p.Replicas = d.replicas[:d.number(MaxReplicas)]
	for i := range p.Replicas {
		p.Replicas[i] = d.int32()
	}

	leaderPlace := int8(d.number(MaxReplicas)) - 1
	d.readLeadership(leaderPlace)

	p.Adding = Set(d.uvarint())
	p.Removing = Set(d.uvarint())
}

// readOther reads a record that is not a partition's. Go evaluates the fields of a literal in their written order.
func (d *decoder) readOther() {
	switch d.kind {
	case kindUse:
		d.topicID = d.id()
		d.index = -1
	case kindCluster:
		d.cluster = Cluster{ID: d.string(), LastBrokerEpoch: d.int64()}
	case kindBroker:
		d.readBroker()
	case kindBrokerGone:
		d.broker = Broker{ID: d.int32()}
	case kindTopic:
		d.readTopic()
	case kindTopicGone:
		d.topicID = d.id()
	case kindTombstone:
		d.tombstone = Tombstone{ID: d.id(), Seq: d.int64()}
	case kindDrop:
		d.topicID = d.id()
		d.index = d.int32()
		d.end = d.int32()
	case kindEnd:
		d.sum = uint32(d.number(math.MaxUint32))
	default:
		d.bad = true
	}
}

func (d *decoder) readBroker() {
	d.broker = Broker{
		ID:          d.int32(),
		Epoch:       d.int64(),
		Incarnation: d.uvarint(),
		Addr:        d.string(),
		KafkaAddr:   d.string(),
		Rack:        d.string(),
		Fenced:      d.bool(),
		Draining:    d.bool(),
		Pending:     Operation(d.number(uint64(Unregistering))),
	}
}

func (d *decoder) readTopic() {
	d.topic = TopicRecord{
		ID:     d.id(),
		Name:   d.string(),
		Count:  d.int32(),
		Extent: int32(d.number(MaxTopicPartitions)),
	}
	if d.topic.Count > d.topic.Extent {
		d.bad = true
	}

	// There cannot be more configs than there are bytes left.
	configs := d.number(uint64(len(d.rest)))
	if configs > 0 {
		d.topic.Configs = map[string]string{}
	}
	for range configs {
		name := d.string()
		d.topic.Configs[name] = d.string()
	}
}

func (d *decoder) uvarint() uint64 {
	if len(d.rest) > 0 && d.rest[0] < oneByteLimit {
		n := d.rest[0]
		d.rest = d.rest[1:]
		return uint64(n)
	}

	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// number reads a number that may be at most limit.
func (d *decoder) number(limit uint64) uint64 {
	n := d.uvarint()
	if n > limit {
		d.bad = true
		return 0
	}
	return n
}

func (d *decoder) bool() bool   { return d.number(1) == 1 }
func (d *decoder) int32() int32 { return int32(d.number(math.MaxInt32)) }
func (d *decoder) int64() int64 { return int64(d.number(math.MaxInt64)) }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.bad = true
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) string() string { return string(d.take(d.uvarint())) }

func (d *decoder) id() TopicID {
	var id TopicID
	copy(id[:], d.take(uint64(len(id))))
	return id
}
