package topology

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
)

var (
	// jsonStart finds a JSON document after other text.
	jsonStart = regexp.MustCompile(`\{ *"(version|partitions|originating_broker|brokers)" *:`)
	// jsonReplicas finds the replicas of a partition in JSON.
	jsonReplicas = regexp.MustCompile(`"replicas" *: *\[ *(\d|\{ *"id")`)
	// toolError finds a tool's error, and not a topic or a heading with such a word in its name.
	toolError = regexp.MustCompile(`^Error[ :]|(?:^|[ \[|])ERROR[:\]|]|(?:^|\] )ERROR [^ ]|Exception(?:: | in thread)`)
)

// The headings that kafka-reassign-partitions.sh puts above its plans.
const (
	currentHeading  = "Current partition replica assignment"
	proposedHeading = "Proposed partition reassignment configuration"
)

// maxPrefixBytes is how far into a line the scanner looks for a heading, or for the start of JSON.
// Without such a bound, a line of many documents would take quadratic time.
const maxPrefixBytes = 1024

// A scanResult is the partitions in an input, by what they stand for.
type scanResult struct {
	listed       *collection // from kafka-topics.sh, kcat or a table
	currentPlan  *collection // JSON under currentHeading
	proposedPlan *collection // JSON under proposedHeading
	unheadedPlan *collection

	// These help to explain an input that has no partitions.
	lineCount     int
	toolErrorLine int
	tableError    error
}

// whyNoPartitions explains an input in which none were found. It may have some in a form that kctl does not know.
func (r *scanResult) whyNoPartitions() error {
	lastLine := r.lineCount
	switch {
	case r.lineCount == 0:
		return inputErrorf(noLine, "no partitions: the input is empty")
	case r.listed.emptyRowCount > 0:
		return inputErrorf(lastLine, "no partition has any replicas; list them again when the brokers are up")
	case r.toolErrorLine != noLine:
		return inputErrorf(r.toolErrorLine, "found no partitions, and this line reads like an error "+
			"of the tool that was to list them")
	case r.tableError != nil:
		return r.tableError
	case len(r.listed.topics) > 0:
		return inputErrorf(lastLine, "found topics by the end of the input, but no row of a partition that kctl can read; "+
			"list them with kafka-topics.sh --describe and no filter")
	}
	return inputErrorf(lastLine, "found no partitions by the end of the input; "+
		"kctl reads the output of kafka-topics.sh --describe or kcat -L, a reassignment plan, "+
		"or a table with the columns Partition and Replicas")
}

// A scanner offers each line of an input to the reader of each format in turn. What none takes is noise,
// such as a prompt or a line of a log.
type scanner struct {
	in       *lineReader
	planKind planKind
	result   *scanResult
	// nextPlan is where the last heading says that a plan belongs.
	nextPlan *collection

	describe *describeReader
	kcat     *kcatReader
	table    *tableReader
	filter   *filterDetector
}

// scan reads a whole input, of any format or of several.
func scan(ctx context.Context, r io.Reader, kind planKind) (*scanResult, error) {
	s := newScanner(newLineReader(ctx, r), kind)
	for {
		piece, err := s.in.next()
		if errors.Is(err, io.EOF) {
			return s.finish()
		}
		if err != nil {
			return nil, err
		}
		if err := s.readPiece(piece); err != nil {
			return nil, withLine(s.in.number, err)
		}
	}
}

func newScanner(in *lineReader, kind planKind) *scanner {
	result := &scanResult{
		listed:       newCollection("the listing of topics"),
		currentPlan:  newCollection("the current assignment"),
		proposedPlan: newCollection("the proposed plan"),
		unheadedPlan: newCollection("the plan with no heading"),
	}
	describe := &describeReader{into: result.listed}
	return &scanner{
		in:       in,
		planKind: kind,
		result:   result,
		nextPlan: result.unheadedPlan,
		describe: describe,
		kcat:     &kcatReader{into: result.listed},
		table:    &tableReader{into: result.listed, describe: describe},
		filter:   &filterDetector{listed: result.listed},
	}
}

// finish makes the checks that need the whole input.
func (s *scanner) finish() (*scanResult, error) {
	s.kcat.checkCounts()
	s.table.finish()
	s.filter.finish()
	if err := s.describe.finish(); err != nil {
		return nil, err
	}
	s.result.lineCount = s.in.number
	s.result.tableError = s.table.whyNoRows
	return s.result, nil
}

// readPiece first looks for JSON, which need not keep to lines, and then reads the piece as a line of text.
func (s *scanner) readPiece(piece []byte) error {
	text := bytes.TrimLeft(piece, " \t")
	if startsWithJSONKey(text) {
		return s.readJSON(text)
	}
	if isLoneBrace(text) && !s.in.partial {
		return s.readLoneBrace()
	}

	// What follows a heading or a prompt is put back, and comes again as a piece of its own.
	prefix := text[:min(len(text), maxPrefixBytes)]
	if plan, end := s.findHeading(prefix); plan != nil {
		s.nextPlan = plan
		s.in.unread(text[end:])
		return nil
	}
	if start := indexOfJSON(prefix); start > 0 {
		s.in.unread(text[start:])
		return nil
	}

	if s.in.partial {
		return s.in.tooLongError()
	}
	return s.readLine(string(piece))
}

// startsWithJSONKey tells a JSON object from other text in braces, such as a banner.
func startsWithJSONKey(text []byte) bool {
	rest, hasBrace := bytes.CutPrefix(text, []byte("{"))
	return hasBrace && bytes.HasPrefix(bytes.TrimLeft(rest, " \t\n"), []byte(`"`))
}

func isLoneBrace(text []byte) bool {
	rest, hasBrace := bytes.CutPrefix(text, []byte("{"))
	return hasBrace && len(bytes.TrimLeft(rest, " \t\n")) == 0
}

// readLoneBrace reads a line that has only "{". It starts indented JSON if a key follows on the next line.
func (s *scanner) readLoneBrace() error {
	// Peeking may overwrite the line in the buffer, so a copy stands in for it.
	const line = "{\n"
	if bytes.HasPrefix(s.in.peek(), []byte(`"`)) {
		return s.readJSON([]byte(line))
	}
	return s.readLine(line)
}

// readJSON reads the object that starts with the given end of the last piece.
func (s *scanner) readJSON(start []byte) error {
	s.in.unread(start)
	j := newJSONReader(s.in, s.result.listed, s.nextPlan, s.planKind)
	if err := j.read(); err != nil {
		return err
	}
	// A heading applies to one plan only.
	if j.isPlan {
		s.nextPlan = s.result.unheadedPlan
	}
	return nil
}

// findHeading returns the plan that a heading in the text announces, and where that heading ends.
// The plan is nil if there is no heading.
func (s *scanner) findHeading(text []byte) (plan *collection, end int) {
	if end := endOfHeading(text, currentHeading); end >= 0 {
		return s.result.currentPlan, end
	}
	if end := endOfHeading(text, proposedHeading); end >= 0 {
		return s.result.proposedPlan, end
	}
	return nil, 0
}

// endOfHeading returns -1 if the text lacks the heading, or if JSON comes before it, which must be read first.
func endOfHeading(text []byte, heading string) int {
	start := bytes.Index(text, []byte(heading))
	if start < 0 || bytes.Contains(text[:start], []byte("{")) {
		return -1
	}
	return start + len(heading)
}

// indexOfJSON returns where a plan or kcat's JSON starts after a prompt or a log's prefix, or -1.
// JSON among a topic's configs does not count.
func indexOfJSON(text []byte) int {
	if !bytes.Contains(text, []byte(`"partitions"`)) && !bytes.Contains(text, []byte(`"brokers"`)) {
		return -1
	}
	match := jsonStart.FindIndex(text)
	if match == nil || bytes.Contains(text[:match[0]], []byte("Configs:")) {
		return -1
	}
	return match[0]
}

// readLine offers a whole line to the reader of each format of text.
func (s *scanner) readLine(line string) error {
	number := s.in.number
	// zsh prints % after output whose last line has no line break.
	line = strings.TrimRight(line, " \n%")
	// Only a table needs its tabs and its indentation.
	text := strings.Trim(untabbed(line), " ")

	if isData, err := s.describe.read(number, text); isData || err != nil {
		return err
	}
	if isData, err := s.kcat.read(number, text); isData || err != nil {
		return err
	}
	if strings.Contains(text, `"partition"`) && jsonReplicas.MatchString(text) {
		return errStrayRow
	}
	if isRow, err := s.table.read(number, line); isRow || err != nil {
		return err
	}

	// The line is noise, which may still say why partitions are missing.
	s.filter.read(number, text)
	if s.result.toolErrorLine == noLine && isToolError(text) {
		s.result.toolErrorLine = number
	}
	return nil
}

// isToolError first looks for the letter that every match has, which spares most lines the regular expression.
func isToolError(text string) bool { return strings.Contains(text, "E") && toolError.MatchString(text) }
