package report

import (
	"slices"
	"strings"
)

// A document is a report, a comparison or advice, as the terminal and Markdown show it. Its text has no markup.
type document struct {
	// opening has the tables that come first. Their columns need not line up with those of the other tables.
	opening []*table
	tables  []*table
	// finding draws on all the tables. Only the terminal shows it, since Markdown opens with a headline instead.
	finding  string
	warnings []string
	notes    []string
}

// A table is a title, some rows, and the lines of text below them.
type table struct {
	title string
	rows  [][]string // the first row has the headings
	lines []line
}

// A line is text in pieces. It may be broken between two pieces, but not within one.
type line []string

func (l line) String() string { return strings.Join(l, " ") }

// addText adds a line for each text, which may be broken at any space.
func (t *table) addText(texts ...string) {
	for _, text := range texts {
		t.lines = append(t.lines, strings.Fields(text))
	}
}

// listLine returns the line "label: a, b, c", or nil if there are no items.
func listLine(label string, items []string) line {
	if len(items) == 0 {
		return nil
	}
	last := len(items) - 1
	list := line{label + ":"}
	for _, item := range items[:last] {
		list = append(list, item+",")
	}
	return append(list, items[last])
}

// linePerTarget returns a line such as "label: zk 3, raft 5". It leaves out the cells whose value is empty,
// and is nil if all of them are.
func (g *group) linePerTarget(label string, value func(*cell) string) line {
	var items []string
	for _, c := range g.cells {
		if text := value(c); text != "" {
			items = append(items, c.target.name+" "+text)
		}
	}
	return listLine(label, items)
}

// presentLines drops the lines that are nil, which had nothing to say.
func presentLines(lines ...line) []line {
	return filter(lines, func(l line) bool { return l != nil })
}

func (s *summary) document() document {
	d := document{
		finding:  s.designOrStoreFinding(),
		warnings: s.warnings,
		notes:    s.notes(),
	}
	for _, m := range s.migrations() {
		d.opening = append(d.opening, m.table())
	}
	for _, g := range s.groups() {
		d.tables = append(d.tables, g.table())
	}
	return d
}

// table has a row for each cell. The lines below it say what was measured, who won, and what else the fault did.
func (g *group) table() *table {
	t := &table{title: g.title(), rows: [][]string{columns(g)}}
	for _, c := range g.cells {
		t.rows = append(t.rows, c.row())
	}

	t.addText("Rows: " + describeTargets(g.cells))
	t.addText(g.scenario.networkSentence())
	t.addText("Result: " + verdict(g))
	t.lines = append(t.lines, g.detailLines()...)
	t.lines = append(t.lines, g.memoryLines()...)
	t.addText(incidentLines(g.cells)...)
	return t
}

// notes are the paragraphs that follow the last table.
func (s *summary) notes() []string {
	if len(s.groups()) == 0 {
		return []string{s.headline()}
	}
	return slices.Concat(s.roundTripFindings(), s.timeoutFindings(), s.key(), s.unplannedNotes(), caveats(s.cells()))
}
