package topology

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// kcatPrefix allows a log's or a quotation's prefix before the data, but not ordinary words.
const kcatPrefix = `(?:^|[^A-Za-z ] +)`

var (
	// kcatCountLine finds the count, and what is counted.
	kcatCountLine = regexp.MustCompile(kcatPrefix + `(\d+) +(brokers|topics):$`)
	// kcatBrokerLine finds the id, and the rack if there is one.
	kcatBrokerLine = regexp.MustCompile(kcatPrefix +
		`broker +(\S+) +at +\S+(?: +\(controller\)| +\(?rack[:= ] *([^ ()]+)\)?)*$`)
	// kcatTopicLine finds the name, the count of partitions, and the cluster's error if there is one.
	kcatTopicLine = regexp.MustCompile(kcatPrefix + `topic +"(.*)" +with +(\S+) +partitions?: *(.*)$`)
)

// A kcatReader reads the lines of kcat -L, such as:
//
//	1 brokers:
//	  broker 1 at kafka-1:9092 (controller)
//	1 topics:
//	  topic "orders" with 1 partitions:
//	    partition 0, leader 1, replicas: 1, isrs: 1
type kcatReader struct {
	into  *collection
	topic *topicRows // the topic that rows belong to

	brokers, topics promisedCount

	// These are used again for each row, to spare allocations.
	replicas, isr []int32
}

// A promisedCount checks a line such as "3 brokers:" against the lines that follow it.
type promisedCount struct {
	line     int
	promised int
	seen     int
}

// read reports whether the line belongs to this format.
func (k *kcatReader) read(line int, text string) (isData bool, err error) {
	if row, ok := k.findRow(text); ok {
		return true, k.readRow(line, row)
	}
	if m := matchIfContains(kcatTopicLine, "topic ", text); m != nil {
		return true, k.readTopic(line, m[1], m[2], m[3])
	}
	if strings.HasPrefix(text, `topic "`) {
		return true, errors.New(`expected topic "NAME" with N partitions; is the line cut short?`)
	}
	if m := matchIfContains(kcatBrokerLine, "broker ", text); m != nil {
		return true, k.readBroker(m[1], m[2])
	}
	if m := matchIfContains(kcatCountLine, "s:", text); m != nil {
		return true, k.readCount(line, m[1], m[2])
	}
	return false, nil
}

// findRow returns what follows "partition " in a line that is a partition's row.
func (k *kcatReader) findRow(text string) (row string, ok bool) {
	prefix, row, ok := strings.Cut(text, "partition ")
	if !ok {
		return "", false
	}
	// A line that only starts as a row does counts too, so that it is refused as cut short.
	startsLikeRow := prefix == "" && k.topic != nil && startsWithDigit(row)
	if startsLikeRow {
		return row, true
	}
	return row, strings.Contains(row, " leader ") && strings.Contains(row, " replicas:")
}

// readCount reads "3 brokers:" or "3 topics:".
func (k *kcatReader) readCount(line int, number, noun string) error {
	n, err := parseNumber(noun, number)
	if err != nil {
		return err
	}
	count := promisedCount{line: line, promised: int(n)}
	if noun == "topics" {
		k.topics = count
		return nil
	}

	// The brokers open a listing, so any earlier listing is complete.
	k.checkCounts()
	k.brokers = count
	k.topic = nil
	return nil
}

func (k *kcatReader) readBroker(number, rack string) error {
	id, err := parseNumber("broker", number)
	if err != nil {
		return err
	}
	k.brokers.seen++
	return k.into.addBroker(id, rack)
}

func (k *kcatReader) readTopic(line int, name, count, problem string) error {
	n, err := parseNumber("partitions", count)
	if err != nil {
		return err
	}
	t, err := k.into.topic(line, name)
	if err != nil {
		return err
	}

	t.promised = int(n)
	k.topic = t
	k.topics.seen++
	k.into.warnOfTopicError(line, name, problem)
	return nil
}

func (k *kcatReader) readRow(line int, text string) error {
	if k.topic == nil {
		return errors.New(`a partition comes before any line such as: topic "NAME" with N partitions`)
	}
	row, ok := splitKcatRow(text)
	if !ok {
		return errors.New("expected partition N, leader N, replicas: LIST, isrs: LIST; is the line wrapped or cut short?")
	}

	e, err := k.parseRow(row)
	if err != nil {
		return fmt.Errorf("topic %s: %w", k.topic.name, err)
	}
	if err := k.into.add(FormatKcat, line, k.topic, e); err != nil {
		return fmt.Errorf("topic %s: %w", k.topic.name, err)
	}
	return nil
}

// A kcatRow is the text of each value in a partition's row.
type kcatRow struct{ partition, leader, replicas, isr string }

// splitKcatRow splits "0, leader 1, replicas: 1,2, isrs: 1,2". It drops the cluster's error, which may follow.
func splitKcatRow(text string) (kcatRow, bool) {
	partition, rest, hasLeader := strings.Cut(text, "leader")
	leader, rest, hasReplicas := strings.Cut(rest, "replicas:")
	replicas, isr, hasISR := strings.Cut(rest, "isrs:")
	if !hasLeader || !hasReplicas || !hasISR {
		return kcatRow{}, false
	}
	if errorStart := strings.IndexFunc(isr, isNoPartOfList); errorStart >= 0 {
		isr = isr[:errorStart]
	}
	return kcatRow{
		partition: trimKcatValue(partition),
		leader:    trimKcatValue(leader),
		replicas:  trimKcatValue(replicas),
		isr:       trimKcatValue(isr),
	}, true
}

func isNoPartOfList(r rune) bool    { return !isDigit(r) && r != ',' && r != ' ' }
func trimKcatValue(s string) string { return strings.TrimSuffix(strings.TrimSpace(s), ",") }

func (k *kcatReader) parseRow(row kcatRow) (entry, error) {
	partition, err := parseNumber("partition", row.partition)
	if err != nil {
		return entry{}, err
	}
	leaderless, err := parseLeaderless(row.leader)
	if err != nil {
		return entry{}, err
	}
	k.replicas, err = parseIDs(k.replicas[:0], "replicas", row.replicas)
	if err != nil {
		return entry{}, err
	}
	k.isr, err = parseIDs(k.isr[:0], "isrs", row.isr)
	if err != nil {
		return entry{}, err
	}
	return entry{
		partition:       partition,
		replicas:        k.replicas,
		leaderless:      leaderless,
		underReplicated: len(k.isr) < len(k.replicas),
	}, nil
}

// checkCounts ends a listing. It warns if that had more or fewer brokers or topics than it promised.
func (k *kcatReader) checkCounts() {
	k.checkCount(k.brokers, "broker")
	k.checkCount(k.topics, "topic")
	k.brokers = promisedCount{}
	k.topics = promisedCount{}
}

func (k *kcatReader) checkCount(count promisedCount, noun string) {
	if count.line != noLine && count.seen != count.promised {
		k.into.warnings.add(count.line,
			"the listing promises %s, but has %d; those are read", plural(count.promised, noun), count.seen)
	}
}
