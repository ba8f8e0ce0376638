package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

// threeDigits rounds to three significant digits, but keeps a whole part and at most two decimals.
func threeDigits(v float64) string {
	switch {
	case v >= 99.95:
		return strconv.FormatFloat(v, 'f', 0, 64)
	case v >= 9.995:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}

// factor is threeDigits for a ratio, which must not round to 0.
func factor(v float64) string {
	if v > 0 && v < 0.0995 {
		return strconv.FormatFloat(v, 'f', 1-int(math.Floor(math.Log10(v))), 64)
	}
	return threeDigits(v)
}

// scaled returns milliseconds as a number of at most four characters, and its unit.
func scaled(ms float64) (number, unit string) {
	switch {
	case ms < 999.5:
		return threeDigits(ms), "ms"
	case ms < 9_999_500:
		return threeDigits(ms / 1000), "s"
	}
	return threeDigits(ms / 3_600_000), "h"
}

func duration(ms float64) string {
	if ms == 0 {
		return "0"
	}
	number, unit := scaled(ms)
	return number + unit
}

// durationSpan writes a unit once if both ends share it.
func durationSpan(lo, hi float64) string {
	from, fromUnit := scaled(lo)
	to, toUnit := scaled(hi)
	if fromUnit == toUnit {
		fromUnit = ""
	}
	return from + fromUnit + "-" + to + toUnit
}

func byteSize(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func count(n int) string { return humanize.Comma(int64(n)) }

// shortCount writes a size as --partitions takes it.
func shortCount(n int) string {
	switch {
	case n >= 1_000_000:
		return humanize.FtoaWithDigits(float64(n)/1e6, 1) + "m"
	case n >= 1000:
		return humanize.FtoaWithDigits(float64(n)/1e3, 1) + "k"
	}
	return strconv.Itoa(n)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	switch {
	case strings.HasSuffix(noun, "s"):
		noun += "e"
	case strings.HasSuffix(noun, "y"):
		noun = strings.TrimSuffix(noun, "y") + "ie"
	}
	return count(n) + " " + noun + "s"
}

// series joins items as "a, b and c".
func series(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

func prefixed(prefix string, lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = prefix + line
	}
	return out
}

// ifSet formats v, unless it is the zero that stands for "not recorded".
func ifSet[T comparable](v T, format func(T) string) string {
	var zero T
	if v == zero {
		return ""
	}
	return format(v)
}

// appendNew appends those items that list does not have yet.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// clean makes one line of users' text, with nothing in it that a terminal or a parser would obey.
func clean(s string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.Join(strings.Fields(s), " "))
}
