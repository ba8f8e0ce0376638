package report

import "strings"

// A document is a report, a comparison or advice, as the terminal and Markdown show it. Its text has no markup.
type document struct {
	tables []*table
	// finding draws on all the tables. Only the terminal shows it, since Markdown opens with a headline instead.
	finding  string
	warnings []string
	notes    []string
}

// A table is a title, some rows, and the lines of text below them. One without a title continues the last.
type table struct {
	title string
	rows  [][]string // the first row has the headings
	lines []line
}

// A line is text in pieces. It may be broken between two pieces, but not within one.
type line []string

func (l line) String() string { return strings.Join(l, " ") }

// addText adds a line for each text that is not empty. It may be broken at any space.
func (t *table) addText(texts ...string) {
	for _, text := range withoutEmpty(texts) {
		t.lines = append(t.lines, strings.Fields(text))
	}
}

// addLines skips the lines that are nil.
func (t *table) addLines(lines ...line) { t.lines = append(t.lines, presentLines(lines...)...) }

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
