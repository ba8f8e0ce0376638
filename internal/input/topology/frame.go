package topology

import (
	"fmt"
	"io"
)

const maxDepth = 64

// A frame reads one JSON object out of lines, and leaves them just after it. A Read returns no
// more than a line, so the lines' number is that of the last thing that a decoder has seen.
type frame struct {
	in               *lines
	depth            int
	inString, escape bool
	err              error // io.EOF after the object. It lasts, as a decoder may drop one and read again.
	unparsed         int   // bytes since the last call of parsed
}

// parsed says that the decoder has let go of what it read.
func (f *frame) parsed() { f.unparsed = 0 }

func (f *frame) Read(p []byte) (int, error) {
	if f.err == nil && f.unparsed > maxLineBytes {
		f.err = fmt.Errorf("a JSON value is longer than the limit of %d MiB", maxLineBytes>>20)
	}
	if f.err != nil {
		return 0, f.err
	}
	var piece []byte
	piece, f.err = f.in.next()
	n, used := 0, 0
	for ; used < len(piece) && n < len(p) && f.err == nil; used++ {
		b := piece[used]
		if b == '\t' {
			b = ' ' // JSON allows no tab within a string
		}
		switch {
		case f.inString && b == '\n':
			continue // only a terminal that wrapped the line can have put it there
		case f.escape:
			f.escape = false
		case f.inString:
			f.inString, f.escape = b != '"', b == '\\'
		case b == '"':
			f.inString = true
		case b == '{' || b == '[':
			if f.depth++; f.depth > maxDepth {
				f.err = fmt.Errorf("JSON is nested deeper than the limit of %d", maxDepth)
			}
		case b == '}' || b == ']':
			if f.depth--; f.depth == 0 {
				f.err = io.EOF
			}
		}
		p[n] = b
		n++
	}
	f.in.unread(piece[used:])
	f.unparsed += used
	return n, nil
}
