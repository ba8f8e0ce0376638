package topology

import (
	"regexp"
	"slices"
	"strings"
)

// The headings of a table of brokers, as headingLetters gives them. Of several in one table, the earliest here counts.
var (
	idHeadings   = []string{"brokerid", "nodeid", "id", "broker", "node"}
	rackHeadings = []string{
		"rack", "brokerrack", "rackid", "rackname", "racks", "zone", "zoneid", "zonename", "availabilityzone", "az",
	}
	// otherHeadings are known not to be of racks.
	otherHeadings = []string{
		"host", "hostname", "address", "addr", "endpoint", "endpoints", "listener", "listeners", "ip", "ipaddress", "url",
		"port", "state", "status", "role", "roles", "version", "controller",
	}
)

// idCell lets a remark follow the id, such as the star with which rpk marks the controller.
var idCell = regexp.MustCompile(`(?i)^["']?(?:broker[ -]?)?(\d+)(?:\.0)?["']?(?:[*: ]|$)`)

// A rackTable is a table of brokers whose header says which column has the racks, or that none has.
type rackTable struct {
	layout   *layout
	header   int // an index of the file's lines
	id, rack int // indexes of the columns; rack may be -1
}

// findRackTable returns the first table of brokers, or nil.
func findRackTable(lines []string) *rackTable {
	// A header comes after a few titles or log lines at most, and each candidate costs a pass over the rows.
	const maxCandidates = 20
	candidates := 0
	for i, line := range lines {
		if !couldHeadRacks(line) {
			continue
		}
		candidates++
		if candidates > maxCandidates {
			return nil
		}
		for _, l := range layoutsOf(line) {
			t := &rackTable{layout: l, header: i, id: l.column(idHeadings), rack: l.column(rackHeadings)}
			if t.isTableOf(lines[i+1:]) {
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

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "# ") }

// column returns the index of the first of some headings that the layout has, or -1.
func (l *layout) column(wanted []string) int {
	for _, letters := range wanted {
		i := slices.IndexFunc(l.headings, func(heading string) bool { return headingLetters(heading) == letters })
		if i >= 0 {
			return i
		}
	}
	return -1
}

// isTableOf tells a header from a title such as "Broker to rack map", which has other words and no rows that fit it.
func (t *rackTable) isTableOf(rows []string) bool {
	hasOther := t.layout.column(otherHeadings) >= 0
	if t.id < 0 || t.rack < 0 && !hasOther {
		return false
	}
	return slices.ContainsFunc(rows, func(row string) bool {
		cells, found := t.layout.split(row)
		return idCell.MatchString(cells[t.id]) && (found == len(cells) || hasOther)
	})
}

func (t *rackTable) read(lines []string, into rackList) error {
	if t.rack < 0 {
		return inputErrorf(t.header+1, "none of the headings %.200q is Rack or Zone, so kctl finds no racks; "+
			"list the brokers with their racks, or rename the column that has them",
			strings.Join(withoutEmpty(t.layout.headings), ", "))
	}
	hasRows := false
	for i := t.header + 1; i < len(lines); i++ {
		row := withoutComment(lines[i])
		cells, found := t.layout.split(row)
		m := idCell.FindStringSubmatch(cells[t.id])
		if m == nil && hasRows && t.startsSection(lines, i) {
			return nil
		}
		if m == nil {
			continue
		}
		hasRows = true
		id, needed := into.broker(m[1])
		if !needed {
			continue
		}
		if !t.layout.linesUp(row, found) {
			return inputErrorf(i+1, "the row has %s, which do not line up with the header on line %d",
				plural(found, "cell"), t.header+1)
		}
		if err := into.add(i+1, id, strings.Trim(cells[t.rack], `"'`)); err != nil {
			return err
		}
	}
	return nil
}

// startsSection says whether a line that is no row begins something else, such as the topics below rpk's brokers.
func (t *rackTable) startsSection(lines []string, i int) bool {
	isText := strings.ContainsFunc(lines[i], isLetter) && !isComment(lines[i]) && lines[i] != lines[t.header]
	return isText && strings.TrimSpace(lines[i-1]) == ""
}
