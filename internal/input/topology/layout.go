package topology

import (
	"bufio"
	"encoding/csv"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// maxHeaderBytes bounds the lines that are tried as a table's header.
const maxHeaderBytes = 1024

var (
	// phrase is a heading whose words have one space between them.
	phrase = regexp.MustCompile(`[A-Za-z]\S*(?: [A-Za-z(]\S*)*|\S+`)
	// remark is the part of a heading such as "Leader (broker id)" that does not name the column.
	remark = regexp.MustCompile(`\(.*\)`)
)

// A layout is one way to split a table's header, and the rows below it, into cells.
type layout struct {
	headings []string
	// separator is nil where spaces part the cells. Each column then begins at its place in starts.
	separator *separator
	starts    []int

	cells []string
	words []span
}

// A span is a part of a line.
type span struct{ start, end int }

// layoutsOf returns the ways in which a line could head a table, the likeliest first.
func layoutsOf(header string) []*layout {
	var layouts []*layout
	for _, mark := range "|\t;," {
		if !strings.ContainsRune(header, mark) {
			continue
		}
		separator := newSeparator(mark)
		headings := slices.Clone(separator.split(header))
		layouts = append(layouts, &layout{headings: headings, separator: separator})
	}
	header = untabbed(header)
	var phrases []span
	for _, at := range phrase.FindAllStringIndex(header, -1) {
		phrases = append(phrases, span{start: at[0], end: at[1]})
	}
	return append(layouts, spacedLayout(header, phrases), spacedLayout(header, appendWords(nil, header)))
}

func spacedLayout(header string, headings []span) *layout {
	l := &layout{}
	for _, at := range headings {
		l.headings = append(l.headings, header[at.start:at.end])
		l.starts = append(l.starts, at.start)
	}
	return l
}

// split returns a cell for each heading, valid until the next call, and how many cells the line really has.
func (l *layout) split(line string) (cells []string, found int) {
	l.cells = slices.Grow(l.cells[:0], len(l.headings))[:len(l.headings)]
	clear(l.cells)
	if l.separator == nil {
		return l.cells, l.splitAtSpaces(untabbed(line))
	}
	values := l.separator.split(line)
	if l.separator.mark() == '\t' && l.fillPadded(line, values) {
		return l.cells, len(l.cells)
	}
	// A spreadsheet adds empty cells to make all its rows equally long.
	for len(values) > len(l.cells) && values[len(values)-1] == "" {
		values = values[:len(values)-1]
	}
	copy(l.cells, values)
	return l.cells, len(values)
}

// fillPadded reads a row in which tabs only push values to the right, so that two in a row are no empty cell.
// It reports whether the row is of that kind.
func (l *layout) fillPadded(line string, values []string) bool {
	headerIsPadded := len(l.headings) > 2 && slices.Contains(l.headings[1:len(l.headings)-1], "")
	if len(values) == len(l.headings) && !headerIsPadded {
		return false
	}
	values = withoutEmpty(values)
	columns := len(withoutEmpty(l.headings))
	if len(values) != columns {
		values = wordsOf(untabbed(line))
	}
	if len(values) != columns {
		return false
	}
	for i, heading := range l.headings {
		if heading != "" {
			l.cells[i] = values[0]
			values = values[1:]
		}
	}
	return true
}

func (l *layout) splitAtSpaces(line string) (found int) {
	l.words = appendWords(l.words[:0], line)
	// An empty cell and one of two words also make as many words as there are headings.
	hasEmptyCell := l.hasBlankColumn(line) && l.isAligned(line)
	if len(l.words) == len(l.cells) && !hasEmptyCell {
		for i, word := range l.words {
			l.cells[i] = line[word.start:word.end]
		}
		return len(l.words)
	}
	// Some cell is empty or has several words, so each word belongs to the column in which it ends.
	previous := -1
	cellStart := 0
	for _, word := range l.words {
		column := max(sort.SearchInts(l.starts, word.end)-1, 0)
		if column != previous {
			previous = column
			cellStart = word.start
		}
		l.cells[column] = line[cellStart:word.end]
	}
	return len(l.words)
}

// linesUp says whether it is clear, of the line that was split last, which heading each cell belongs to.
func (l *layout) linesUp(line string, found int) bool {
	if l.separator != nil {
		return found <= len(l.headings)
	}
	return found == len(l.headings) || l.isAligned(untabbed(line))
}

// isAligned says whether each cell starts right below a heading. Where wider gaps part cells, one space does not.
func (l *layout) isAligned(line string) bool {
	hasWideGaps := strings.Contains(strings.TrimSpace(line), "  ")
	for i, word := range l.words {
		continuesCell := hasWideGaps && i > 0 && word.start == l.words[i-1].end+1
		if !continuesCell && !slices.Contains(l.starts, word.start) {
			return false
		}
	}
	return true
}

// hasBlankColumn says whether the line has only spaces below the start of some heading.
func (l *layout) hasBlankColumn(line string) bool {
	return slices.ContainsFunc(l.starts, func(start int) bool {
		return start > 0 && start < len(line) && strings.HasPrefix(line[start-1:], "   ")
	})
}

// appendWords appends the words of a line. A list is one word, whatever spaces it has.
func appendWords(words []span, line string) []span {
	start := 0
	inList := false
	for i := range len(line) {
		switch line[i] {
		case '[':
			inList = true
		case '(':
			inList = inList || startsWithDigit(line[i+1:])
		case ']', ')':
			inList = false
		case ' ':
			if inList || i > start && line[i-1] == ',' {
				continue
			}
			if i > start {
				words = append(words, span{start: start, end: i})
			}
			start = i + 1
		}
	}
	if start < len(line) {
		words = append(words, span{start: start, end: len(line)})
	}
	return words
}

func wordsOf(line string) []string {
	var words []string
	for _, word := range appendWords(nil, line) {
		words = append(words, line[word.start:word.end])
	}
	return words
}

// A separator splits lines at one character, and reads quotes as a spreadsheet writes them.
type separator struct {
	line   strings.Reader
	buffer *bufio.Reader
	csv    *csv.Reader
}

func newSeparator(mark rune) *separator {
	s := &separator{}
	s.buffer = bufio.NewReader(&s.line)
	s.csv = csv.NewReader(s.buffer)
	s.csv.Comma = mark
	s.csv.FieldsPerRecord = -1
	s.csv.LazyQuotes = true
	s.csv.ReuseRecord = true
	s.csv.TrimLeadingSpace = mark != '\t' // it would take an empty cell's tab for a space
	return s
}

func (s *separator) mark() rune { return s.csv.Comma }

// split returns trimmed cells that are valid until the next call.
func (s *separator) split(line string) []string {
	s.line.Reset(line)
	s.buffer.Reset(&s.line)
	cells, _ := s.csv.Read() // with lazy quotes only an empty line fails, and that has no cells
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

// headingLetters makes "Partition ID", "PARTITION-ID" and "partition_id" the same.
func headingLetters(heading string) string {
	keepLetter := func(r rune) rune {
		if isLetter(r) {
			return r
		}
		return -1
	}
	return strings.ToLower(strings.Map(keepLetter, remark.ReplaceAllString(heading, "")))
}

// tableLine removes the mark with which a mail quotes a line, and makes the bars of a drawn box plain ones.
func tableLine(line string) string {
	return strings.ReplaceAll(strings.TrimPrefix(line, ">"), "│", "|")
}

func untabbed(line string) string { return strings.ReplaceAll(line, "\t", " ") }

func withoutEmpty(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
}

func startsWithDigit(text string) bool { return text != "" && isDigit(rune(text[0])) }
