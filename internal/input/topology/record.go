package topology

import "strings"

// A field is a key with its value, such as "Leader: 1" in the output of kafka-topics.sh.
type field struct{ key, value string }

// A record is the fields of one topic's header or of one partition. Keys are compared without regard to case.
type record []field

// index returns the place of the first field with a key, or -1.
func (r record) index(key string) int {
	for i := range r {
		// Comparing the lengths first is faster.
		if len(r[i].key) == len(key) && strings.EqualFold(r[i].key, key) {
			return i
		}
	}
	return -1
}

func (r record) has(key string) bool { return r.index(key) >= 0 }

// value is empty for a field that is missing.
func (r record) value(key string) string {
	if i := r.index(key); i >= 0 {
		return r[i].value
	}
	return ""
}

// topicName is for a record that starts with its topic, as each does that a describeReader takes.
func (r record) topicName() string { return r[0].value }

// cutRecord splits fields before the second "Topic".
func cutRecord(fields []field) (first record, rest []field) {
	end := 1
	for end < len(fields) && !strings.EqualFold(fields[end].key, "Topic") {
		end++
	}
	return fields[:end], fields[end:]
}

// indexOfTopicKey returns where "Topic:" or "topic:" first starts a word, or -1.
func indexOfTopicKey(text string) int {
	const tail = "opic:"
	from := 0
	for {
		i := strings.Index(text[from:], tail)
		if i < 0 {
			return -1
		}
		tailStart := from + i

		keyStart := tailStart - 1
		isKey := keyStart >= 0 && (text[keyStart] == 'T' || text[keyStart] == 't')
		if isKey && startsWord(text, keyStart) {
			return keyStart
		}
		from = tailStart + len(tail)
	}
}

func startsWord(text string, i int) bool { return i == 0 || !isLetter(rune(text[i-1])) }

// A fieldSplitter cuts a line into fields. A value runs to the next key, and may be empty or have several words.
type fieldSplitter struct {
	text   string
	fields []field

	valueStart    int // of the last field
	lastWordStart int // of the last word that was no key
	// inConfigs says that the last field is "Configs", whose value may hold JSON, and words that look like keys.
	inConfigs  bool
	openBraces int // in that value
}

// appendFields appends the fields of a text that starts with a key.
func appendFields(fields []field, text string) []field {
	s := fieldSplitter{text: text, fields: fields}
	for at := 0; at < len(text); {
		if text[at] == ' ' {
			at++
			continue
		}
		if name, isKey := s.keyAt(at); isKey {
			at = s.startField(at, name)
		} else {
			at = s.skipWord(at)
		}
	}
	s.endValue(len(text))
	return s.fields
}

// keyAt returns the word at a place if it is a key, or the last word of one.
func (s *fieldSplitter) keyAt(at int) (name string, isKey bool) {
	name, isKey = leadingKey(s.text[at:])
	if isKey && s.inConfigs {
		isKey = s.openBraces <= 0 && endsConfigs(s.text[at:])
	}
	return name, isKey
}

// startField ends the last field, and starts the one whose key has name at a place. It returns where the value starts.
func (s *fieldSplitter) startField(at int, name string) int {
	keyStart := at
	if s.lastWordStartsKey(at, name) {
		keyStart = s.lastWordStart
	}
	s.endValue(keyStart)

	keyEnd := at + len(name)
	key := s.text[keyStart:keyEnd]
	s.fields = append(s.fields, field{key: key})
	s.valueStart = keyEnd + len(":")
	s.inConfigs = key == "Configs"
	s.openBraces = 0
	return s.valueStart
}

// skipWord passes over a word of a value, and returns where it ends.
func (s *fieldSplitter) skipWord(at int) int {
	word, _, _ := strings.Cut(s.text[at:], " ")
	if s.inConfigs {
		s.openBraces += strings.Count(word, "{") - strings.Count(word, "}")
	}
	s.lastWordStart = at
	return at + len(word)
}

func (s *fieldSplitter) endValue(end int) {
	if len(s.fields) > 0 {
		s.fields[len(s.fields)-1].value = strings.TrimSpace(s.text[s.valueStart:end])
	}
}

// lastWordStartsKey reports whether the word before the name at a place is the first of a key's two words,
// as in "Adding Replicas:", and not the end of the last value.
func (s *fieldSplitter) lastWordStartsKey(at int, name string) bool {
	valueHasWords := s.lastWordStart >= s.valueStart
	if len(s.fields) < 2 || !valueHasWords || s.inConfigs {
		return false
	}
	word := strings.TrimSpace(s.text[s.lastWordStart:at])
	if !onlyLetters(word) {
		return false
	}
	afterTopicName := strings.EqualFold(s.fields[len(s.fields)-1].key, "Topic")
	if name == "Topic" || afterTopicName {
		return false
	}

	// A value's only word, as in "Leader: none", stays with it, unless the two words are a key that Kafka has.
	isOnlyWord := strings.TrimSpace(s.text[s.valueStart:s.lastWordStart]) == ""
	isKafkasKey := name == "Replicas" && (word == "Adding" || word == "Removing")
	return !isOnlyWord || isKafkasKey
}

// leadingKey returns the name that starts a text such as "Leader: 1" or "PartitionCount:3".
func leadingKey(text string) (name string, ok bool) {
	for i, r := range text {
		switch {
		case isLetter(r):
			continue
		case i == 0:
			return "", false
		case r == ':':
			return text[:i], true
		case !isDigit(r) && r != '_' && r != '-':
			return "", false
		}
	}
	return "", false
}

// endsConfigs reports whether a text starts with a field that can follow "Configs", and not with part of a config.
func endsConfigs(text string) bool {
	afterKey, isTopic := strings.CutPrefix(text, "Topic:")
	if !isTopic {
		return strings.HasPrefix(text, "MarkedForDeletion:")
	}
	_, afterName, _ := strings.Cut(strings.TrimLeft(afterKey, " "), " ")
	next := strings.TrimLeft(afterName, " ")
	return strings.HasPrefix(next, "Partition") || strings.HasPrefix(next, "TopicId:")
}
