package report

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// A document is a report or a comparison, as the terminal and Markdown show it. Its text is plain.
type document struct {
	// opening has tables with columns of their own.
	opening, tables []*table
	warnings, notes []string
	// finding is for the terminal, where each table has its own and only this one needs them all.
	finding string
}

// A table is one group's rows, of which the first heads the columns, and the lines below them.
type table struct {
	title string
	rows  [][]string
	lines [][]string // in the pieces between which a line may break
}

func (t *table) say(texts ...string) {
	for _, text := range texts {
		t.lines = append(t.lines, strings.Fields(text))
	}
}

func (s *summary) document() document {
	d := document{warnings: s.warnings, notes: slices.Concat(s.distanceFindings(), s.timeoutFindings(), s.key(), s.calm(), caveats(s.cells()))}
	d.finding = s.designOrStore()
	for _, m := range s.migrations() {
		d.opening = append(d.opening, m.table())
	}
	for _, g := range s.groups() {
		t := &table{title: g.title(), rows: [][]string{columns(g)}}
		for _, c := range g.cells {
			t.rows = append(t.rows, c.figures())
		}
		t.say("Rows: "+whatRows(g.cells), g.scenario.where(), "Result: "+verdict(g))
		t.lines = slices.Concat(t.lines, g.effects(), g.memory())
		t.say(brief(incidents(g.cells))...)
		d.tables = append(d.tables, t)
	}
	if len(d.tables) == 0 {
		d.notes = []string{s.headline()}
	}
	return d
}

// brief shortens incidents for the formats that have no room for a stack trace.
func brief(all []incident) []string {
	out := make([]string, len(all))
	for i, in := range all {
		out[i] = in.Kind + ": " + in.Where + ": " + runewidth.Truncate(in.Cause, 4*terminalWidth, "...")
	}
	return out
}
