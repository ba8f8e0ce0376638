package report

import (
	"io"
)

func (m memo) terminal() string {
	var t terminal
	t.block("Finding: " + m.answer.String())
	t.block(prefixed("Warning: ", m.warnings)...)
	t.tables(m.tables)
	for _, section := range m.sections {
		t.block(append([]string{section.Heading + ":"}, prefixed("- ", section.Items)...)...)
	}
	return t.text.String()
}

func (m memo) markdown() string {
	var text markdown
	text.title(memoTitle)
	text.paragraph(m.answer.String())
	text.list(prefixed("Warning: ", m.warnings))
	text.tables(m.tables)
	for _, section := range m.sections {
		text.heading(section.Heading)
		text.list(section.Items)
	}
	text.paragraph("Measured with " + m.provenance + ". To repeat the run:")
	text.code(m.command)
	return text.String()
}

// A memoPage is what memo.html shows, from top to bottom.
type memoPage struct {
	Title               string
	Headline, Evidence  string
	Warnings            []string
	Tables              []pageMigration
	Sections            []memoSection
	Provenance, Command string
}

func (m memo) writeHTML(w io.Writer) error {
	templates, err := parseTemplates()
	if err != nil {
		return err
	}
	return templates.ExecuteTemplate(w, "memo.html", memoPage{
		Title:      memoTitle,
		Headline:   m.answer.headline,
		Evidence:   m.answer.evidence,
		Warnings:   m.warnings,
		Tables:     pageMigrations(m.tables),
		Sections:   m.sections,
		Provenance: m.provenance,
		Command:    m.command,
	})
}
