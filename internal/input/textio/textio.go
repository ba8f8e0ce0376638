// Package textio reads users' text files, in the encodings in which editors and shells save them.
package textio

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r's text as UTF-8, without a byte-order mark.
// The text is read as UTF-16 if its byte-order mark says so, and is otherwise passed on as it is.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
