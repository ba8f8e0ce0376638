package metadata

import (
	"iter"
	"strconv"

	"github.com/kctl/kctl/backend"
)

// Groups yields the batch as keys and values. Each value is a chunk that holds one whole record,
// and the keys are:
//
//	c              the cluster
//	b<id>          a broker
//	t<topic id>    a topic
//	p<topic id>_<n>  a partition
//	x<n>           a tombstone
//
// It reads the image without a lock, since only the commit of this batch can change it.
func (b *Batch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	chunks := b.Chunks()
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		for i, from := range b.groups {
			to := mark{chunk: len(chunks)}
			if i+1 < len(b.groups) {
				to = b.groups[i+1]
			}
			if !yield(b.entries(chunks, from, to)) {
				return
			}
		}
	}
}

func (b *Batch) entries(chunks [][]byte, from, to mark) iter.Seq[backend.Entry] {
	return func(yield func(backend.Entry) bool) {
		e := entryMaker{img: b.img}
		var d decoder
		for i := from.chunk; i <= to.chunk && i < len(chunks); i++ {
			records := chunks[i][1 : len(chunks[i])-checksumBytes]
			if i == to.chunk {
				records = records[:to.offset]
			}
			if i == from.chunk {
				records = records[from.offset:]
			}
			for d.reset(records); d.next(); {
				if !e.emit(&d, yield) {
					return
				}
			}
		}
	}
}

// An entryMaker turns records into entries.
type entryMaker struct {
	img   *Image
	topic *Topic // of the last kindUse; nil if this batch creates it
	key   []byte // the start of its partitions' keys
	arena []byte // values are cut from it, to spare an allocation each
}

func (e *entryMaker) emit(d *decoder, yield func(backend.Entry) bool) bool {
	if cap(e.arena)-len(e.arena) < maxPartitionBytes {
		e.arena = make([]byte, 0, min(4*cap(e.arena)+1024, 64<<10))
	}
	start, value := len(e.arena), e.arena
	value = append(value, Format)
	var key string
	switch d.kind {
	case kindUse:
		e.use(d.topicID)
		return true
	case kindDrop:
		e.use(d.topicID)
		for index := d.index; index < d.end; index++ {
			if !yield(backend.Entry{Key: partitionKey(e.key, index)}) {
				return false
			}
		}
		return true
	case kindBrokerGone:
		return yield(backend.Entry{Key: brokerKey(d.broker.ID)})
	case kindTopicGone:
		return yield(backend.Entry{Key: topicKey(d.topicID)})
	case kindCluster:
		key, value = "c", appendCluster(value, d.cluster)
	case kindBroker:
		key, value = brokerKey(d.broker.ID), appendBroker(value, d.broker)
	case kindTopic:
		key, value = topicKey(d.topic.ID), appendTopic(value, d.topic)
	case kindTombstone:
		key, value = "x"+strconv.FormatInt(d.tombstone.Seq%MaxTombstones, 10), appendTombstone(value, d.tombstone)
	default:
		p := d.partition
		if d.kind == kindLeadership {
			e.topic.read(d.index, &p)
			p.Leadership = d.partition.Leadership
		}
		key, value = partitionKey(e.key, d.index), appendPartition(appendID(value, kindUse, d.topicID), d.index, &p)
	}
	e.arena = seal(value, start)
	return yield(backend.Entry{Key: key, Value: e.arena[start:len(e.arena):len(e.arena)]})
}

func (e *entryMaker) use(id TopicID) {
	e.topic, e.key = e.img.byID[id], partitionPrefix(id)
}

// Reread asks for a partition to be read from the store before the batch is written.
func (b *Batch) Reread(topic TopicID, index int32) {
	b.rereads = append(b.rereads, partitionKey(partitionPrefix(topic), index))
}

// Rereads returns the keys of those partitions.
func (b *Batch) Rereads() []string { return b.rereads }

func partitionPrefix(id TopicID) []byte {
	return append(append(append(make([]byte, 0, 40), 'p'), id.String()...), '_')
}

func partitionKey(prefix []byte, index int32) string {
	return string(strconv.AppendInt(prefix, int64(index), 10))
}

func brokerKey(id BrokerID) string { return "b" + strconv.Itoa(int(id)) }
func topicKey(id TopicID) string   { return "t" + id.String() }
