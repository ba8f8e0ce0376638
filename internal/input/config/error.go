package config

import "fmt"

// An Error is a mistake in the user's input.
type Error struct {
	Source  string // the file, flag or variable; empty for a default
	Key     string // the full key; empty if Source says it all
	Problem string
}

func (e *Error) Error() string {
	text := e.Problem
	if e.Key != "" {
		text = e.Key + ": " + text
	}
	if e.Source != "" {
		text = e.Source + ": " + text
	}
	return text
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

// errorf returns an *Error about a key that this layer gave.
func (l layer) errorf(key, format string, args ...any) error {
	// A variable or a flag sets a single key, so its name is enough.
	if l.kind == fromEnv || l.kind == fromFlag {
		key = ""
	}
	// The problem is cut short because it may quote a value of any length.
	problem := fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))
	return &Error{Source: l.name, Key: key, Problem: problem}
}
