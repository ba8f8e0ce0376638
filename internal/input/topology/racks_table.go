package topology

import (
	"regexp"
	"slices"
	"strings"
)

// The headings of a table of brokers, as headingLetters gives them.
// If a table has several from one list, the one that comes first in the list counts.
var (
	idHeadings   = []string{"brokerid", "nodeid", "id", "broker", "node"}
	rackHeadings = []string{
		"rack", "brokerrack", "rackid", "rackname", "racks", "zone", "zoneid", "zonename", "availabilityzone", "az",
	}
	// otherHeadings show that a table lists brokers, though these columns hold no racks.
	otherHeadings = []string{
		"host", "hostname", "address", "addr", "endpoint", "endpoints", "listener", "listeners", "ip", "ipaddress", "url",
		"port", "state", "status", "role", "roles", "version", "controller",
	}
)

// idCell lets a remark follow the id, such as the star with which rpk marks the controller.
var idCell = regexp.MustCompile(`(?i)^["']?(?:broker[ -]?)?(\d+)(?:\.0)?["']?(?:[*: ]|$)`)

// maxHeaderCandidates bounds the lines that are tried as the header, since each costs a pass over the rows.
// A real header comes after a few captions or lines of a log at most.
const maxHeaderCandidates = 20

// noColumn is the index of a column that a table lacks.
const noColumn = -1

// A rackTable is a table of brokers whose header says which column has the racks, or that none has.
type rackTable struct {
	layout      *layout
	headerIndex int // among the file's lines
	idColumn    int
	rackColumn  int // may be noColumn
}

func (t *rackTable) headerLine() int { return t.headerIndex + 1 }

// findRackTable returns the first table of brokers, or nil.
func findRackTable(lines []string) *rackTable {
	candidates := 0
	for i, line := range lines {
		if !couldHeadRacks(line) {
			continue
		}
		candidates++
		if candidates > maxHeaderCandidates {
			return nil
		}

		for _, l := range layoutsOf(line) {
			t := &rackTable{layout: l, headerIndex: i, idColumn: l.column(idHeadings), rackColumn: l.column(rackHeadings)}
			if t.isHeaderOf(lines[i+1:]) {
				return t
			}
		}
	}
	return nil
}

func couldHeadRacks(line string) bool {
	if len(line) > maxHeaderBytes || strings.Contains(line, ":") || isComment(line) || pairLine.MatchString(line) {
		return false
	}
	lower := strings.ToLower(line)
	return slices.ContainsFunc(idHeadings, func(heading string) bool { return strings.Contains(lower, heading) })
}

// column returns the index of the first of the wanted headings that the layout has, or noColumn.
func (l *layout) column(wanted []string) int {
	for _, letters := range wanted {
		for i, heading := range l.headings {
			if headingLetters(heading) == letters {
				return i
			}
		}
	}
	return noColumn
}

// isHeaderOf tells a header from a caption such as "Broker to rack map".
// A caption has words that are no known headings, and no row has a cell for each of its words.
func (t *rackTable) isHeaderOf(rows []string) bool {
	hasRack := t.rackColumn != noColumn
	hasOtherHeading := t.layout.column(otherHeadings) != noColumn
	if t.idColumn == noColumn || !hasRack && !hasOtherHeading {
		return false
	}

	for _, row := range rows {
		cells, count := t.layout.split(row)
		fits := count == len(cells) || hasOtherHeading
		if fits && idCell.MatchString(cells[t.idColumn]) {
			return true
		}
	}
	return false
}

func (t *rackTable) read(lines []string, into brokerRacks) error {
	if t.rackColumn == noColumn {
		headings := strings.Join(withoutEmpty(t.layout.headings), ", ")
		return inputErrorf(t.headerLine(), "none of the headings %.200q is Rack or Zone, so kctl finds no racks; "+
			"list the brokers with their racks, or rename the column that has them", headings)
	}

	hasRows := false
	for i := t.headerIndex + 1; i < len(lines); i++ {
		isRow, err := t.readRow(i+1, withoutComment(lines[i]), into)
		switch {
		case err != nil:
			return err
		case isRow:
			hasRows = true
		case hasRows && t.startsSection(lines, i):
			return nil
		}
	}
	return nil
}

// readRow reports whether the line is a broker's row, whether or not that broker needs a rack.
func (t *rackTable) readRow(line int, text string, into brokerRacks) (isRow bool, err error) {
	cells, count := t.layout.split(text)
	m := idCell.FindStringSubmatch(cells[t.idColumn])
	if m == nil {
		return false, nil
	}
	id, needed := into.needs(m[1])
	if !needed {
		return true, nil
	}

	if !t.layout.linesUp(text, count) {
		return true, inputErrorf(line, "the row has %s, which do not line up with the header on line %d",
			plural(count, "cell"), t.headerLine())
	}
	rack := strings.Trim(cells[t.rackColumn], `"'`)
	return true, into.add(line, id, rack)
}

// startsSection reports whether a line that is no row begins something else, such as the topics below rpk's brokers.
func (t *rackTable) startsSection(lines []string, i int) bool {
	isOtherText := hasLetter(lines[i]) && !isComment(lines[i]) && lines[i] != lines[t.headerIndex]
	followsBlankLine := strings.TrimSpace(lines[i-1]) == ""
	return isOtherText && followsBlankLine
}
