package metadata

// A Batch collects the records of one decision, already encoded. It implements backend.Batch.
type Batch struct {
	img     *Image
	w       packer
	groups  []mark // where each starts
	barrier bool
	changed int
	scratch []byte
	rereads []string
}

// A mark is a place between two records of a batch. Its offset does not count the version byte.
type mark struct{ chunk, offset int }

// NewBatch returns an empty batch of changes to img.
func NewBatch(img *Image) *Batch { return &Batch{img: img, barrier: true} }

// Barrier starts a new group: later records land only after all earlier ones.
// A key may appear once in a group.
func (b *Batch) Barrier() { b.barrier = true }

// Empty says whether there is nothing to commit.
func (b *Batch) Empty() bool { return len(b.groups) == 0 }

// GroupCount returns the number of groups that hold a record.
func (b *Batch) GroupCount() int { return len(b.groups) }

// PartitionsChanged returns the number of partitions written.
func (b *Batch) PartitionsChanged() int { return b.changed }

// Chunks returns the packed records. Nothing may be added afterwards.
func (b *Batch) Chunks() [][]byte { return b.w.finish() }

func (b *Batch) startGroup() {
	b.w.room(0)
	b.groups = append(b.groups, mark{chunk: len(b.w.sealed), offset: len(b.w.open) - 1})
	b.w.next, b.barrier = -1, false
}

func (b *Batch) put(record []byte) {
	if b.barrier {
		b.startGroup()
	}
	b.w.put(record)
	b.scratch = record[:0]
}

// SetCluster writes the cluster's record.
func (b *Batch) SetCluster(c Cluster) { b.put(appendCluster(b.scratch, c)) }

// SetBroker writes a registration.
func (b *Batch) SetBroker(r Broker) { b.put(appendBroker(b.scratch, r)) }

// RemoveBroker removes a registration.
func (b *Batch) RemoveBroker(id BrokerID) {
	b.put(appendNumber(append(b.scratch, byte(kindBrokerGone)), id))
}

// SetTopic writes a topic's record.
func (b *Batch) SetTopic(r TopicRecord) { b.put(appendTopic(b.scratch, r)) }

// DropHidden removes the partitions that r hides. An earlier group must have made r current.
func (b *Batch) DropHidden(r TopicRecord) {
	b.put(appendNumber(appendNumber(appendID(b.scratch, kindDrop, r.ID), r.Count), r.Extent))
}

// RemoveTopic removes a hidden topic whose partitions have been dropped.
func (b *Batch) RemoveTopic(id TopicID) { b.put(appendID(b.scratch, kindTopicGone, id)) }

// SetTombstone writes a tombstone.
func (b *Batch) SetTombstone(t Tombstone) { b.put(appendTombstone(b.scratch, t)) }

// SetPartition writes a whole partition.
func (b *Batch) SetPartition(topic *TopicID, index int32, p *Partition) {
	if b.barrier {
		b.startGroup()
	}
	b.changed++
	b.w.putPartition(topic, index, p)
}

// SetLeadership changes a visible partition, whose replicas this batch must leave as they are.
func (b *Batch) SetLeadership(topic *TopicID, index int32, l *Leadership) {
	if b.barrier {
		b.startGroup()
	}
	b.changed++
	skip := b.w.seek(topic, index)
	b.w.open = appendLeadership(b.w.open, skip, l)
}
