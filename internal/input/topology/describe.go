package topology

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A describeReader reads the lines of kafka-topics.sh --describe. It goes by the fields' names and
// not by their places, so that spacing, empty fields and vendors' extra ones make no difference.
type describeReader struct {
	into  *collection
	topic string // of the last header, for rows that name none
	// Isr ends a row's replicas. A row without it may have lost some of them.
	sawISR       bool
	firstWithout int // the line of the first such row

	fields        []field
	replicas, ids []int32
}

type field struct{ key, value string }

// A record is the fields from one "Topic:" to the next.
type record []field

func (r record) index(key string) int {
	return slices.IndexFunc(r, func(f field) bool { return len(f.key) == len(key) && strings.EqualFold(f.key, key) })
}

func (r record) has(key string) bool { return r.index(key) >= 0 }

// value is empty for a field that is missing.
func (r record) value(key string) string {
	if i := r.index(key); i >= 0 {
		return r[i].value
	}
	return ""
}

func (d *describeReader) read(line int, text string) (isData bool, err error) {
	start := topicKey(text)
	if start < 0 {
		at := strings.Index(text, "Partition:")
		switch isRow := at == 0 && d.topic != "" || at >= 0 && strings.Contains(text, "Replicas:") && strings.Contains(text, "Leader:"); {
		case !isRow:
			d.sawISR = d.sawISR || strings.Contains(text, "Isr:")
			return false, nil
		case d.topic == "":
			return true, errors.New(`a partition's row has no "Topic:" field, and does not follow a header that has one`)
		}
		text, start = "Topic: "+d.topic+" "+text[at:], 0
	}
	d.fields = splitFields(d.fields[:0], text[start:])
	// A line has several records where newlines were lost, as by an unquoted shell variable.
	for rest := d.fields; len(rest) > 0; {
		n := 1
		for n < len(rest) && !strings.EqualFold(rest[n].key, "Topic") {
			n++
		}
		r := record(rest[:n])
		rest = rest[n:]
		switch {
		case r.has("Replicas"), r.has("Partition") && start == 0:
			if r.has("Isr") {
				d.sawISR = true
			} else if d.firstWithout == 0 {
				d.firstWithout = line
			}
			err = d.readRow(FormatDescribe, line, r)
		case r.has("PartitionCount"):
			err = d.readHeader(line, r)
		case len(r) == 1 && start == 0 && checkName(r[0].value) == nil:
			d.topic = r[0].value
			_, err = d.topicOf(line, r)
		case r.has("Partition"), start == 0:
			d.into.warn(line, "skipped %.60q, which is neither a whole row nor a header", text)
		default:
			continue
		}
		if isData = true; err != nil {
			break
		}
	}
	return isData, err
}

// topicKey returns where "Topic:" first starts a word, or -1.
func topicKey(text string) int {
	for from := 0; ; {
		i := strings.Index(text[from:], "opic:")
		if i < 0 {
			return -1
		}
		i += from - 1
		if i >= 0 && (text[i] == 'T' || text[i] == 't') && (i == 0 || !isLetter(rune(text[i-1]))) {
			return i
		}
		from = i + len("Topic:")
	}
}

// splitFields appends the fields of text, which starts with a key. A value runs to the next key.
func splitFields(fields []field, text string) []field {
	valueStart, lastWord, depth := 0, 0, 0
	for at := 0; at < len(text); {
		if text[at] == ' ' {
			at++
			continue
		}
		last := len(fields) - 1
		inConfigs := last >= 0 && fields[last].key == "Configs"
		if name, isKey := keyOf(text[at:]); isKey && (!inConfigs || depth <= 0 && endsConfigs(text[at:])) {
			keyStart := at
			if last > 0 && lastWord >= valueStart && startsKey(fields[last].key, text[valueStart:lastWord], text[lastWord:at], name) {
				keyStart = lastWord
			}
			if last >= 0 {
				fields[last].value = strings.TrimSpace(text[valueStart:keyStart])
			}
			fields = append(fields, field{key: text[keyStart : at+len(name)]})
			at += len(name) + 1
			valueStart, depth = at, 0
			continue
		}
		word, _, _ := strings.Cut(text[at:], " ")
		if inConfigs {
			depth += strings.Count(word, "{") - strings.Count(word, "}")
		}
		lastWord, at = at, at+len(word)
	}
	fields[len(fields)-1].value = strings.TrimSpace(text[valueStart:])
	return fields
}

// keyOf returns the name that starts a text such as "Leader: 1" or "PartitionCount:3".
func keyOf(text string) (name string, ok bool) {
	for i, r := range text {
		if r == ':' {
			return text[:i], i > 0
		}
		if !isLetter(r) && (i == 0 || !isDigit(r) && r != '_' && r != '-') {
			break
		}
	}
	return "", false
}

// startsKey reports whether word, which follows value in the field before, is the first of a key's
// two words, as in "Adding Replicas:".
func startsKey(before, value, word, second string) bool {
	word = strings.TrimSpace(word)
	switch {
	case second == "Topic" || strings.EqualFold(before, "Topic") || before == "Configs":
		return false
	case strings.ContainsFunc(word, func(r rune) bool { return !isLetter(r) }):
		return false
	}
	return strings.TrimSpace(value) != "" || second == "Replicas" && (word == "Adding" || word == "Removing")
}

// endsConfigs reports whether a key that text starts with is one, and not part of a config's value.
func endsConfigs(text string) bool {
	if rest, ok := strings.CutPrefix(text, "Topic:"); ok {
		_, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
		rest = strings.TrimLeft(rest, " ")
		return strings.HasPrefix(rest, "Partition") || strings.HasPrefix(rest, "TopicId:")
	}
	return strings.HasPrefix(text, "MarkedForDeletion:")
}

func (d *describeReader) topicOf(line int, r record) (*topicRows, error) {
	t, err := d.into.topic(line, r[0].value)
	if err == nil && r.value("MarkedForDeletion") == "true" && !t.deleting {
		t.deleting = true
		d.into.warn(line, "topic %s is marked for deletion; it is kept", t.name)
	}
	return t, err
}

func (d *describeReader) readHeader(line int, r record) error {
	t, err := d.topicOf(line, r)
	if err != nil {
		return err
	}
	n, err := parseNumber("PartitionCount", r.value("PartitionCount"))
	d.topic, t.promised = t.name, int(n)
	if r.has("Configs") {
		t.minISR = 1 // the column has all but Kafka's defaults
		if _, rest, found := strings.Cut(r.value("Configs"), "min.insync.replicas="); found {
			_, _ = fmt.Sscanf(rest, "%d", &t.minISR)
		}
	}
	return err
}

func (d *describeReader) readRow(format Format, line int, r record) error {
	t, err := d.topicOf(line, r)
	if err != nil {
		return err
	}
	if t.name != d.topic {
		d.topic = ""
	}
	e, err := d.entryOf(line, r)
	if err == nil {
		err = d.into.add(format, line, t, e)
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}
	return nil
}

func (d *describeReader) entryOf(line int, r record) (e entry, err error) {
	for _, key := range [...]string{"Partition", "Replicas"} {
		if !r.has(key) {
			return e, fmt.Errorf("the row has no %s; is the line wrapped or cut short?", key)
		}
	}
	if r[r.index("Partition")+1:].has("Partition") {
		return e, errors.New("the row has two Partition fields; is a line break missing?")
	}
	if e.partition, err = parseNumber("Partition", r.value("Partition")); err != nil {
		return e, err
	}
	if d.replicas, err = parseIDs(d.replicas[:0], "Replicas", r.value("Replicas")); err != nil {
		return e, err
	}
	e.replicas = d.replicas
	if r.has("Leader") {
		if e.leaderless, err = parseLeaderless(r.value("Leader")); err != nil {
			return e, err
		}
	}

	var inSync, adding, removing, observers int
	for _, list := range [...]struct {
		key  string
		size *int
	}{
		{"Isr", &inSync}, {"Adding Replicas", &adding}, {"Removing Replicas", &removing},
		{"Observers", &observers}, {"LiveObservers", &observers},
	} {
		if d.ids, err = parseIDs(d.ids[:0], list.key, leadingList(r.value(list.key))); err != nil {
			return e, err
		}
		*list.size = max(*list.size, len(d.ids))
	}
	if adding+removing > 0 {
		d.into.warn(line, "%s/%d is being reassigned; it keeps all the replicas listed, old and new", r[0].value, e.partition)
	}
	if observers > 0 {
		d.into.warnOnce(line, "some replicas are observers, which kctl lacks; they become ordinary replicas")
	}
	e.underReplicated = r.has("Isr") && inSync < len(e.replicas)-adding-observers
	return e, nil
}

// finish refuses a row without an Isr, unless that column was taken out of several alike.
func (d *describeReader) finish() error {
	switch {
	case d.firstWithout == 0:
	case d.sawISR, d.into.rows <= 1:
		return inputErrorf(d.firstWithout, "the row has no Isr, so it may have lost replicas; is the line wrapped or cut short?")
	default:
		d.into.warn(d.firstWithout, "no row has an Isr; their replicas are taken to be complete and in sync")
	}
	return nil
}
