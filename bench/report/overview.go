package report

import "slices"

// targetsPerTable is how many columns of targets fit a terminal.
const targetsPerTable = 7

// provisionalDocument has a row for each group and a column for each target, and no verdict.
func (s *summary) provisionalDocument() document {
	medianText := func(c *cell) string { return duration(c.recovery.Value) }

	var d document
	for targets := range slices.Chunk(s.targets, targetsPerTable) {
		d.tables = append(d.tables, &table{rows: s.overview(targets, medianText)})
	}
	if len(d.tables) > 0 {
		d.tables[0].title = "Provisional: median recovery so far, of " + describeEvidence(s.cells())
	}
	return d
}

// overview returns headings, and then a row for each group. text words a cell that has figures.
func (s *summary) overview(targets []*target, text func(*cell) string) [][]string {
	headings := []string{""}
	for _, t := range targets {
		headings = append(headings, t.name)
	}

	rows := [][]string{headings}
	for _, g := range s.groups() {
		row := []string{g.scenario.String() + ", " + shortCount(g.shape.Partitions)}
		for _, t := range targets {
			row = append(row, overviewText(g.cell(t.key), text))
		}
		rows = append(rows, row)
	}
	return rows
}

func overviewText(c *cell, text func(*cell) string) string {
	switch {
	case c == nil:
		return ""
	case c.hasFigures():
		return text(c)
	case c.hasUnrecovered():
		return "no recovery"
	}
	return "failed"
}
