package metadata

import (
	"errors"
	"fmt"

	"github.com/kctl/kctl/internal/core/topicname"
)

// Apply applies one chunk of a batch. After an error the image must not be used.
func (img *Image) Apply(chunk []byte) error {
	records, err := openChunk(chunk)
	if err != nil {
		return err
	}

	var d decoder
	d.reset(records)
	a := applier{img: img}
	for d.next() {
		if err := a.apply(&d); err != nil {
			return err
		}
	}
	a.closeTopic()
	return d.err()
}

// An applier changes an image by decoded records.
type applier struct {
	img *Image
	// topic is the open topic, which takes the partition records. It is left out of the image's tally until it
	// is closed, so that each of its records need change only one tally.
	topic *Topic
}

func (a *applier) openTopic(t *Topic) {
	a.closeTopic()
	a.img.tally.add(t.tally, countOut)
	a.topic = t
}

func (a *applier) closeTopic() {
	if a.topic != nil {
		a.img.tally.add(a.topic.tally, countIn)
		a.topic = nil
	}
}

// apply applies the record that d has just read.
func (a *applier) apply(d *decoder) error {
	img := a.img
	switch d.kind {
	case kindLeadership:
		return a.topic.setLeadership(d.index, &d.partition.Leadership)
	case kindPartition:
		if d.partition.UnderReplicated() {
			img.expansionVersion++
		}
		return a.topic.setPartition(d.index, &d.partition)
	case kindUse, kindDrop, kindTopicGone:
		return a.applyToExistingTopic(d)
	case kindTopic:
		return a.setTopic(d.topic)
	case kindCluster:
		img.cluster = d.cluster
	case kindBroker:
		img.setBroker(d.broker)
	case kindBrokerGone:
		delete(img.brokers, d.broker.ID)
		delete(img.active, d.broker.ID)
	case kindTombstone:
		img.setTombstone(d.tombstone)
	default:
		return errors.New("a snapshot's end is out of place")
	}
	return nil
}

// applyToExistingTopic applies a record that names a topic by its id.
func (a *applier) applyToExistingTopic(d *decoder) error {
	t := a.img.byID[d.topicID]
	if t == nil {
		return fmt.Errorf("a record names topic id %s, which does not exist", d.topicID)
	}
	a.openTopic(t)

	switch {
	case d.kind == kindUse:
		// The record only opens the topic.
	case d.kind == kindDrop && d.index == t.Count && d.end == t.Extent:
		t.dropFrom(d.index)
	case d.kind == kindTopicGone && t.Count == 0:
		a.img.removeTopic(t)
	default:
		return fmt.Errorf("a record removes live partitions of topic %s", t.Name)
	}
	return nil
}

// setTopic creates a topic or changes its record, and keeps the image's indexes in step.
func (a *applier) setTopic(r TopicRecord) error {
	img := a.img
	t := img.byID[r.ID]
	if t == nil {
		t = img.addTopic(r.ID)
	}
	if t.Count > 0 {
		delete(img.byName, topicname.Fold(t.Name))
	}

	a.openTopic(t)
	if err := t.setRecord(r); err != nil {
		return err
	}

	if r.Count > 0 {
		if img.Colliding(r.Name) != nil {
			return fmt.Errorf("two topics are named %s", r.Name)
		}
		img.byName[topicname.Fold(r.Name)] = t
	}
	if r.Count == 0 || r.Extent > r.Count {
		img.pending[r.ID] = t
	} else {
		delete(img.pending, r.ID)
	}
	if t.tally.UnderReplicated > 0 {
		img.expansionVersion++
	}
	return nil
}

func (img *Image) addTopic(id TopicID) *Topic {
	t := &Topic{index: len(img.topics), leaders: &img.leaders}
	img.topics = append(img.topics, t)
	img.byID[id] = t
	return t
}

// removeTopic fills the topic's place in the list with the last topic, so that it costs the same in any image.
func (img *Image) removeTopic(t *Topic) {
	end := len(img.topics) - 1
	last := img.topics[end]
	last.index = t.index
	img.topics[last.index] = last
	img.topics[end] = nil
	img.topics = img.topics[:end]

	delete(img.byID, t.ID)
	delete(img.pending, t.ID)
}

func (img *Image) setBroker(b Broker) {
	img.brokers[b.ID] = b
	if b.Active() {
		img.active[b.ID] = struct{}{}
		img.expansionVersion++
	} else {
		delete(img.active, b.ID)
	}
}

// setTombstone adds a tombstone in place of the one that is MaxTombstones older.
func (img *Image) setTombstone(t Tombstone) {
	slot := t.Seq % MaxTombstones
	// An id may have several tombstones, and is forgotten only with the latest of them.
	if old, ok := img.tombstones[slot]; ok && img.deleted[old.ID] == old.Seq {
		delete(img.deleted, old.ID)
	}

	img.tombstones[slot] = t
	img.deleted[t.ID] = max(img.deleted[t.ID], t.Seq)
	img.lastTombstone = max(img.lastTombstone, t.Seq)
}
