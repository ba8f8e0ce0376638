package topology

import (
	"errors"
	"fmt"
	"strings"
)

// A describeReader reads the lines of kafka-topics.sh --describe, such as:
//
//	Topic: orders  PartitionCount: 2  ReplicationFactor: 2  Configs: min.insync.replicas=2
//	    Topic: orders  Partition: 0  Leader: 1  Replicas: 1,2  Isr: 1,2
//
// It goes by the fields' names and not by their places, so that spacing, empty fields and vendors' extra
// fields make no difference.
type describeReader struct {
	into *collection
	// headerTopic is the topic of the last header, for rows that name none.
	headerTopic string

	// The field Isr follows a row's replicas. A row without it may have been cut short, and have lost some of them.
	sawISR              bool
	firstLineWithoutISR int

	// These are used again for each line, to spare allocations.
	fields   []field
	replicas []int32
	otherIDs []int32
}

// A describeLine is a line that has the key "Topic:".
type describeLine struct {
	number int
	text   string
	// topicAt is where that key is. After other text, it may only be something that a log or a command mentions.
	topicAt int
}

// read reports whether the line belongs to this format.
func (d *describeReader) read(line int, text string) (isData bool, err error) {
	if at := indexOfTopicKey(text); at >= 0 {
		return d.readRecords(describeLine{number: line, text: text, topicAt: at})
	}
	return d.readWithoutTopic(line, text)
}

// readWithoutTopic reads a row that leaves its topic to the header above it.
func (d *describeReader) readWithoutTopic(line int, text string) (isData bool, err error) {
	at := strings.Index(text, "Partition:")
	followsHeader := at == 0 && d.headerTopic != ""
	hasRowFields := at >= 0 && strings.Contains(text, "Replicas:") && strings.Contains(text, "Leader:")
	if !followsHeader && !hasRowFields {
		// This may be the end of a row that a terminal wrapped.
		if strings.Contains(text, "Isr:") {
			d.sawISR = true
		}
		return false, nil
	}

	if d.headerTopic == "" {
		return true, errors.New(`a partition's row has no "Topic:" field, and does not follow a header that has one`)
	}
	return d.readRecords(describeLine{number: line, text: "Topic: " + d.headerTopic + " " + text[at:]})
}

// readRecords reads each record of a line. A line has several if its line breaks were lost,
// as happens to a shell variable without quotes.
func (d *describeReader) readRecords(line describeLine) (isData bool, err error) {
	d.fields = appendFields(d.fields[:0], line.text[line.topicAt:])

	rest := d.fields
	for len(rest) > 0 {
		var r record
		r, rest = cutRecord(rest)

		taken, err := d.readRecord(line, r)
		if err != nil {
			return true, err
		}
		isData = isData || taken
	}
	return isData, nil
}

// readRecord reports whether the record belongs to this format.
func (d *describeReader) readRecord(line describeLine, r record) (isData bool, err error) {
	startsLine := line.topicAt == 0
	switch {
	case r.has("Replicas"), startsLine && r.has("Partition"):
		d.noteISR(line.number, r)
		return true, d.readRow(FormatDescribe, line.number, r)

	case r.has("PartitionCount"):
		return true, d.readHeader(line.number, r)

	case startsLine && len(r) == 1 && checkTopicName(r.topicName()) == nil:
		// The header has nothing but the name.
		d.headerTopic = r.topicName()
		_, err := d.topicOf(line.number, r)
		return true, err

	case startsLine, r.has("Partition"):
		d.into.warnings.add(line.number, "skipped %.60q, which is neither a whole row nor a header", line.text)
		return true, nil
	}
	return false, nil
}

func (d *describeReader) noteISR(line int, r record) {
	switch {
	case r.has("Isr"):
		d.sawISR = true
	case d.firstLineWithoutISR == noLine:
		d.firstLineWithoutISR = line
	}
}

// topicOf returns the topic of a header or a row.
func (d *describeReader) topicOf(line int, r record) (*topicRows, error) {
	t, err := d.into.topic(line, r.topicName())
	if err != nil {
		return nil, err
	}
	if r.value("MarkedForDeletion") == "true" && !t.deleting {
		t.deleting = true
		d.into.warnings.add(line, "topic %s is marked for deletion; it is kept", t.name)
	}
	return t, nil
}

func (d *describeReader) readHeader(line int, r record) error {
	t, err := d.topicOf(line, r)
	if err != nil {
		return err
	}
	count, err := parseNumber("PartitionCount", r.value("PartitionCount"))
	if err != nil {
		return err
	}

	d.headerTopic = t.name
	t.promised = int(count)
	if r.has("Configs") {
		t.minISR = minISRIn(r.value("Configs"))
	}
	return nil
}

// minISRIn finds min.insync.replicas among a topic's configs. These leave out only what is at Kafka's default.
func minISRIn(configs string) int {
	const kafkasDefault = 1

	_, value, found := strings.Cut(configs, "min.insync.replicas=")
	if !found {
		return kafkasDefault
	}
	var minISR int
	if _, err := fmt.Sscanf(value, "%d", &minISR); err != nil {
		return kafkasDefault
	}
	return minISR
}

// readRow adds a partition. A tableReader also hands its rows to this method.
func (d *describeReader) readRow(format Format, line int, r record) error {
	t, err := d.topicOf(line, r)
	if err != nil {
		return err
	}
	// Once another topic's row has come between, a later row cannot be taken for the header's.
	if t.name != d.headerTopic {
		d.headerTopic = ""
	}

	e, err := d.parseRow(line, r)
	if err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}
	if err := d.into.add(format, line, t, e); err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}
	return nil
}

func (d *describeReader) parseRow(line int, r record) (entry, error) {
	if err := checkIsOneWholeRow(r); err != nil {
		return entry{}, err
	}
	partition, err := parseNumber("Partition", r.value("Partition"))
	if err != nil {
		return entry{}, err
	}
	d.replicas, err = parseIDs(d.replicas[:0], "Replicas", r.value("Replicas"))
	if err != nil {
		return entry{}, err
	}
	e := entry{partition: partition, replicas: d.replicas}

	if r.has("Leader") {
		e.leaderless, err = parseLeaderless(r.value("Leader"))
		if err != nil {
			return entry{}, err
		}
	}

	counts, err := d.countReplicas(r)
	if err != nil {
		return entry{}, err
	}
	if counts.adding > 0 || counts.removing > 0 {
		d.into.warnings.add(line,
			"%s/%d is being reassigned; it keeps all the replicas listed, old and new", r.topicName(), partition)
	}
	observers := max(counts.observers, counts.liveObservers)
	if observers > 0 {
		d.into.warnings.addOnce(line, "some replicas are observers, which kctl lacks; they become ordinary replicas")
	}

	// Neither an observer nor a replica that is being added is expected to be in sync.
	expectedInSync := len(e.replicas) - counts.adding - observers
	e.underReplicated = r.has("Isr") && counts.inSync < expectedInSync
	return e, nil
}

func checkIsOneWholeRow(r record) error {
	for _, key := range [...]string{"Partition", "Replicas"} {
		if !r.has(key) {
			return fmt.Errorf("the row has no %s; is the line wrapped or cut short?", key)
		}
	}
	afterPartition := r[r.index("Partition")+1:]
	if afterPartition.has("Partition") {
		return errors.New("the row has two Partition fields; is a line break missing?")
	}
	return nil
}

// replicaCounts has the lengths of a row's other lists of replicas. A list that is missing counts as empty.
type replicaCounts struct {
	inSync                   int
	adding, removing         int
	observers, liveObservers int
}

func (d *describeReader) countReplicas(r record) (replicaCounts, error) {
	var counts replicaCounts
	lists := [...]struct {
		key   string
		count *int
	}{
		{"Isr", &counts.inSync},
		{"Adding Replicas", &counts.adding},
		{"Removing Replicas", &counts.removing},
		{"Observers", &counts.observers},
		{"LiveObservers", &counts.liveObservers},
	}
	for _, list := range lists {
		ids, err := parseIDs(d.otherIDs[:0], list.key, leadingList(r.value(list.key)))
		if err != nil {
			return replicaCounts{}, err
		}
		d.otherIDs = ids
		*list.count = len(ids)
	}
	return counts, nil
}

// finish refuses a row without an Isr. But if there are several rows and none has one, the column was taken out
// on purpose.
func (d *describeReader) finish() error {
	line := d.firstLineWithoutISR
	if line == noLine {
		return nil
	}
	if d.sawISR || d.into.rowCount <= 1 {
		return inputErrorf(line, "the row has no Isr, so it may have lost replicas; is the line wrapped or cut short?")
	}
	d.into.warnings.add(line, "no row has an Isr; their replicas are taken to be complete and in sync")
	return nil
}
