package report

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"html"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

// verbose stands for WriteVerbose among the formats.
const verbose Format = "verbose"

func render(t *testing.T, f Format, runs ...*bench.Results) string {
	t.Helper()
	var b strings.Builder
	var err error
	if f == verbose {
		err = WriteVerbose(&b, runs...)
	} else {
		err = Write(&b, f, runs...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func renderComparison(t *testing.T, f Format, c Comparison) string {
	t.Helper()
	var b strings.Builder
	if err := c.Write(&b, f); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// renderProse returns a run in each format that has sentences, without that format's escapes.
func renderProse(t *testing.T, run *bench.Results) []string {
	t.Helper()
	return []string{
		render(t, Table, run),
		render(t, verbose, run),
		strings.ReplaceAll(render(t, Markdown, run), `\`, ""),
		html.UnescapeString(render(t, HTML, run)),
	}
}

func compareBy(t *testing.T, metric Metric, before, after *bench.Results) Comparison {
	t.Helper()
	c, err := CompareBy(metric, before, after)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// flattened has one space between any two words, so that a test does not depend on padding and wrapping.
func flattened(text string) string { return strings.Join(strings.Fields(text), " ") }

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	flat := flattened(got)
	for _, text := range wanted {
		if !strings.Contains(flat, text) {
			t.Errorf("no %q in:\n%.6000s", text, got)
		}
	}
}

func wantNoText(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	flat := flattened(got)
	for _, text := range unwanted {
		if strings.Contains(flat, text) {
			t.Errorf("%q in:\n%.6000s", text, got)
		}
	}
}

func parseCSV(t *testing.T, text string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// wantColumn checks one column of a run's CSV, from the first trial to the last.
func wantColumn(t *testing.T, run *bench.Results, name string, want ...string) {
	t.Helper()
	rows := parseCSV(t, render(t, CSV, run))
	column := slices.Index(rows[0], name)
	if column < 0 {
		t.Fatalf("there is no column %s", name)
	}

	var got []string
	for _, row := range rows[1:] {
		got = append(got, row[column])
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", name, got, want)
	}
}

// parseSVG checks that an image is well formed, and returns the sorted names of its elements, and its text.
func parseSVG(t *testing.T, svg string) (elements []string, text string) {
	t.Helper()
	decoder := xml.NewDecoder(strings.NewReader(svg))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			slices.Sort(elements)
			return elements, text
		}
		if err != nil {
			t.Fatal(err)
		}

		switch token := token.(type) {
		case xml.StartElement:
			elements = appendNew(elements, token.Name.Local)
		case xml.CharData:
			text += strings.TrimSpace(string(token))
		}
	}
}
