package metadata

import (
	"iter"
	"strconv"

	"github.com/kctl/kctl/backend"
)

// Groups yields the batch as keys and values. Each value is a chunk that holds one whole record,
// and the keys are:
//
//	c                the cluster
//	b<id>            a broker
//	t<topic id>      a topic
//	p<topic id>_<n>  a partition
//	x<n>             a tombstone
//
// It reads the image without a lock, since only the commit of this batch can change it.
func (b *Batch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	chunks := b.Chunks()
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		for i, from := range b.groupStarts {
			to := mark{chunk: len(chunks)}
			if i+1 < len(b.groupStarts) {
				to = b.groupStarts[i+1]
			}
			if !yield(b.entries(chunks, from, to)) {
				return
			}
		}
	}
}

// entries yields the records between two marks.
func (b *Batch) entries(chunks [][]byte, from, to mark) iter.Seq[backend.Entry] {
	return func(yield func(backend.Entry) bool) {
		maker := entryMaker{img: b.img}
		var d decoder
		for i := from.chunk; i <= to.chunk && i < len(chunks); i++ {
			records := recordsOf(chunks[i])
			if i == to.chunk {
				records = records[:to.offset]
			}
			if i == from.chunk {
				records = records[from.offset:]
			}

			d.reset(records)
			for d.next() {
				if !maker.emit(&d, yield) {
					return
				}
			}
		}
	}
}

// An entryMaker turns records into entries.
type entryMaker struct {
	img *Image

	// These are about the topic that the last record has named. The topic is nil if this batch creates it.
	topic     *Topic
	keyPrefix []byte

	// arena is a buffer from which many values are cut, to spare an allocation for each.
	arena []byte
}

// emit yields the entries for the record that d has just read, and returns false if yield does.
// An entry without a value deletes its key.
func (e *entryMaker) emit(d *decoder, yield func(backend.Entry) bool) bool {
	switch d.kind {
	case kindUse:
		e.useTopic(d.topicID)
		return true
	case kindDrop:
		e.useTopic(d.topicID)
		for index := d.index; index < d.end; index++ {
			if !yield(backend.Entry{Key: partitionKey(e.keyPrefix, index)}) {
				return false
			}
		}
		return true
	case kindBrokerGone:
		return yield(backend.Entry{Key: brokerKey(d.broker.ID)})
	case kindTopicGone:
		return yield(backend.Entry{Key: topicKey(d.topicID)})
	default:
		return yield(e.entryWithValue(d))
	}
}

func (e *entryMaker) useTopic(id TopicID) {
	e.topic = e.img.byID[id]
	e.keyPrefix = appendPartitionPrefix(make([]byte, 0, maxPartitionKeyBytes), id)
}

func (e *entryMaker) entryWithValue(d *decoder) backend.Entry {
	if cap(e.arena)-len(e.arena) < maxPartitionBytes {
		// The arenas start small, since most batches are.
		e.arena = make([]byte, 0, min(4*cap(e.arena)+1024, 64<<10))
	}
	start := len(e.arena)
	e.arena = append(e.arena, Format)

	var key string
	switch d.kind {
	case kindCluster:
		key = clusterKey
		e.arena = appendCluster(e.arena, d.cluster)
	case kindBroker:
		key = brokerKey(d.broker.ID)
		e.arena = appendBroker(e.arena, d.broker)
	case kindTopic:
		key = topicKey(d.topic.ID)
		e.arena = appendTopic(e.arena, d.topic)
	case kindTombstone:
		key = tombstoneKey(d.tombstone)
		e.arena = appendTombstone(e.arena, d.tombstone)
	default:
		key = partitionKey(e.keyPrefix, d.index)
		e.arena = e.appendWholePartition(e.arena, d)
	}

	e.arena = seal(e.arena, start)
	end := len(e.arena)
	return backend.Entry{Key: key, Value: e.arena[start:end:end]}
}

// appendWholePartition completes a change of leadership from the image, since a key holds the whole partition.
func (e *entryMaker) appendWholePartition(b []byte, d *decoder) []byte {
	p := d.partition
	if d.kind == kindLeadership {
		e.topic.read(d.index, &p)
		p.Leadership = d.partition.Leadership
	}
	b = appendID(b, kindUse, d.topicID)
	return appendPartition(b, d.index, &p)
}

const clusterKey = "c"

func brokerKey(id BrokerID) string { return "b" + strconv.Itoa(int(id)) }

func topicKey(id TopicID) string { return "t" + id.String() }

func tombstoneKey(t Tombstone) string { return "x" + strconv.FormatInt(t.Seq%MaxTombstones, 10) }

// PartitionKey returns the key of a partition's entry.
func PartitionKey(topic TopicID, index int32) string {
	var buffer [maxPartitionKeyBytes]byte
	return partitionKey(appendPartitionPrefix(buffer[:0], topic), index)
}

// maxPartitionKeyBytes is room enough for a prefix and an index, so that appending the index allocates nothing.
const maxPartitionKeyBytes = 40

// appendPartitionPrefix appends the start of the keys of a topic's partitions.
func appendPartitionPrefix(b []byte, id TopicID) []byte {
	b = append(b, 'p')
	b = append(b, id.String()...)
	return append(b, '_')
}

func partitionKey(prefix []byte, index int32) string {
	return string(strconv.AppendInt(prefix, int64(index), 10))
}
