package report

import "strings"

// markdown is the whole report: the headline, the document, and how to repeat the runs.
func (s *summary) markdown() string {
	var m markdown
	m.paragraph("Finding: " + s.answer().String())
	m.paragraph(s.certainty())
	m.document(s.fullDocument())
	for _, p := range s.provenances() {
		m.paragraph("Measured with " + p + ".")
	}
	if commands := s.commands(); commands != "" {
		m.paragraph("To repeat the run:")
		m.code(commands)
	}
	return m.String()
}

func (d document) markdown() string {
	var m markdown
	m.document(d)
	return m.String()
}

// A markdown collects blocks of Markdown. Its methods take plain text, and escape it so that it stays plain.
type markdown struct{ text strings.Builder }

// String leaves out the blank line that follows the last block.
func (m *markdown) String() string { return strings.TrimRight(m.text.String(), "\n") + "\n" }

func (m *markdown) document(d document) {
	m.list(prefixed("Warning: ", d.warnings))
	m.tables(d.tables)
	m.heading("Notes")
	m.list(d.notes)
}

func (m *markdown) tables(tables []*table) {
	for _, t := range tables {
		if t.title != "" {
			m.heading(t.title)
		}
		m.table(t.rows)

		var items []string
		for _, l := range t.lines {
			items = append(items, l.String())
		}
		m.list(items)
	}
}

func (m *markdown) title(text string)     { m.text.WriteString("# " + escapeMarkdown(text) + "\n\n") }
func (m *markdown) heading(text string)   { m.text.WriteString("### " + escapeMarkdown(text) + "\n\n") }
func (m *markdown) paragraph(text string) { m.text.WriteString(escapeMarkdown(text) + "\n\n") }

func (m *markdown) list(items []string) {
	if len(items) == 0 {
		return
	}
	for _, item := range items {
		m.text.WriteString("- " + escapeMarkdown(item) + "\n")
	}
	m.text.WriteByte('\n')
}

// table takes its first row for the headings. It aligns the first column to the left, and the others to the right.
func (m *markdown) table(rows [][]string) {
	headings := rows[0]
	m.tableRow(headings)
	m.text.WriteString("|---|" + strings.Repeat("--:|", len(headings)-1) + "\n")
	for _, row := range rows[1:] {
		m.tableRow(row)
	}
	m.text.WriteByte('\n')
}

func (m *markdown) tableRow(row []string) {
	for _, text := range row {
		m.text.WriteString("| " + escapeMarkdown(text) + " ")
	}
	m.text.WriteString("|\n")
}

// code writes an indented block, since no text can close that, as it could a fenced one.
func (m *markdown) code(text string) {
	for l := range strings.Lines(text) {
		m.text.WriteString("    " + clean(l) + "\n")
	}
}

// escapeMarkdown escapes markup, and also what GitHub would turn into a link.
func escapeMarkdown(text string) string {
	const markup = "\\`*_[]<>|&~#$@"

	var b strings.Builder
	for i, r := range text {
		endsScheme := strings.HasPrefix(text[i:], "://")
		endsWWW := r == '.' && strings.HasSuffix(text[:i], "www")
		if endsScheme || endsWWW || strings.ContainsRune(markup, r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
