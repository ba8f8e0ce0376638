package topology

import (
	"regexp"
	"slices"
	"strings"
)

// maxHeaderBytes bounds the lines that are tried as a table's header.
const maxHeaderBytes = 1024

var (
	// headingPhrase is a heading whose words have one space between them.
	headingPhrase = regexp.MustCompile(`[A-Za-z]\S*(?: [A-Za-z(]\S*)*|\S+`)
	// headingRemark is the part of a heading such as "Leader (broker id)" that does not name the column.
	headingRemark = regexp.MustCompile(`\(.*\)`)
)

// A layout is one way to split a table's header, and the rows below it, into cells.
type layout struct {
	headings []string
	// separator is nil if only spaces are between the cells. Each column then begins at its place in columnStarts.
	separator    *separator
	columnStarts []int

	// These are of the line that was split last.
	cells []string
	words []span
}

// A span is a part of a line.
type span struct{ start, end int }

func (s span) in(line string) string { return line[s.start:s.end] }

// layoutsOf returns the ways in which a line could head a table, the likeliest first.
func layoutsOf(header string) []*layout {
	var layouts []*layout
	for _, char := range "|\t;," {
		if strings.ContainsRune(header, char) {
			layouts = append(layouts, separatedLayout(header, char))
		}
	}

	// Between spaces, a heading is either a phrase or a single word.
	header = untabbed(header)
	var phrases []span
	for _, match := range headingPhrase.FindAllStringIndex(header, -1) {
		phrases = append(phrases, span{start: match[0], end: match[1]})
	}
	words := appendWords(nil, header)
	return append(layouts, spacedLayout(header, phrases), spacedLayout(header, words))
}

func separatedLayout(header string, char rune) *layout {
	s := newSeparator(char)
	headings := slices.Clone(s.split(header))
	return &layout{headings: headings, separator: s, cells: make([]string, len(headings))}
}

func spacedLayout(header string, headings []span) *layout {
	l := &layout{cells: make([]string, len(headings))}
	for _, heading := range headings {
		l.headings = append(l.headings, heading.in(header))
		l.columnStarts = append(l.columnStarts, heading.start)
	}
	return l
}

func (l *layout) hasSeparator() bool { return l.separator != nil }

// split returns a cell for each heading, and how many cells the line really has.
// The cells are valid until the next call.
func (l *layout) split(line string) (cells []string, count int) {
	clear(l.cells)
	if l.hasSeparator() {
		count = l.splitAtSeparator(line)
	} else {
		count = l.splitAtSpaces(untabbed(line))
	}
	return l.cells, count
}

func (l *layout) splitAtSeparator(line string) (count int) {
	values := l.separator.split(line)
	if l.separator.char() == '\t' {
		if unpadded, ok := l.withoutPadding(line, values); ok {
			l.fillHeadedColumns(unpadded)
			return len(l.cells)
		}
	}

	// A spreadsheet adds empty cells to make all its rows equally long.
	for len(values) > len(l.cells) && values[len(values)-1] == "" {
		values = values[:len(values)-1]
	}
	copy(l.cells, values)
	return len(values)
}

// withoutPadding is for a line in which tabs only push values to the right, so that two tabs in a row are no empty
// cell. It returns a value for each heading that is not empty, or false if the line is not of that kind.
func (l *layout) withoutPadding(line string, values []string) (unpadded []string, ok bool) {
	headerIsPadded := len(l.headings) > 2 && slices.Contains(l.headings[1:len(l.headings)-1], "")
	if len(values) == len(l.headings) && !headerIsPadded {
		return nil, false
	}

	columns := len(withoutEmpty(l.headings))
	unpadded = withoutEmpty(values)
	if len(unpadded) != columns {
		// The header may have tabs where the rows have spaces.
		unpadded = wordsOf(untabbed(line))
	}
	return unpadded, len(unpadded) == columns
}

// fillHeadedColumns puts the values, in order, below the headings that are not empty.
func (l *layout) fillHeadedColumns(values []string) {
	for i, heading := range l.headings {
		if heading != "" {
			l.cells[i] = values[0]
			values = values[1:]
		}
	}
}

func (l *layout) splitAtSpaces(line string) (count int) {
	l.words = appendWords(l.words[:0], line)

	// A line with one empty cell and one cell of two words also has as many words as there are headings.
	hasEmptyCell := l.hasBlankColumn(line) && l.isAligned(line)
	if len(l.words) == len(l.cells) && !hasEmptyCell {
		for i, word := range l.words {
			l.cells[i] = word.in(line)
		}
	} else {
		l.fillByPosition(line)
	}
	return len(l.words)
}

// fillByPosition is for a line in which some cell is empty or has several words.
// Each word then belongs to the column in which it ends.
func (l *layout) fillByPosition(line string) {
	lastColumn := -1
	cellStart := 0
	for _, word := range l.words {
		columnsBegun, _ := slices.BinarySearch(l.columnStarts, word.end)
		column := max(columnsBegun-1, 0)
		if column != lastColumn {
			lastColumn = column
			cellStart = word.start
		}
		l.cells[column] = line[cellStart:word.end]
	}
}

// linesUp reports whether it is clear which heading each cell belongs to.
// It takes the line that was split last, and its count of cells.
func (l *layout) linesUp(line string, count int) bool {
	if l.hasSeparator() {
		return count <= len(l.headings)
	}
	return count == len(l.headings) || l.isAligned(untabbed(line))
}

// isAligned reports whether each cell starts right below a heading.
// In a line that has wider gaps between its cells, a single space does not start a new cell.
func (l *layout) isAligned(line string) bool {
	hasWideGaps := strings.Contains(strings.TrimSpace(line), "  ")
	for i, word := range l.words {
		continuesCell := hasWideGaps && i > 0 && word.start == l.words[i-1].end+1
		if !continuesCell && !slices.Contains(l.columnStarts, word.start) {
			return false
		}
	}
	return true
}

// hasBlankColumn reports whether the line has only spaces around the place where some heading starts.
func (l *layout) hasBlankColumn(line string) bool {
	for _, start := range l.columnStarts {
		if start > 0 && start < len(line) && strings.HasPrefix(line[start-1:], "   ") {
			return true
		}
	}
	return false
}

// appendWords appends the words of a line. A list such as "[1 2]" or "1, 2" is one word, whatever spaces it has.
func appendWords(words []span, line string) []span {
	start := 0
	inBrackets := false
	for i := range len(line) {
		switch line[i] {
		case '[':
			inBrackets = true
		case '(':
			// Round brackets may also hold a remark.
			if startsWithDigit(line[i+1:]) {
				inBrackets = true
			}
		case ']', ')':
			inBrackets = false
		case ' ':
			inWord := i > start
			if inBrackets || inWord && line[i-1] == ',' {
				continue
			}
			if inWord {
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
		words = append(words, word.in(line))
	}
	return words
}

// headingLetters makes "Partition ID", "PARTITION-ID" and "partition_id" the same.
func headingLetters(heading string) string {
	var letters strings.Builder
	for _, r := range headingRemark.ReplaceAllString(heading, "") {
		if isLetter(r) {
			letters.WriteRune(r)
		}
	}
	return strings.ToLower(letters.String())
}

// plainTableLine removes the mark with which a mail quotes a line, and makes the bars of a drawn box plain ones.
func plainTableLine(line string) string {
	return strings.ReplaceAll(strings.TrimPrefix(line, ">"), "│", "|")
}
