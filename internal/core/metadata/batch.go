package metadata

import "iter"

// A Batch collects the records of one decision, already encoded. It implements backend.Batch.
type Batch struct {
	img    *Image
	packer packer

	groupStarts []mark
	// afterBarrier says that the next record starts a group.
	afterBarrier bool

	partitionsChanged int
	// scratch is reused for encoding each record that is not a partition's.
	scratch []byte
}

// A mark is a place between two records of a batch. Its offset does not count the chunk's version byte.
type mark struct{ chunk, offset int }

// NewBatch returns an empty batch of changes to img.
func NewBatch(img *Image) *Batch { return &Batch{img: img, afterBarrier: true} }

// Barrier starts a new group: later records land only after all earlier ones.
// Within a group records land in any order, so a group may change each broker, topic or partition only once.
func (b *Batch) Barrier() { b.afterBarrier = true }

// Empty says whether there is nothing to commit.
func (b *Batch) Empty() bool { return len(b.groupStarts) == 0 }

// GroupCount returns the number of groups that hold a record.
func (b *Batch) GroupCount() int { return len(b.groupStarts) }

// PartitionsChanged returns the number of partitions written.
func (b *Batch) PartitionsChanged() int { return b.partitionsChanged }

// Chunks returns the packed records. Nothing may be added afterwards.
func (b *Batch) Chunks() [][]byte { return b.packer.finish() }

// ExistingPartitions yields the partitions that the batch changes, but not those that it creates.
// The image must not have changed since the batch was begun, and nothing may be added afterwards.
func (b *Batch) ExistingPartitions() iter.Seq2[TopicID, int32] {
	return func(yield func(TopicID, int32) bool) {
		var d decoder
		var topic *Topic
		for _, chunk := range b.Chunks() {
			d.reset(recordsOf(chunk))
			for d.next() {
				if d.kind == kindUse {
					topic = b.img.byID[d.topicID]
				}
				isPartition := d.kind == kindPartition || d.kind == kindLeadership
				exists := isPartition && topic != nil && d.index < topic.Count
				if exists && !yield(d.topicID, d.index) {
					return
				}
			}
		}
	}
}

// SetCluster writes the cluster's record.
func (b *Batch) SetCluster(c Cluster) { b.put(appendCluster(b.scratch, c)) }

// SetBroker writes a registration.
func (b *Batch) SetBroker(r Broker) { b.put(appendBroker(b.scratch, r)) }

// RemoveBroker removes a registration.
func (b *Batch) RemoveBroker(id BrokerID) { b.put(appendBrokerGone(b.scratch, id)) }

// SetTopic writes a topic's record.
func (b *Batch) SetTopic(r TopicRecord) { b.put(appendTopic(b.scratch, r)) }

// DropHidden removes the partitions that r hides. An earlier group must have made r current.
func (b *Batch) DropHidden(r TopicRecord) { b.put(appendDrop(b.scratch, r)) }

// RemoveTopic removes a hidden topic whose partitions have been dropped.
func (b *Batch) RemoveTopic(id TopicID) { b.put(appendID(b.scratch, kindTopicGone, id)) }

// SetTombstone writes a tombstone.
func (b *Batch) SetTombstone(t Tombstone) { b.put(appendTombstone(b.scratch, t)) }

// SetPartition writes a whole partition.
func (b *Batch) SetPartition(topic *TopicID, index int32, p *Partition) {
	if b.afterBarrier {
		b.startGroup()
	}
	b.partitionsChanged++
	b.packer.putPartition(topic, index, p)
}

// SetLeadership changes a visible partition, whose replicas this batch must leave as they are.
func (b *Batch) SetLeadership(topic *TopicID, index int32, l *Leadership) {
	if b.afterBarrier {
		b.startGroup()
	}
	b.partitionsChanged++
	skip := b.packer.seek(topic, index)
	b.packer.open = appendLeadership(b.packer.open, skip, l)
}

func (b *Batch) put(record []byte) {
	if b.afterBarrier {
		b.startGroup()
	}
	b.packer.put(record)
	b.scratch = record[:0]
}

func (b *Batch) startGroup() {
	b.groupStarts = append(b.groupStarts, b.packer.startGroup())
	b.afterBarrier = false
}
