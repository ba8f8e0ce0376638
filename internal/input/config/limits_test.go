package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/input/config"
)

// numbered repeats a format, which gets a count from 1 and the one before it.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i+1, i)
	}
	return b.String()
}

func TestInputPastALimitIsRefusedInAFewWords(t *testing.T) {
	t.Chdir(t.TempDir())
	nest := func(open, end string, n int) string { return strings.Repeat(open, n) + "1" + strings.Repeat(end, n) }
	const deep = "nested deeper than the limit of 32"
	for _, tc := range [][3]string{
		{"toml", strings.Repeat("a.", 5000) + "a = 1", "line 1: " + deep},
		{"toml", "[" + strings.Repeat("a.", 5000) + "a]", deep},
		{"toml", "a = " + nest("{a = ", "}", 3000), deep},
		{"toml", "a = " + nest("[", "]", 3000), deep},
		{"yaml", nest("{a: ", "}", 3000), deep},
		{"yaml", strings.Repeat("- ", 3000), deep},
		{"json", nest(`{"a":`, "}", 3000), deep},
		{"json", nest("[", "]", 20_000), "line 1: invalid character '[' exceeded max depth"},
		{"yaml", "a: &a [*a]", deep},
		{"yaml", "a: &a {<<: *a}", deep},
		{"yaml", "a0: &a0 x\n" + numbered(9, "a%[1]d: &a%[1]d ["+strings.Repeat("*a%[2]d, ", 9)+"]\n"), "aliases repeat this"},
		{"yaml", "a0: &a0 {}\n" + numbered(9, "a%[1]d: &a%[1]d {<<: ["+strings.Repeat("*a%[2]d, ", 9)+"]}\n"), "aliases repeat this"},
		{"yaml", "racks: [&a " + strings.Repeat("x", 1<<16) + strings.Repeat(", *a", 300) + "]", "aliases repeat this"},
		{"toml", "a = " + strings.Repeat("[", 1<<20), "limit is 100000 lines, commas"},
		{"yaml", "dir: " + strings.Repeat("x", 4<<20), "limit is 4 MiB"},
		{"toml", strings.Repeat("x", 300) + " = 1", "a key is longer than the limit of 256 bytes"},
		{"yaml", "dir: " + strings.Repeat("x", 1<<15), "dir: is longer than the limit of 16384 bytes"},
		{"yaml", "racks: [" + strings.Repeat("x", 1025) + "]", "racks[0]: is longer than the limit of 1024 bytes"},
		{"yaml", "topics: [{name: a, partitions: " + strings.Repeat("9", 1<<16) + "}]", "topics[0].partitions: "},
		{"yaml", "bench: {limits: {" + numbered(1001, "a%d: %d, ") + "}}", "bench.limits: has more than the limit of 1000"},
		{"yaml", "bench: {partitions: '" + strings.Repeat("1k,", 1001) + "'}", "has 1001 values, more than the limit of 1000"},
	} {
		_, err := config.Load(input(t, "mine."+tc[0], tc[1]))
		if refused(t, err, tc[2]); err != nil && len(err.Error()) > 1500 {
			t.Errorf("the error with %q has %d bytes", tc[2], len(err.Error()))
		}
	}
}
