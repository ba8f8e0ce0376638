package config

import (
	"fmt"
	"strings"
)

// An Error is a fault in the user's input.
type Error struct {
	Source  string // the file, flag or variable; empty for a default
	Key     string // dotted; empty if Source says it all
	Problem string
}

func (e *Error) Error() string {
	text := e.Problem
	for _, prefix := range []string{e.Key, e.Source} {
		if prefix != "" {
			text = prefix + ": " + text
		}
	}
	return text
}

// A layer is one place that settings come from.
type layer struct {
	kind layerKind
	name string // of the file, variable or flag
}

type layerKind int

const (
	fromDefault layerKind = iota
	fromFile
	fromEnv
	fromFlag
)

func (l layer) errorf(key, format string, args ...any) error {
	if l.kind == fromEnv || l.kind == fromFlag {
		key = ""
	}
	// A problem may quote a value of any length.
	return &Error{Source: l.name, Key: key, Problem: fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))}
}

// origin remembers where settings came from.
type origin struct {
	file string
	keys map[string]layer
}

// of returns the layer that set key, or the list or map that key is part of.
func (o origin) of(key string) layer {
	for {
		if l, ok := o.keys[key]; ok {
			return l
		}
		end := strings.LastIndexAny(key, ".[")
		if end < 0 {
			return layer{}
		}
		key = key[:end]
	}
}

// Errorf returns an *Error that names where key came from: the file, the flag or the variable.
// A key that nothing set is reported against the file, if there is one.
func (c *Config) Errorf(key, format string, args ...any) error {
	from := c.origin.of(key)
	if from.kind == fromDefault {
		from.name = c.origin.file
	}
	return from.errorf(key, format, args...)
}

// IsSet says whether the file, a variable or a flag gave key a value.
func (c *Config) IsSet(key string) bool { return c.origin.of(key).kind != fromDefault }

// Suggest returns `; did you mean "x"?` for the choice nearest to word, or "" if none is near.
func Suggest(word string, choices []string) string {
	best := nearest(word, choices)
	if best == "" {
		return ""
	}
	return didYouMean(best)
}

func didYouMean(choice string) string { return fmt.Sprintf("; did you mean %q?", choice) }

// nearest returns the choice nearest to word, or "" if none is near.
func nearest(word string, choices []string) string {
	word = strings.ToLower(word)
	best, least := "", max(1, (len(word)+1)/3)+1
	for _, choice := range choices {
		if d := distance(word, strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	for _, choice := range choices {
		if best == "" && len(word) >= 3 && len(choice) >= 3 && (strings.Contains(choice, word) || strings.HasPrefix(word, choice)) {
			best = choice
		}
	}
	return best
}

// Hint suggests the nearest choice, or else lists them all.
func Hint(word string, choices []string) string {
	if near := Suggest(word, choices); near != "" || len(choices) == 0 {
		return near
	}
	return "; choose from " + strings.Join(choices, ", ")
}

// distance counts the insertions, deletions, replacements and swaps that turn a into b.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			replace := last[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
