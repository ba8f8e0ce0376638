package metadata

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A Dumper prints records one to a line, as text or as JSON. It keeps an image of its own, by
// which it turns topic ids into names, and places in a replica list into brokers.
type Dumper struct {
	out lineWriter
	img *Image
	at  backend.Position
}

// NewDumper returns a Dumper that starts from an empty image.
func NewDumper(w io.Writer, asJSON bool) *Dumper {
	return &Dumper{out: lineWriter{w: bufio.NewWriter(w), json: asJSON}, img: NewImage()}
}

// Dump prints the next update. A snapshot opens with a record that says so.
func (p *Dumper) Dump(u Update) error {
	if u.Snapshot {
		img, err := ReadSnapshot(u.Bytes())
		if err != nil {
			return err
		}
		return p.DumpImage(img, u.Chunks[0].At)
	}

	for _, chunk := range u.Chunks {
		p.at = chunk.At
		if err := p.applyAndPrint(chunk.Bytes); err != nil {
			return unusable(fmt.Sprintf("records at %s", chunk.At), err)
		}
	}
	return p.out.flush()
}

// DumpImage prints a whole image, topics by name, and takes it over for the updates that follow.
func (p *Dumper) DumpImage(img *Image, at backend.Position) error {
	p.img = img
	p.at = at

	line := p.begin("snapshot")
	line.number("topics", int64(img.TopicCount()))
	line.number("partitions", int64(img.tally.Partitions))
	line.end()

	p.cluster(img.cluster)
	for _, b := range img.Brokers() {
		p.broker(b)
	}

	// Hidden topics may share a name, and are then in the order of their ids.
	topics := sortedByID(slices.Values(img.topics))
	slices.SortStableFunc(topics, func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range topics {
		p.topic(t.TopicRecord)
		for i := range t.Extent {
			if t.written(i) {
				p.partition("partition", t, i)
			}
		}
	}

	for _, t := range img.tombstonesBySlot() {
		p.tombstone(t)
	}
	return p.out.flush()
}

func (p *Dumper) applyAndPrint(chunk []byte) error {
	records, err := openChunk(chunk)
	if err != nil {
		return err
	}
	a := applier{img: p.img}
	defer a.closeTopic()

	var d decoder
	d.reset(records)
	for d.next() {
		if err := a.apply(&d); err != nil {
			return err
		}
		p.record(&d, a.topic)
	}
	return d.err()
}

// record prints the record that d has just read. If that is about a topic, t is the topic.
func (p *Dumper) record(d *decoder, t *Topic) {
	switch d.kind {
	case kindCluster:
		p.cluster(d.cluster)
	case kindBroker:
		p.broker(d.broker)
	case kindTopic:
		p.topic(d.topic)
	case kindTombstone:
		p.tombstone(d.tombstone)
	case kindPartition:
		p.partition("partition", t, d.index)
	case kindLeadership:
		p.partition("partition-change", t, d.index)
	case kindBrokerGone:
		line := p.begin("broker-removed")
		line.number("broker", int64(d.broker.ID))
		line.end()
	case kindTopicGone:
		line := p.begin("topic-removed")
		line.text("topic", t.Name)
		line.text("id", d.topicID.String())
		line.end()
	case kindDrop:
		line := p.begin("partitions-removed")
		line.text("topic", t.Name)
		line.number("first", int64(d.index))
		line.number("last", int64(d.end-1))
		line.end()
	}
}

func (p *Dumper) begin(record string) *lineWriter {
	p.out.begin(p.at, record)
	return &p.out
}

func (p *Dumper) cluster(c Cluster) {
	line := p.begin("cluster")
	line.text("id", c.ID)
	line.number("last_broker_epoch", c.LastBrokerEpoch)
	line.end()
}

func (p *Dumper) broker(b Broker) {
	line := p.begin("broker")
	line.number("broker", int64(b.ID))
	line.number("broker_epoch", b.Epoch)
	line.text("state", b.State())
	if b.Pending != Settled {
		line.text("pending", b.Pending.String())
	}
	line.text("rack", b.Rack)
	line.text("addr", b.Addr)
	line.text("kafka_addr", b.KafkaAddr)
	line.end()
}

func (p *Dumper) topic(r TopicRecord) {
	line := p.begin("topic")
	line.text("topic", r.Name)
	line.text("id", r.ID.String())
	line.number("partitions", int64(r.Count))
	if r.Extent > r.Count {
		line.number("hidden_partitions", int64(r.Extent-r.Count))
	}
	if len(r.Configs) > 0 {
		line.object("configs", r.Configs)
	}
	line.end()
}

func (p *Dumper) tombstone(t Tombstone) {
	line := p.begin("tombstone")
	line.text("id", t.ID.String())
	line.end()
}

func (p *Dumper) partition(record string, t *Topic, index int32) {
	var part Partition
	t.read(index, &part)

	line := p.begin(record)
	line.text("topic", t.Name)
	line.number("partition", int64(index))
	line.number("leader", int64(part.Leader()))
	line.brokers("replicas", &part, part.All())
	line.brokers("isr", &part, part.ISR)
	line.number("leader_epoch", int64(part.LeaderEpoch))
	line.number("partition_epoch", int64(part.PartitionEpoch))
	if part.Moving() {
		line.brokers("adding", &part, part.Adding)
		line.brokers("removing", &part, part.Removing)
	}
	line.end()
}
