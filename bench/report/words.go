package report

import (
	"strings"
	"unicode"
)

// plural writes a count with its noun, as in "1 process" or "2 processes".
func plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		return count(n) + " " + noun + "es"
	case strings.HasSuffix(noun, "y"):
		return count(n) + " " + strings.TrimSuffix(noun, "y") + "ies"
	}
	return count(n) + " " + noun + "s"
}

// andList joins items as "a, b and c".
func andList(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// joinSentences skips those that are empty.
func joinSentences(sentences ...string) string { return strings.Join(withoutEmpty(sentences), " ") }

// commaList joins the items that are not empty, as "a, b, c".
func commaList(items ...string) string { return strings.Join(withoutEmpty(items), ", ") }

func withoutEmpty(texts []string) []string {
	return filter(texts, func(text string) bool { return text != "" })
}

func prefixed(prefix string, lines []string) []string {
	out := make([]string, len(lines))
	for i, text := range lines {
		out[i] = prefix + text
	}
	return out
}

// ifSet formats v, unless it is the zero that stands for "not recorded". Then it returns "".
func ifSet[T int | int64 | float64](v T, format func(T) string) string {
	if v == 0 {
		return ""
	}
	return format(v)
}

// textIf returns text if it applies, and otherwise "".
func textIf(applies bool, text string) string {
	if !applies {
		return ""
	}
	return text
}

// clean makes one line of a user's text, with nothing in it that a terminal or a parser would obey.
func clean(s string) string {
	oneLine := strings.Join(strings.Fields(s), " ")
	return strings.Map(visibleRune, oneLine)
}

func visibleRune(r rune) rune {
	if !unicode.IsGraphic(r) {
		return unicode.ReplacementChar
	}
	return r
}
