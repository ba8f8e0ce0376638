package topology

import (
	"bufio"
	"encoding/csv"
	"strings"
)

// A separator splits lines at one character, and reads quotes as a spreadsheet writes them.
// It feeds one csv.Reader a line at a time, since a new reader for each line would cost a buffer.
type separator struct {
	line   strings.Reader
	buffer *bufio.Reader
	csv    *csv.Reader
}

func newSeparator(char rune) *separator {
	s := &separator{}
	s.buffer = bufio.NewReader(&s.line)
	s.csv = csv.NewReader(s.buffer)
	s.csv.Comma = char
	s.csv.FieldsPerRecord = -1
	s.csv.LazyQuotes = true
	s.csv.ReuseRecord = true
	// Between tabs, trimming would take the tab after an empty cell for a space.
	s.csv.TrimLeadingSpace = char != '\t'
	return s
}

func (s *separator) char() rune { return s.csv.Comma }

// split returns trimmed cells that are valid until the next call.
func (s *separator) split(line string) []string {
	s.line.Reset(line)
	s.buffer.Reset(&s.line)

	// With lazy quotes only an empty line gives an error, and that line has no cells.
	cells, _ := s.csv.Read()
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}
