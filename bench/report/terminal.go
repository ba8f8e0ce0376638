package report

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	terminalWidth = 100
	hangingIndent = "  "
)

// terminal lays the document out as plain text in terminalWidth columns.
func (d document) terminal() string {
	var t terminal
	t.tables(d.tables)
	if d.finding != "" {
		t.block("Finding: " + d.finding)
	}
	t.block(prefixed("Warning: ", d.warnings)...)
	t.block(d.notes...)
	return t.text.String()
}

// A terminal collects text that is laid out in terminalWidth columns.
type terminal struct{ text strings.Builder }

// tables writes tables. Those with the same headings have their columns lined up with each other.
func (t *terminal) tables(tables []*table) {
	headingsOf := func(table *table) string { return strings.Join(table.rows[0], "\t") }
	rowsByHeadings := map[string][][]string{}
	for _, table := range tables {
		rowsByHeadings[headingsOf(table)] = append(rowsByHeadings[headingsOf(table)], table.rows...)
	}

	for _, table := range tables {
		layout := fitColumns(rowsByHeadings[headingsOf(table)])
		if table.title != "" {
			t.block(table.title)
		}
		for _, row := range table.rows {
			t.row(row, layout)
		}
		for _, l := range table.lines {
			t.wrap(l)
		}
	}
}

// row aligns a name to the left and figures to the right. A name that is too long gets a line of its own.
func (t *terminal) row(row []string, layout columnLayout) {
	name := row[0]
	if width(name) > layout.widths[0] {
		t.paragraph(name)
		name = ""
	}
	text := name + spaces(layout.widths[0]-width(name))

	for i := 1; i < len(row); i++ {
		padding := layout.gap + layout.widths[i] - width(row[i])
		text += spaces(padding) + row[i]
	}
	t.text.WriteString(strings.TrimRight(text, " ") + "\n")
}

// block writes paragraphs, with a blank line between them and any earlier text.
func (t *terminal) block(paragraphs ...string) {
	if len(paragraphs) > 0 && t.text.Len() > 0 {
		t.text.WriteByte('\n')
	}
	for _, p := range paragraphs {
		t.paragraph(p)
	}
}

func (t *terminal) paragraph(text string) { t.wrap(strings.Fields(text)) }

// wrap writes a line, with a hanging indent where it is too long for the terminal.
func (t *terminal) wrap(l line) {
	current := ""
	for _, piece := range breakLongPieces(l) {
		switch {
		case current == "":
			current = piece
		case width(current)+1+width(piece) <= terminalWidth:
			current += " " + piece
		default:
			t.text.WriteString(current + "\n")
			current = hangingIndent + piece
		}
	}
	t.text.WriteString(current + "\n")
}

// breakLongPieces cuts up each piece that would not fit even on a line of its own.
func breakLongPieces(l line) line {
	var pieces line
	for _, piece := range l {
		wrapped := anyLocale().Wrap(piece, terminalWidth-len(hangingIndent))
		pieces = append(pieces, strings.Split(wrapped, "\n")...)
	}
	return pieces
}

// A columnLayout is the width of each column, and the gap between two.
type columnLayout struct {
	widths []int
	gap    int
}

// fitColumns makes each column as wide as its widest text. If that is too wide for the terminal,
// it narrows the gaps, and then the column of names.
func fitColumns(rows [][]string) columnLayout {
	layout := columnLayout{gap: 2}
	for _, row := range rows {
		for i, text := range row {
			if i == len(layout.widths) {
				layout.widths = append(layout.widths, 0)
			}
			layout.widths[i] = max(layout.widths[i], width(text))
		}
	}

	if layout.totalWidth() > terminalWidth {
		layout.gap = 1
	}
	if excess := layout.totalWidth() - terminalWidth; excess > 0 {
		layout.widths[0] = max(layout.widths[0]-excess, 0)
	}
	return layout
}

func (l columnLayout) totalWidth() int {
	total := l.gap * (len(l.widths) - 1)
	for _, w := range l.widths {
		total += w
	}
	return total
}

// anyLocale counts a character of ambiguous width as one column, so that reports do not depend on the locale.
func anyLocale() *runewidth.Condition { return &runewidth.Condition{} }

func width(s string) int { return anyLocale().StringWidth(s) }

func spaces(n int) string { return strings.Repeat(" ", n) }
