package topology

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/kctl/kctl/internal/input/textio"
)

var (
	errTooLarge = fmt.Errorf("the input is larger than the limit of %d GiB", maxInputBytes>>30)
	errBinary   = errors.New("a zero byte, so this is not UTF-8 text; unpack it, or save it as UTF-8")
)

// lines yields cleaned input a line at a time, and a line that is too long in pieces.
type lines struct {
	r       *bufio.Reader
	number  int    // of the line that the last piece belongs to
	partial bool   // that line goes on after the piece
	pending []byte // the end of the last piece, if it was put back
}

func newLines(ctx context.Context, r io.Reader) *lines {
	text := transform.NewReader(textio.NewReader(&boundedReader{ctx, r, maxInputBytes}), &cleaner{})
	return &lines{r: bufio.NewReaderSize(text, maxLineBytes)}
}

// next returns a piece that is valid until the following call, or io.EOF, or an *InputError.
func (l *lines) next() ([]byte, error) {
	const lookahead = 4096
	pending := l.pending
	l.pending = nil
	if len(pending) > 0 && (!l.partial || len(pending) >= lookahead) {
		return pending, nil
	}
	// A short end of a piece says too little of what follows, so it is joined to the next.
	pending = slices.Clone(pending)
	piece, err := l.r.ReadSlice('\n')
	if len(pending) > 0 {
		piece = append(pending, piece...)
	}
	if errors.Is(err, io.EOF) && len(piece) == 0 {
		return nil, io.EOF
	}
	if !l.partial {
		l.number++
	}
	l.partial = errors.Is(err, bufio.ErrBufferFull)
	if err != nil && !l.partial && !errors.Is(err, io.EOF) {
		return nil, &InputError{l.number, err}
	}
	return piece, nil
}

// unread puts back the end of the last piece.
func (l *lines) unread(rest []byte) { l.pending = rest }

// ahead returns the start of the text after the last piece, which it invalidates.
func (l *lines) ahead() []byte {
	text, _ := l.r.Peek(256) // an error comes again from next
	return bytes.TrimSpace(text)
}

type boundedReader struct {
	ctx  context.Context
	r    io.Reader
	left int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}

// A cleaner undoes what terminals, editors and tickets do to text. It drops escape codes and
// invisible characters, ends lines with \n alone, and makes every space and double quote ASCII's.
// Tabs stay, since they part the cells of some tables.
type cleaner struct {
	escape  escapeState
	afterCR bool
}

type escapeState int

const (
	inText    escapeState = iota
	inEscape              // after ESC
	inControl             // after ESC [, as in a colour
	inCommand             // after ESC ], as in a window's title
)

const esc, bell = 0x1b, 0x07

func (c *cleaner) Reset() { *c = cleaner{} }

func (c *cleaner) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for nSrc < len(src) {
		if len(dst)-nDst < utf8.UTFMax {
			return nDst, nSrc, transform.ErrShortDst
		}
		b := src[nSrc]
		if ' ' <= b && b <= '~' && *c == (cleaner{}) {
			dst[nDst] = b
			nDst, nSrc = nDst+1, nSrc+1
			continue
		}
		if b == 0 {
			return nDst, nSrc, errBinary
		}
		if !atEOF && !utf8.FullRune(src[nSrc:]) {
			return nDst, nSrc, transform.ErrShortSrc
		}
		r, size := utf8.DecodeRune(src[nSrc:])
		nSrc += size
		if r, keep := c.clean(r); keep {
			nDst += utf8.EncodeRune(dst[nDst:], r)
		}
	}
	return nDst, nSrc, nil
}

func (c *cleaner) clean(r rune) (cleaned rune, keep bool) {
	switch {
	case r == '\r' || r == '\n':
		// This also ends an escape code, so that a broken one cannot swallow rows.
		keep = !c.afterCR
		*c = cleaner{afterCR: r == '\r'}
		return '\n', keep
	case r == esc:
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
	return r, !unicode.IsControl(r) && !unicode.Is(unicode.Cf, r)
}

func (s escapeState) after(r rune) escapeState {
	switch {
	case s == inEscape && r == '[':
		return inControl
	case s == inEscape && r == ']':
		return inCommand
	case s == inEscape && r < '0', s == inControl && r < '@', s == inCommand && r != bell:
		return s
	}
	return inText
}
