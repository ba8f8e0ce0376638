package topology

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
)

// documentStart finds a JSON document after other text, and strayRow a part of one.
var (
	documentStart = regexp.MustCompile(`\{ *"(version|partitions|originating_broker|brokers)" *:`)
	strayRow      = regexp.MustCompile(`"replicas" *: *\[ *(\d|\{ *"id")`)
)

// toolError finds a tool's error, and not a topic or a heading with such a word in its name.
var toolError = regexp.MustCompile(`^Error[ :]|(?:^|[ \[|])ERROR[:\]|]|(?:^|\] )ERROR [^ ]|Exception(?:: | in thread)`)

// A found is the partitions in an input, by what they stand for.
type found struct {
	listed   *collection // from kafka-topics.sh or kcat
	current  *collection // plans, under the headings that kafka-reassign-partitions.sh gives them
	proposed *collection
	plain    *collection // plans under no heading
	lines    int

	// These say why there are no partitions, should there be none.
	toolErrorLine int
	unreadTable   error
}

// nothing explains an input in which no partitions were found. It may have some in a form that kctl does not know.
func (f *found) nothing() error {
	switch {
	case f.lines == 0:
		return inputErrorf(0, "no partitions: the input is empty")
	case f.listed.bare > 0:
		return inputErrorf(f.lines, "no partition has any replicas; list them again when the brokers are up")
	case f.toolErrorLine > 0:
		return inputErrorf(f.toolErrorLine, "found no partitions, and this line reads like an error "+
			"of the tool that was to list them")
	case f.unreadTable != nil:
		return f.unreadTable
	case len(f.listed.topics) > 0:
		return inputErrorf(f.lines, "found topics by the end of the input, but no row of a partition that kctl can read; "+
			"list them with kafka-topics.sh --describe and no filter")
	}
	return inputErrorf(f.lines, "found no partitions by the end of the input; "+
		"kctl reads the output of kafka-topics.sh --describe or kcat -L, a reassignment plan, "+
		"or a table with the columns Partition and Replicas")
}

// A scanner sorts the lines of an input into data of some format, and the noise around it.
type scanner struct {
	found
	in       *lines
	describe describeReader
	kcat     kcatReader
	table    tableReader
	filter   filterReader
	election bool
	nextPlan *collection // where the last heading says that a plan belongs
}

func scan(ctx context.Context, r io.Reader, election bool) (*found, error) {
	s := scanner{
		found: found{
			listed:   newCollection("the listing of topics"),
			current:  newCollection("the current assignment"),
			proposed: newCollection("the proposed plan"),
			plain:    newCollection("the plan with no heading"),
		},
		in: newLines(ctx, r), election: election,
	}
	s.describe.into, s.kcat.into, s.nextPlan = s.listed, s.listed, s.plain
	s.table.rows = &s.describe
	s.filter.into = s.listed
	for {
		line, err := s.in.next()
		if errors.Is(err, io.EOF) {
			s.lines = s.in.number
			s.kcat.checkCounts()
			s.table.finish()
			s.unreadTable = s.table.unread
			s.filter.finish()
			return &s.found, s.describe.finish()
		}
		if err == nil {
			err = s.read(line)
		}
		if _, located := errors.AsType[*InputError](err); located {
			return nil, err
		} else if err != nil {
			return nil, &InputError{s.in.number, err}
		}
	}
}

func (s *scanner) read(line []byte) error {
	whole := line
	line = bytes.TrimLeft(line, " \t")
	if after, ok := bytes.CutPrefix(line, []byte("{")); ok {
		if after = bytes.TrimLeft(after, " \t\n"); len(after) == 0 && !s.in.partial {
			line, after = []byte("{\n"), s.in.ahead()
			whole = line
		}
		if len(after) > 0 && after[0] == '"' {
			s.in.unread(line)
			return s.readDocument()
		}
	}
	// Looking no further keeps a line of many documents linear.
	head := line[:min(len(line), 1024)]
	if rest, ok := s.afterHeading(head); ok {
		s.in.unread(line[rest:])
		return nil
	}
	if start := s.embeddedDocument(head); start > 0 {
		s.in.unread(line[start:])
		return nil
	}
	if s.in.partial {
		return inputErrorf(s.in.number, "longer than the limit of %d MiB", maxLineBytes>>20)
	}

	// Only a table needs its tabs and its indentation.
	indented := strings.TrimRight(string(whole), " \n%") // zsh marks a missing newline with %
	text := strings.Trim(untabbed(indented), " ")
	if isData, err := s.describe.read(s.in.number, text); isData || err != nil {
		return err
	}
	if isData, err := s.kcat.read(s.in.number, text); isData || err != nil {
		return err
	}
	if strings.Contains(text, `"partition"`) && strayRow.MatchString(text) {
		return errStrayRow
	}
	if isRow, err := s.table.read(s.in.number, indented); isRow || err != nil {
		return err
	}
	s.filter.read(s.in.number, text)
	if s.toolErrorLine == 0 && strings.Contains(text, "E") && toolError.MatchString(text) {
		s.toolErrorLine = s.in.number
	}
	return nil
}

// afterHeading notes a heading of kafka-reassign-partitions.sh, and returns where it ends.
func (s *scanner) afterHeading(head []byte) (end int, ok bool) {
	for _, h := range [...]struct {
		text string
		plan *collection
	}{
		{"Current partition replica assignment", s.current},
		{"Proposed partition reassignment configuration", s.proposed},
	} {
		if i := bytes.Index(head, []byte(h.text)); i >= 0 && !bytes.Contains(head[:i], []byte("{")) {
			s.nextPlan = h.plan
			return i + len(h.text), true
		}
	}
	return 0, false
}

// embeddedDocument returns where a document starts after a prompt or a log's prefix, or 0.
// JSON among a topic's configs is no document.
func (s *scanner) embeddedDocument(head []byte) int {
	if !bytes.Contains(head, []byte(`"partitions"`)) && !bytes.Contains(head, []byte(`"brokers"`)) {
		return 0
	}
	at := documentStart.FindIndex(head)
	if at == nil || bytes.Contains(head[:at[0]], []byte("Configs:")) {
		return 0
	}
	return at[0]
}

func (s *scanner) readDocument() error {
	d := newDocument(s.in, s.listed, s.nextPlan, s.election)
	if err := d.read(); err != nil {
		return err
	}
	if d.isPlan {
		s.nextPlan = s.plain
	}
	return nil
}
