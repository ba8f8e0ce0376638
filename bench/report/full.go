package report

import "slices"

// fullDocument has every figure and the method, for --verbose and Markdown.
func (s *summary) fullDocument() document {
	d := document{tables: s.migrationTables(), finding: s.overallFinding(), warnings: s.warnings, notes: s.notes()}
	for _, g := range s.groups() {
		d.tables = append(d.tables, g.timesTable(), g.phasesTable())
	}
	return d
}

// timesTable has a row for each cell. The lines below it say what was measured, and who won.
func (g *group) timesTable() *table {
	t := &table{title: g.title(), rows: [][]string{timeColumns(g)}}
	for _, c := range g.cells {
		t.rows = append(t.rows, c.timeRow())
	}

	t.addText(keyToTimes(g.cells)...)
	t.addText("Rows: " + describeTargets(g.cells))
	t.addText(g.scenario.networkSentence())
	t.addText("Result: " + verdict(g))
	t.addLines(g.disagreementLine())
	return t
}

// phasesTable continues the timesTable. The lines below it say what else the fault did, and what went wrong.
func (g *group) phasesTable() *table {
	t := &table{rows: [][]string{phaseColumns()}}
	for _, c := range g.cells {
		t.rows = append(t.rows, c.phaseRow())
	}

	t.addText(keyToPhases(g.cells)...)
	t.addLines(g.harmLines()...)
	t.addLines(g.topicsLine())
	t.addText(keyToHarm(g.cells)...)
	t.addLines(g.detailLines()...)
	t.addLines(g.memoryLines()...)
	t.addText(incidentLines(g.cells)...)
	return t
}

// notes are the paragraphs that follow the last table.
func (s *summary) notes() []string {
	if len(s.groups()) == 0 {
		return []string{s.answer().headline}
	}
	return slices.Concat(
		s.roundTripFindings(), s.timeoutFindings(), []string{keyToColumns},
		s.propertiesNotes(), s.unplannedNotes(), caveats(s.cells()),
	)
}
