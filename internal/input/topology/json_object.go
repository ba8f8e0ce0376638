package topology

import (
	"fmt"
	"io"
)

const maxJSONDepth = 64

// An objectReader passes on one JSON object from the input, and leaves the input just after that object.
// A json.Decoder on the input itself would read ahead, and so take away the text that follows.
//
// A Read returns no more than one line. So the input's line number is that of the last thing that the decoder saw.
type objectReader struct {
	in *lineReader

	depth          int
	inString       bool
	afterBackslash bool

	// err is io.EOF after the object. It is kept, since a decoder may drop an error and read again.
	err error
	// buffered counts the bytes since the last call of startValue, all of which the decoder may be holding.
	buffered int
}

// startValue says that the decoder has let go of what it has read so far.
func (o *objectReader) startValue() { o.buffered = 0 }

func (o *objectReader) Read(p []byte) (int, error) {
	if o.err == nil && o.buffered > maxLineBytes {
		o.err = fmt.Errorf("a JSON value is longer than the limit of %d MiB", maxLineBytes>>20)
	}
	if o.err != nil {
		return 0, o.err
	}

	var piece []byte
	piece, o.err = o.in.next()

	var read, written int
	for read < len(piece) && written < len(p) && o.err == nil {
		b := piece[read]
		read++

		switch {
		case o.inString && b == '\n':
			// Only a terminal that wrapped the line can have put a line break into a string.
			continue
		case o.afterBackslash:
			o.afterBackslash = false
		case o.inString:
			o.inString = b != '"'
			o.afterBackslash = b == '\\'
		case b == '"':
			o.inString = true
		case b == '{' || b == '[':
			o.open()
		case b == '}' || b == ']':
			o.close()
		}

		// JSON allows no tab within a string.
		if b == '\t' {
			b = ' '
		}
		p[written] = b
		written++
	}

	o.in.unread(piece[read:])
	o.buffered += read
	return written, nil
}

func (o *objectReader) open() {
	o.depth++
	if o.depth > maxJSONDepth {
		o.err = fmt.Errorf("JSON is nested deeper than the limit of %d", maxJSONDepth)
	}
}

func (o *objectReader) close() {
	o.depth--
	if o.depth == 0 {
		o.err = io.EOF
	}
}
