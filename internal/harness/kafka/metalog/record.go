package metalog

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// The record types that the image needs, from the schemas in Kafka's common/metadata.
const (
	registerBrokerRecord  = 0
	topicRecord           = 2
	partitionRecord       = 3
	partitionChangeRecord = 5
	removeTopicRecord     = 9
	producerIDsRecord     = 15
	brokerChangeRecord    = 17
)

// frameVersion is the first number of every metadata record. The record's type and its version follow.
const frameVersion = 1

// A decoder applies records to an image. It reuses its readers and lists, so that a partition costs no allocation.
type decoder struct {
	image    *Image
	r        kbin.Reader // the rest of the current record
	field    kbin.Reader // the rest of the current tagged field
	replicas []int32
	isr      []int32
}

// A schema says how to apply the records of one type.
type schema struct {
	newestVersion uint32
	apply         func(d *decoder, version uint32) (Change, error)
}

func schemaOf(recordType uint32) (schema, bool) {
	switch recordType {
	case registerBrokerRecord:
		return schema{newestVersion: 4, apply: (*decoder).registerBroker}, true
	case brokerChangeRecord:
		return schema{newestVersion: 3, apply: (*decoder).changeBroker}, true
	case topicRecord:
		return schema{newestVersion: 0, apply: (*decoder).addTopic}, true
	case removeTopicRecord:
		return schema{newestVersion: 0, apply: (*decoder).removeTopic}, true
	case partitionRecord:
		return schema{newestVersion: 2, apply: (*decoder).addPartition}, true
	case partitionChangeRecord:
		return schema{newestVersion: 2, apply: (*decoder).changePartition}, true
	case producerIDsRecord:
		return schema{newestVersion: 0, apply: (*decoder).grantProducerIDs}, true
	default:
		return schema{}, false
	}
}

// apply applies one metadata record. It ignores the types that the image does not need.
func (d *decoder) apply(value []byte) (Change, error) {
	d.r = kbin.Reader{Src: value}
	frame := d.r.Uvarint()
	recordType := d.r.Uvarint()
	version := d.r.Uvarint()
	if frame != frameVersion || !d.r.Ok() {
		return Change{}, fmt.Errorf("its frame is not one of version %d", frameVersion)
	}

	s, needed := schemaOf(recordType)
	if !needed {
		return Change{}, nil
	}
	if version > s.newestVersion {
		return Change{}, fmt.Errorf(
			"type %d has version %d, and kctl reads up to %d; use the Kafka that `kctl setup kafka` fetches",
			recordType, version, s.newestVersion)
	}

	c, err := s.apply(d, version)
	if !d.r.Ok() {
		return Change{}, fmt.Errorf("type %d is cut short", recordType)
	}
	return c, err
}

// readTags calls read with each tagged field. If read runs past the end of a field, the whole record is cut short.
func (d *decoder) readTags(read func(tag uint32, field *kbin.Reader)) {
	for n := d.r.Uvarint(); n > 0 && d.r.Ok(); n-- {
		tag := d.r.Uvarint()
		size := d.r.Uvarint()
		d.field = kbin.Reader{Src: d.r.Span(int(size))}
		read(tag, &d.field)
		if !d.field.Ok() {
			d.r = d.field // A reader that has failed stays failed.
		}
	}
}

func (d *decoder) skipTags() {
	d.readTags(func(uint32, *kbin.Reader) {})
}

// readIDs reads a list of broker ids into a buffer, whose old contents are dropped.
func readIDs(r *kbin.Reader, buffer []int32) []int32 {
	ids := buffer[:0]
	for range r.CompactArrayLen() {
		ids = append(ids, r.Int32())
	}
	return ids
}

func (d *decoder) registerBroker(version uint32) (Change, error) {
	id := d.r.Int32()
	if version >= 2 {
		d.r.Bool() // whether it migrates from ZooKeeper
	}
	d.r.Uuid() // incarnation
	b := Broker{Epoch: d.r.Int64()}
	d.skipEndpoints()
	d.skipFeatures()
	d.r.CompactNullableBytes() // rack
	b.Fenced = d.r.Bool()
	if version >= 1 {
		b.Draining = d.r.Bool()
	}

	d.image.Brokers[id] = b
	return Change{Kind: BrokerRegistered, Node: id}, nil
}

func (d *decoder) skipEndpoints() {
	for range d.r.CompactArrayLen() {
		d.r.CompactBytes() // name
		d.r.CompactBytes() // host
		d.r.Uint16()       // port
		d.r.Int16()        // security protocol
		d.skipTags()
	}
}

func (d *decoder) skipFeatures() {
	for range d.r.CompactArrayLen() {
		d.r.CompactBytes() // name
		d.r.Int16()        // lowest version
		d.r.Int16()        // highest version
		d.skipTags()
	}
}

func (d *decoder) changeBroker(uint32) (Change, error) {
	const (
		fencedTag   = 0
		drainingTag = 1
	)
	// Either field has one of these values, or 0 for no change.
	const (
		turnOn  = 1
		turnOff = -1
	)

	c := Change{Node: d.r.Int32()}
	epoch := d.r.Int64()
	b, ok := d.image.Brokers[c.Node]
	if !ok || epoch != b.Epoch {
		return c, fmt.Errorf("broker %d is not registered with epoch %d", c.Node, epoch)
	}

	d.readTags(func(tag uint32, field *kbin.Reader) {
		if tag != fencedTag && tag != drainingTag {
			return
		}
		value := field.Int8()
		switch {
		// Kafka fences a broker that has shut down once more when its session ends, which changes nothing.
		case tag == fencedTag && value == turnOn && !b.Fenced:
			b.Fenced = true
			c.Kind = BrokerFenced
		case tag == fencedTag && value == turnOff:
			b.Fenced = false
			c.Kind = BrokerUnfenced
		case tag == drainingTag && value == turnOn:
			b.Draining = true
			c.Kind = BrokerDraining
		}
	})
	d.image.Brokers[c.Node] = b
	return c, nil
}

func (d *decoder) grantProducerIDs(uint32) (Change, error) {
	d.r.Int32() // broker
	d.r.Int64() // broker epoch
	d.image.NextProducerID = d.r.Int64()
	return Change{Kind: ProducerIDs}, nil
}

func (d *decoder) addTopic(uint32) (Change, error) {
	name := d.r.CompactString()
	id := d.r.Uuid()
	d.image.Topics[id] = &Topic{Name: name, ID: id}
	return Change{Kind: TopicChanged}, nil
}

func (d *decoder) removeTopic(uint32) (Change, error) {
	id := d.r.Uuid()
	if topic := d.image.Topics[id]; topic != nil {
		for _, p := range topic.All() {
			d.image.Leaders[p.Leader]--
		}
	}
	delete(d.image.Topics, id)
	return Change{Kind: TopicChanged}, nil
}

func (d *decoder) addPartition(uint32) (Change, error) {
	index := d.r.Int32()
	topic := d.image.Topics[d.r.Uuid()]
	if topic == nil {
		return Change{}, fmt.Errorf("partition %d belongs to no known topic", index)
	}

	d.replicas = readIDs(&d.r, d.replicas)
	d.isr = readIDs(&d.r, d.isr)
	readIDs(&d.r, nil) // replicas being removed
	readIDs(&d.r, nil) // replicas being added
	p := Partition{Replicas: d.replicas, ISR: d.isr}
	p.Leader = d.r.Int32()
	p.LeaderEpoch = d.r.Int32()
	p.Epoch = d.r.Int32()
	d.image.Leaders[p.Leader]++
	return Change{Kind: TopicChanged}, topic.Set(index, p)
}

func (d *decoder) changePartition(uint32) (Change, error) {
	const (
		isrTag      = 0
		leaderTag   = 1
		replicasTag = 2
	)

	index := d.r.Int32()
	topic := d.image.Topics[d.r.Uuid()]
	if topic == nil || index < 0 || int(index) >= topic.Len() {
		return Change{}, fmt.Errorf("it changes partition %d, which is not known", index)
	}
	p := topic.Partition(index)
	oldLeader := p.Leader

	// The record carries no epochs, so every reader counts them itself. A field that does not change is absent.
	p.Epoch++
	d.readTags(func(tag uint32, field *kbin.Reader) {
		switch tag {
		case isrTag:
			d.isr = readIDs(field, d.isr)
			p.ISR = d.isr
		case leaderTag:
			p.Leader = field.Int32()
			p.LeaderEpoch++
		case replicasTag:
			d.replicas = readIDs(field, d.replicas)
			p.Replicas = d.replicas
		}
	})
	if p.Leader != oldLeader {
		d.image.Leaders[oldLeader]--
		d.image.Leaders[p.Leader]++
	}

	c := Change{Kind: PartitionChanged, Node: oldLeader, Topic: topic, Partition: index, Leader: p.Leader}
	return c, topic.Set(index, p)
}
