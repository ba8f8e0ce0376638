package topology

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/transform"

	"github.com/kctl/kctl/internal/input/textio"
)

var errTooLarge = fmt.Errorf("the input is larger than the limit of %d GiB", maxInputBytes>>30)

const (
	// minPieceBytes is enough of a long line to tell what it goes on with.
	minPieceBytes = 4096
	peekBytes     = 256
)

// A lineReader yields cleaned input in pieces. A piece is a whole line, unless that is longer than maxLineBytes,
// as a line of JSON may be.
type lineReader struct {
	r       *bufio.Reader
	number  int    // of the line that the last piece belongs to
	partial bool   // that line goes on after the piece
	putBack []byte // the end of the last piece, if it is to be read again
}

func newLineReader(ctx context.Context, r io.Reader) *lineReader {
	bounded := &boundedReader{ctx: ctx, r: r, bytesLeft: maxInputBytes}
	cleaned := transform.NewReader(textio.NewReader(bounded), &cleaner{})
	return &lineReader{r: bufio.NewReaderSize(cleaned, maxLineBytes)}
}

// next returns a piece that is valid until the following call, or io.EOF, or an *InputError.
func (l *lineReader) next() ([]byte, error) {
	putBack := l.putBack
	l.putBack = nil
	if len(putBack) == 0 {
		return l.readPiece(nil)
	}

	// A few bytes from the middle of a line say too little of what follows, so they are joined to the next piece.
	if l.partial && len(putBack) < minPieceBytes {
		return l.readPiece(slices.Clone(putBack))
	}
	return putBack, nil
}

// readPiece reads on to the end of the line or of the buffer, and returns that text after start.
func (l *lineReader) readPiece(start []byte) ([]byte, error) {
	piece, err := l.r.ReadSlice('\n')
	if len(start) > 0 {
		piece = slices.Concat(start, piece)
	}
	atEOF := errors.Is(err, io.EOF)
	if atEOF && len(piece) == 0 {
		return nil, io.EOF
	}

	if !l.partial {
		l.number++
	}
	l.partial = errors.Is(err, bufio.ErrBufferFull)
	if err != nil && !l.partial && !atEOF {
		return nil, &InputError{Line: l.number, Cause: err}
	}
	return piece, nil
}

// unread puts back the end of the last piece.
func (l *lineReader) unread(rest []byte) { l.putBack = rest }

// peek returns the start of the text that follows the last piece. That piece is no longer valid afterwards.
func (l *lineReader) peek() []byte {
	// An error can be ignored here, since next will meet it again.
	text, _ := l.r.Peek(peekBytes)
	return bytes.TrimSpace(text)
}

// tooLongError is for a caller that needs whole lines, and got a partial one.
func (l *lineReader) tooLongError() error {
	return inputErrorf(l.number, "longer than the limit of %d MiB", maxLineBytes>>20)
}

// A boundedReader fails once its context has ended, or once it has read too many bytes.
type boundedReader struct {
	ctx       context.Context
	r         io.Reader
	bytesLeft int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	b.bytesLeft -= int64(n)
	if b.bytesLeft < 0 {
		return 0, errTooLarge
	}
	return n, err
}
