package topology

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }

func hasLetter(text string) bool       { return strings.ContainsFunc(text, isLetter) }
func startsWithDigit(text string) bool { return text != "" && isDigit(rune(text[0])) }

func onlyLetters(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !isLetter(r) })
}

func untabbed(line string) string { return strings.ReplaceAll(line, "\t", " ") }

func withoutEmpty(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
}

// matchIfContains returns the submatches of re in a text. It first looks for a part that every match has,
// which spares most lines the cost of a regular expression.
func matchIfContains(re *regexp.Regexp, part, text string) []string {
	if !strings.Contains(text, part) {
		return nil
	}
	return re.FindStringSubmatch(text)
}

func withCommas(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return withCommas(n) + " " + noun + "s"
}
