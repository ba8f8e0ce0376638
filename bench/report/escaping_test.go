package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

// awkwardText is a formula, HTML, Markdown and a terminal's escape code in one.
const awkwardText = "=1<b>|*x*\x1b[2J\n[a](b);@c"

// awkwardRun has awkwardText wherever a user's text can reach a report.
func awkwardRun() *bench.Results {
	run := runOf(sixOf(awkwardText, 10), failure(awkwardText, awkwardText), sixOf(awkwardText, 20))
	edited(run.Trials, func(t *bench.Trial) {
		t.Scenario = awkwardText
		t.Flags = []string{awkwardText}
		t.WorstTopics = []bench.TopicHit{{Topic: awkwardText, Leaderless: 1}}
		t.Replaces = &bench.Trial{Flags: []string{awkwardText}}
	})
	// A second size brings in the plot of recovery against size.
	run.Trials[0].Partitions = 7

	run.Manifest = bench.Manifest{
		Version:  awkwardText,
		Command:  awkwardText,
		Warnings: []string{awkwardText},
		Machine:  bench.Machine{CPU: awkwardText},
		Targets: []bench.Target{{
			Backend:  awkwardText,
			Name:     awkwardText,
			Embedded: true,
			Settings: map[string]string{awkwardText: awkwardText},
		}},
	}
	return run
}

func awkwardComparison() Comparison { return Compare(runOf(sixOf(awkwardText, 10)), awkwardRun()) }

func TestUsersTextStaysTextInHTML(t *testing.T) {
	page := render(t, HTML, awkwardRun())
	wantText(t, page, "1&lt;b&gt;")
	wantNoText(t, page, "1<b>")
}

func TestUsersTextStaysTextInSVG(t *testing.T) {
	elements, text := parseSVG(t, render(t, SVG, awkwardRun()))
	if !slices.Equal(elements, []string{"g", "path", "svg", "text"}) {
		t.Errorf("the image has the elements %q", elements)
	}
	wantText(t, text, "=1<b>|*x*")
}

func TestUsersTextStaysTextInMarkdown(t *testing.T) {
	const escaped = `=1\<b\>\|\*x\*` + "\ufffd" + `\[2J \[a\](b);\@c`

	// The command at the end is in a block of code, which needs no escapes.
	report, _, _ := strings.Cut(render(t, Markdown, awkwardRun()), "To repeat the run")
	for _, got := range []string{report, renderComparison(t, Markdown, awkwardComparison())} {
		uses := strings.Count(got, "=1")
		if uses == 0 || strings.Count(got, escaped) != uses {
			t.Errorf("unescaped Markdown:\n%s", got)
		}
	}
}

func TestUsersTextStaysTextInCSV(t *testing.T) {
	for _, got := range []string{render(t, CSV, awkwardRun()), renderComparison(t, CSV, awkwardComparison())} {
		rows := parseCSV(t, got)
		if len(rows) < 2 {
			t.Fatalf("there is no row below the header: %q", rows)
		}
		for _, field := range slices.Concat(rows...) {
			if strings.HasPrefix(field, "=") || strings.Contains(field, ";@") {
				t.Errorf("a spreadsheet would run %q", field)
			}
		}
	}
}

func TestUsersTextStaysTextInATerminal(t *testing.T) {
	const escape = "\x1b"
	wantNoText(t, render(t, Table, awkwardRun()), escape)
	wantNoText(t, render(t, verbose, awkwardRun()), escape)
	wantNoText(t, render(t, Benchstat, awkwardRun()), escape)
	wantNoText(t, renderComparison(t, Table, awkwardComparison()), escape)
}
