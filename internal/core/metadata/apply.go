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
	a.use(nil)
	return d.err()
}

// An applier changes an image by decoded records.
type applier struct {
	img *Image
	// topic takes the partition records. While it does, it is left out of the image's tally.
	topic *Topic
}

func (a *applier) use(t *Topic) {
	if a.topic != nil {
		a.img.tally.add(a.topic.tally, 1)
	}
	if t != nil {
		a.img.tally.add(t.tally, -1)
	}
	a.topic = t
}

func (a *applier) apply(d *decoder) error {
	img := a.img
	switch d.kind {
	case kindLeadership:
		return a.topic.setLeadership(d.index, &d.partition.Leadership)
	case kindPartition:
		if d.partition.UnderReplicated() {
			img.openings++
		}
		return a.topic.setPartition(d.index, &d.partition)
	case kindUse, kindDrop, kindTopicGone:
		return a.applyByID(d)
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

func (a *applier) applyByID(d *decoder) error {
	t := a.img.byID[d.topicID]
	if t == nil {
		return fmt.Errorf("a record names topic id %s, which does not exist", d.topicID)
	}
	a.use(t)
	switch {
	case d.kind == kindUse:
	case d.kind == kindDrop && d.index == t.Count && d.end == t.Extent:
		t.dropFrom(d.index)
	case d.kind == kindTopicGone && t.Count == 0:
		a.img.removeTopic(t)
	default:
		return fmt.Errorf("a record removes live partitions of topic %s", t.Name)
	}
	return nil
}

func (a *applier) setTopic(r TopicRecord) error {
	img := a.img
	t := img.byID[r.ID]
	if t == nil {
		t = &Topic{index: len(img.topics), leaders: &img.leaders}
		img.topics, img.byID[r.ID] = append(img.topics, t), t
	}
	if t.Count > 0 {
		delete(img.byName, topicname.Fold(t.Name))
	}
	a.use(t)
	if err := t.setRecord(r); err != nil {
		return err
	}
	if r.Count > 0 {
		if other := img.Colliding(r.Name); other != nil {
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
		img.openings++
	}
	return nil
}

func (img *Image) removeTopic(t *Topic) {
	n := len(img.topics) - 1
	last := img.topics[n]
	img.topics[t.index], last.index = last, t.index
	img.topics[n] = nil
	img.topics = img.topics[:n]
	delete(img.byID, t.ID)
	delete(img.pending, t.ID)
}

func (img *Image) setBroker(b Broker) {
	img.brokers[b.ID] = b
	if b.Active() {
		img.active[b.ID] = struct{}{}
		img.openings++
	} else {
		delete(img.active, b.ID)
	}
}

func (img *Image) setTombstone(t Tombstone) {
	slot := t.Seq % MaxTombstones
	if old, ok := img.tombstones[slot]; ok && img.deleted[old.ID] == old.Seq {
		delete(img.deleted, old.ID)
	}
	img.tombstones[slot] = t
	img.deleted[t.ID] = max(img.deleted[t.ID], t.Seq)
	img.lastTombstone = max(img.lastTombstone, t.Seq)
}
