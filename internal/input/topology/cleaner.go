package topology

import (
	"errors"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

var errBinary = errors.New("a zero byte, so this is not UTF-8 text; unpack it, or save it as UTF-8")

// A cleaner undoes what terminals, editors and tickets do to text. It drops escape codes and
// invisible characters, ends lines with \n alone, and turns every kind of space and double quote into ASCII's.
// Tabs stay, since they separate the cells of some tables.
type cleaner struct {
	escape  escapeState
	afterCR bool
}

// An escapeState says how far into a terminal's escape code the text is.
type escapeState int

const (
	inText    escapeState = iota
	inEscape              // after ESC
	inControl             // after ESC [, as in a colour
	inCommand             // after ESC ], as in the caption of a window
)

const (
	escapeChar = 0x1b
	bellChar   = 0x07
)

// Reset implements transform.Transformer.
func (c *cleaner) Reset() { *c = cleaner{} }

// Transform implements transform.Transformer.
func (c *cleaner) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}

		// Nearly all input is printable ASCII, which needs no decoding.
		b := src[read]
		if ' ' <= b && b <= '~' && c.escape == inText && !c.afterCR {
			dst[written] = b
			written++
			read++
			continue
		}

		if b == 0 {
			return written, read, errBinary
		}
		if !atEOF && !utf8.FullRune(src[read:]) {
			return written, read, transform.ErrShortSrc
		}
		r, size := utf8.DecodeRune(src[read:])
		read += size
		if cleaned, keep := c.clean(r); keep {
			written += utf8.EncodeRune(dst[written:], cleaned)
		}
	}
	return written, read, nil
}

// clean returns what a character becomes, and whether it is kept at all.
func (c *cleaner) clean(r rune) (cleaned rune, keep bool) {
	switch {
	case r == '\r' || r == '\n':
		// After a CR, the line has been ended already.
		keep = !c.afterCR
		c.afterCR = r == '\r'
		// The end of a line also ends an escape code, so that a broken code cannot swallow rows.
		c.escape = inText
		return '\n', keep
	case r == escapeChar:
		c.escape = inEscape
		return 0, false
	case c.escape != inText:
		c.escape = c.escape.after(r)
		return 0, false
	}

	c.afterCR = false
	switch {
	case r == '\t':
		return r, true
	case unicode.IsSpace(r):
		return ' ', true
	case r == '“' || r == '”':
		return '"', true
	}
	invisible := unicode.IsControl(r) || unicode.Is(unicode.Cf, r)
	return r, !invisible
}

// after returns the state that follows one more character of an escape code.
func (s escapeState) after(r rune) escapeState {
	switch {
	case s == inEscape && r == '[':
		return inControl
	case s == inEscape && r == ']':
		return inCommand
	case s.endsWith(r):
		return inText
	}
	return s
}

// endsWith reports whether a character is the last of the escape code.
func (s escapeState) endsWith(r rune) bool {
	switch s {
	case inControl:
		return r >= '@'
	case inCommand:
		return r == bellChar
	}
	return r >= '0'
}
