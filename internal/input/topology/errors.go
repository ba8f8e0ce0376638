package topology

import (
	"errors"
	"fmt"
)

// An InputError is a mistake in a file or in a setting, so trying again cannot help.
type InputError struct {
	Line  int // from 1, or 0 if the mistake is in no one line
	Cause error
}

func (e *InputError) Error() string { return linePrefix(e.Line) + e.Cause.Error() }
func (e *InputError) Unwrap() error { return e.Cause }

// noLine is the line number of what is in no one line of the input.
const noLine = 0

func inputErrorf(line int, format string, args ...any) error {
	return &InputError{Line: line, Cause: fmt.Errorf(format, args...)}
}

// withLine makes err an InputError on a line, unless it is an InputError already.
func withLine(line int, err error) error {
	if _, ok := errors.AsType[*InputError](err); ok {
		return err
	}
	return &InputError{Line: line, Cause: err}
}

func linePrefix(line int) string {
	if line == noLine {
		return ""
	}
	return fmt.Sprintf("line %d: ", line)
}
