package config_test

import (
	"fmt"
	"strings"
	"testing"
)

// numbered repeats a format n times. Its first argument counts from 1, and its second from 0.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i+1, i)
	}
	return b.String()
}

// nested returns a value within so many levels of brackets.
func nested(opening, closing string, levels int) string {
	return strings.Repeat(opening, levels) + "1" + strings.Repeat(closing, levels)
}

func letters(n int) string {
	return strings.Repeat("x", n)
}

func TestDeepNestingIsRefused(t *testing.T) {
	const tooDeep = "nested deeper than the limit of 32"
	wantFilesRefused(t, "mine.toml", []badFile{
		{strings.Repeat("a.", 5000) + "a = 1", "line 1: " + tooDeep},
		{"[" + strings.Repeat("a.", 5000) + "a]", tooDeep},
		{"a = " + nested("{a = ", "}", 3000), tooDeep},
		{"a = " + nested("[", "]", 3000), tooDeep},
	})
	wantFilesRefused(t, "mine.yaml", []badFile{
		{nested("{a: ", "}", 3000), tooDeep},
		{strings.Repeat("- ", 3000), tooDeep},
		{"a: &a [*a]", tooDeep},
		{"a: &a {<<: *a}", tooDeep},
	})
	wantFilesRefused(t, "mine.json", []badFile{
		{nested(`{"a":`, "}", 3000), tooDeep},
		{nested("[", "]", 20_000), "line 1: invalid character '[' exceeded max depth"},
	})
}

func TestAliasesThatMultiplyAFileAreRefused(t *testing.T) {
	const tooLarge = "aliases repeat this"
	// Each of nine lines repeats the line before it nine times.
	nineOfPrevious := strings.Repeat("*a%[2]d, ", 9)
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"a0: &a0 x\n" + numbered(9, "a%[1]d: &a%[1]d ["+nineOfPrevious+"]\n"), tooLarge},
		{"a0: &a0 {}\n" + numbered(9, "a%[1]d: &a%[1]d {<<: ["+nineOfPrevious+"]}\n"), tooLarge},
		{"racks: [&a " + letters(1<<16) + strings.Repeat(", *a", 300) + "]", tooLarge},
	})
}

func TestAnOversizedFileKeyOrValueIsRefused(t *testing.T) {
	wantFilesRefused(t, "mine.toml", []badFile{
		{"a = " + strings.Repeat("[", 1<<20), "limit is 100000 lines, commas"},
		{letters(300) + " = 1", "a key is longer than the limit of 256 bytes"},
	})
	wantFilesRefused(t, "mine.yaml", []badFile{
		{"dir: " + letters(4<<20), "limit is 4 MiB"},
		{"dir: " + letters(1<<15), "dir: is longer than the limit of 16384 bytes"},
		{"racks: [" + letters(1025) + "]", "racks[0]: is longer than the limit of 1024 bytes"},
		{"topics: [{name: a, partitions: " + strings.Repeat("9", 1<<16) + "}]", "topics[0].partitions: "},
		{"bench: {limits: {" + numbered(1001, "a%d: %d, ") + "}}", "bench.limits: has more than the limit of 1000"},
		{"bench: {partitions: '" + strings.Repeat("1k,", 1001) + "'}", "has 1001 values, more than the limit of 1000"},
	})
}
