package topology

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// kcatStart allows a log's or a quotation's prefix before the data, but not ordinary words.
const kcatStart = `(?:^|[^A-Za-z ] +)`

var (
	kcatCountLine  = regexp.MustCompile(kcatStart + `(\d+) +(brokers|topics):$`)
	kcatBrokerLine = regexp.MustCompile(kcatStart + `broker +(\S+) +at +\S+(?: +\(controller\)| +\(?rack[:= ] *([^ ()]+)\)?)*$`)
	kcatTopicLine  = regexp.MustCompile(kcatStart + `topic +"(.*)" +with +(\S+) +partitions?: *(.*)$`)
)

// A kcatReader reads the lines of kcat -L.
type kcatReader struct {
	into            *collection
	topic           *topicRows // the one that rows belong to
	brokers, topics tally
	replicas, isr   []int32
}

// A tally checks a line such as "3 brokers:" against those that follow it.
type tally struct{ line, promised, seen int }

func (k *kcatReader) read(line int, text string) (isData bool, err error) {
	if before, after, ok := strings.Cut(text, "partition "); ok {
		// A line that only starts as a row does was cut short.
		startsLikeRow := before == "" && k.topic != nil && strings.IndexFunc(after, isDigit) == 0
		if startsLikeRow || strings.Contains(after, " leader ") && strings.Contains(after, " replicas:") {
			return true, k.readRow(line, after)
		}
	}
	if m := match(kcatTopicLine, `topic `, text); m != nil {
		return true, k.readTopic(line, m[1], m[2], m[3])
	}
	if strings.HasPrefix(text, `topic "`) {
		return true, errors.New(`expected topic "NAME" with N partitions; is the line cut short?`)
	}
	if m := match(kcatBrokerLine, "broker ", text); m != nil {
		id, err := parseNumber("broker", m[1])
		if err != nil {
			return true, err
		}
		k.brokers.seen++
		return true, k.into.addBroker(id, m[2])
	}
	if m := match(kcatCountLine, "s:", text); m != nil {
		n, err := parseNumber(m[2], m[1])
		if m[2] == "brokers" {
			k.checkCounts() // of the listing before this one
			k.brokers, k.topic = tally{line, int(n), 0}, nil
		} else {
			k.topics = tally{line, int(n), 0}
		}
		return true, err
	}
	return false, nil
}

// match spares most lines the cost of a regular expression.
func match(re *regexp.Regexp, part, text string) []string {
	if !strings.Contains(text, part) {
		return nil
	}
	return re.FindStringSubmatch(text)
}

func (k *kcatReader) readTopic(line int, name, count, problem string) error {
	n, err := parseNumber("partitions", count)
	if err != nil {
		return err
	}
	if k.topic, err = k.into.topic(line, name); err != nil {
		return err
	}
	k.topic.promised = int(n)
	k.topics.seen++
	k.into.warnOfTopicError(line, name, problem)
	return nil
}

func (c *collection) warnOfTopicError(line int, topic, problem string) {
	if problem != "" {
		c.warn(line, "the cluster reported %.100q for topic %s; the partitions that it gave are kept", problem, topic)
	}
}

// readRow reads "0, leader 1, replicas: 1,2, isrs: 1,2", which an error may follow.
func (k *kcatReader) readRow(line int, text string) error {
	if k.topic == nil {
		return errors.New(`a partition comes before any line such as: topic "NAME" with N partitions`)
	}
	number, text, hasLeader := strings.Cut(text, "leader")
	leader, text, hasReplicas := strings.Cut(text, "replicas:")
	replicas, isr, hasISR := strings.Cut(text, "isrs:")
	if !hasLeader || !hasReplicas || !hasISR {
		return errors.New("expected partition N, leader N, replicas: LIST, isrs: LIST; is the line wrapped or cut short?")
	}
	if end := strings.IndexFunc(isr, func(r rune) bool { return !isDigit(r) && r != ',' && r != ' ' }); end >= 0 {
		isr = isr[:end]
	}
	trim := func(s string) string { return strings.TrimSuffix(strings.TrimSpace(s), ",") }

	var e entry
	var errs [4]error
	e.partition, errs[0] = parseNumber("partition", trim(number))
	e.leaderless, errs[1] = parseLeaderless(trim(leader))
	k.replicas, errs[2] = parseIDs(k.replicas[:0], "replicas", trim(replicas))
	k.isr, errs[3] = parseIDs(k.isr[:0], "isrs", trim(isr))
	e.replicas, e.underReplicated = k.replicas, len(k.isr) < len(k.replicas)
	err := cmp.Or(errs[:]...)
	if err == nil {
		err = k.into.add(FormatKcat, line, k.topic, e)
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", k.topic.name, err)
	}
	return nil
}

func (k *kcatReader) checkCounts() {
	check := func(t *tally, noun string) {
		if t.line > 0 && t.seen != t.promised {
			k.into.warn(t.line, "the listing promises %s, but has %d; those are read", plural(t.promised, noun), t.seen)
		}
		*t = tally{}
	}
	check(&k.brokers, "broker")
	check(&k.topics, "topic")
}
