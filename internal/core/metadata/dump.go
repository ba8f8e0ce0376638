package metadata

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A Dumper prints records one to a line, as text or as JSON. It keeps an image of its own, by
// which it turns topic ids into names, and places in a replica list into brokers.
type Dumper struct {
	w    *bufio.Writer
	json bool
	img  *Image
	at   backend.Position
}

// NewDumper returns a Dumper that starts from an empty image.
func NewDumper(w io.Writer, asJSON bool) *Dumper {
	return &Dumper{w: bufio.NewWriter(w), json: asJSON, img: NewImage()}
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
		if err := p.changes(chunk.Bytes); err != nil {
			return unusable(fmt.Sprintf("records at %s", chunk.At), err)
		}
	}
	return p.w.Flush()
}

// DumpImage prints a whole image, topics by name, and takes it over for the updates that follow.
func (p *Dumper) DumpImage(img *Image, at backend.Position) error {
	p.img, p.at = img, at
	p.begin("snapshot").number("topics", int64(img.TopicCount())).number("partitions", int64(img.tally.Partitions)).end()
	p.cluster(img.cluster)
	for _, b := range img.Brokers() {
		p.broker(b)
	}
	topics := sortedByID(slices.Values(img.topics))
	slices.SortStableFunc(topics, func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range topics {
		p.topic(t.TopicRecord)
		for i := range t.Extent {
			if t.slots[i].size > 0 {
				p.partition("partition", t, i)
			}
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(img.tombstones)) {
		p.tombstone(img.tombstones[slot])
	}
	return p.w.Flush()
}

func (p *Dumper) changes(chunk []byte) error {
	records, err := openChunk(chunk)
	if err != nil {
		return err
	}
	var d decoder
	a := applier{img: p.img}
	defer a.use(nil)
	for d.reset(records); d.next(); {
		if err := a.apply(&d); err != nil {
			return err
		}
		switch d.kind {
		case kindCluster:
			p.cluster(d.cluster)
		case kindBroker:
			p.broker(d.broker)
		case kindBrokerGone:
			p.begin("broker-removed").number("broker", int64(d.broker.ID)).end()
		case kindTopic:
			p.topic(d.topic)
		case kindTopicGone:
			p.begin("topic-removed").text("topic", a.topic.Name).text("id", d.topicID.String()).end()
		case kindTombstone:
			p.tombstone(d.tombstone)
		case kindPartition:
			p.partition("partition", a.topic, d.index)
		case kindLeadership:
			p.partition("partition-change", a.topic, d.index)
		case kindDrop:
			p.begin("partitions-removed").text("topic", a.topic.Name).number("first", int64(d.index)).number("last", int64(d.end-1)).end()
		}
	}
	return d.err()
}

func (p *Dumper) cluster(c Cluster) {
	p.begin("cluster").text("id", c.ID).number("last_broker_epoch", c.LastBrokerEpoch).end()
}

func (p *Dumper) broker(b Broker) {
	l := p.begin("broker").number("broker", int64(b.ID)).number("broker_epoch", b.Epoch).text("state", b.State())
	if b.Pending != Settled {
		l = l.text("pending", b.Pending.String())
	}
	l.text("rack", b.Rack).text("addr", b.Addr).text("kafka_addr", b.KafkaAddr).end()
}

func (p *Dumper) topic(r TopicRecord) {
	l := p.begin("topic").text("topic", r.Name).text("id", r.ID.String()).number("partitions", int64(r.Count))
	if r.Extent > r.Count {
		l = l.number("hidden_partitions", int64(r.Extent-r.Count))
	}
	if len(r.Configs) > 0 {
		configs, _ := json.Marshal(r.Configs)
		l.buf = append(l.key("configs"), configs...)
	}
	l.end()
}

func (p *Dumper) tombstone(t Tombstone) { p.begin("tombstone").text("id", t.ID.String()).end() }

func (p *Dumper) partition(record string, t *Topic, index int32) {
	var part Partition
	t.read(index, &part)
	l := p.begin(record).text("topic", t.Name).number("partition", int64(index)).number("leader", int64(part.Leader())).
		brokers("replicas", &part, part.All()).brokers("isr", &part, part.ISR).
		number("leader_epoch", int64(part.LeaderEpoch)).number("partition_epoch", int64(part.PartitionEpoch))
	if part.Moving() {
		l = l.brokers("adding", &part, part.Adding).brokers("removing", &part, part.Removing)
	}
	l.end()
}

// A dumpLine is a record being written. There may be millions, so it appends and does not reflect.
type dumpLine struct {
	p   *Dumper
	buf []byte
}

func (p *Dumper) begin(record string) dumpLine {
	format := "%d:%d %s"
	if p.json {
		format = `{"epoch":%d,"offset":%d,"record":%q`
	}
	return dumpLine{p, fmt.Appendf(p.w.AvailableBuffer(), format, p.at.Epoch, p.at.Seq, record)}
}

func (l dumpLine) key(name string) []byte {
	if l.p.json {
		return append(append(append(l.buf, `,"`...), name...), `":`...)
	}
	return append(append(append(l.buf, ' '), name...), '=')
}

func (l dumpLine) number(name string, n int64) dumpLine {
	return dumpLine{l.p, strconv.AppendInt(l.key(name), n, 10)}
}

// text leaves an empty value out of a readable line, and quotes one that would not read as a word.
func (l dumpLine) text(name, value string) dumpLine {
	odd := strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
	switch {
	case odd:
		quoted, _ := json.Marshal(value)
		l.buf = append(l.key(name), quoted...)
	case l.p.json:
		l.buf = append(append(append(l.key(name), '"'), value...), '"')
	case value != "":
		l.buf = append(l.key(name), value...)
	}
	return l
}

func (l dumpLine) brokers(name string, part *Partition, set Set) dumpLine {
	var room [MaxReplicas]BrokerID
	buf := append(l.key(name), '[')
	for i, id := range part.AppendBrokers(room[:0], set) {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = strconv.AppendInt(buf, int64(id), 10)
	}
	return dumpLine{l.p, append(buf, ']')}
}

func (l dumpLine) end() {
	if l.p.json {
		l.buf = append(l.buf, '}')
	}
	_, _ = l.p.w.Write(append(l.buf, '\n')) // Flush reports a failure
}
