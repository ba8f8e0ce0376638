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
	if len(chunk) <= checksumBytes {
		return nil, errors.New("a chunk is truncated")
	}
	body, sum := chunk[:len(chunk)-checksumBytes], binary.LittleEndian.Uint32(chunk[len(chunk)-checksumBytes:])
	switch {
	case checksum(body) != sum:
		return nil, errors.New("a chunk is corrupt or truncated: its checksum does not match")
	case body[0] > Format:
		return nil, fmt.Errorf("records are in format %d, and this kctl reads up to %d; use a newer kctl", body[0], Format)
	}
	return body[1:], nil
}

// A decoder reads records one at a time into its own fields, of which kind says which are set.
type decoder struct {
	rest []byte
	bad  bool

	kind      kind
	cluster   Cluster
	broker    Broker // only its ID for kindBrokerGone
	topic     TopicRecord
	tombstone Tombstone
	topicID   TopicID // of kindTopicGone, kindDrop and kindUse, and so of partitions
	index     int32   // of a partition, or where a kindDrop starts
	end       int32   // of a kindDrop
	partition Partition
	sum       uint32 // of a kindEnd

	using    bool
	replicas [MaxReplicas]BrokerID
}

func (d *decoder) reset(records []byte) { d.rest, d.bad, d.using = records, false, false }

func (d *decoder) err() error {
	if d.bad {
		return errMalformed
	}
	return nil
}

// next reads a record. It returns false at the end, and for bad bytes.
func (d *decoder) next() bool {
	if len(d.rest) == 0 {
		return false
	}
	// Millions of records in a row are changes of leadership with a byte to each field.
	if r := d.rest; len(r) >= 5 && kind(r[0]) >= kindLeadership && r[1]|r[2]|r[3]|r[4] < 0x80 && d.using && d.index < MaxTopicPartitions-0x80 {
		d.kind, d.index, d.rest = kindLeadership, d.index+1+int32(r[1]), r[5:]
		l := &d.partition.Leadership
		l.LeaderPlace, l.ISR, l.LeaderEpoch, l.PartitionEpoch = int8(r[0]&^byte(kindLeadership))-1, Set(r[2]), int32(r[3]), int32(r[4])
		return true
	}
	first := d.rest[0]
	d.rest, d.kind = d.rest[1:], kind(first)
	switch {
	case d.kind >= kindLeadership:
		d.kind = kindLeadership
		d.readIndex()
		d.readLeadership(first &^ byte(kindLeadership))
	case d.kind == kindPartition:
		d.readPartition()
	default:
		d.using = d.kind == kindUse
		d.readOther()
	}
	return !d.bad
}

func (d *decoder) readIndex() {
	d.index += 1 + int32(d.number(MaxTopicPartitions))
	d.bad = d.bad || !d.using || d.index >= MaxTopicPartitions
}

func (d *decoder) readLeadership(leader byte) {
	l := &d.partition.Leadership
	l.LeaderPlace, l.ISR = int8(leader)-1, Set(d.uvarint())
	l.LeaderEpoch, l.PartitionEpoch = d.int32(), d.int32()
}

func (d *decoder) readPartition() {
	d.readIndex()
	p := &d.partition
	p.Replicas = d.replicas[:d.number(MaxReplicas)]
	for i := range p.Replicas {
		p.Replicas[i] = d.int32()
	}
	d.readLeadership(byte(d.number(MaxReplicas)))
	p.Adding, p.Removing = Set(d.uvarint()), Set(d.uvarint())
}

func (d *decoder) readOther() {
	switch d.kind {
	case kindUse:
		d.topicID, d.index = d.id(), -1
	case kindCluster:
		d.cluster = Cluster{ID: d.string(), LastBrokerEpoch: d.int64()}
	case kindBroker:
		d.broker = Broker{
			ID: d.int32(), Epoch: d.int64(), Incarnation: d.uvarint(),
			Addr: d.string(), KafkaAddr: d.string(), Rack: d.string(),
			Fenced: d.number(1) == 1, Draining: d.number(1) == 1, Pending: Operation(d.number(uint64(Unregistering))),
		}
	case kindBrokerGone:
		d.broker = Broker{ID: d.int32()}
	case kindTopic:
		d.readTopic()
	case kindTopicGone:
		d.topicID = d.id()
	case kindTombstone:
		d.tombstone = Tombstone{ID: d.id(), Seq: d.int64()}
	case kindDrop:
		d.topicID, d.index, d.end = d.id(), d.int32(), d.int32()
	case kindEnd:
		d.sum = uint32(d.number(math.MaxUint32))
	default:
		d.bad = true
	}
}

func (d *decoder) readTopic() {
	r := TopicRecord{ID: d.id(), Name: d.string(), Count: d.int32(), Extent: int32(d.number(MaxTopicPartitions))}
	for range d.number(uint64(len(d.rest))) {
		if r.Configs == nil {
			r.Configs = map[string]string{}
		}
		key := d.string()
		r.Configs[key] = d.string()
	}
	d.topic, d.bad = r, d.bad || r.Count > r.Extent
}

func (d *decoder) uvarint() uint64 {
	if len(d.rest) > 0 && d.rest[0] < 0x80 {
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

func (d *decoder) number(limit uint64) uint64 {
	n := d.uvarint()
	if n > limit {
		d.bad = true
		return 0
	}
	return n
}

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

func (d *decoder) id() (id TopicID) {
	copy(id[:], d.take(uint64(len(id))))
	return id
}
