package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
)

func writeJSON[T any](w io.Writer, value T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}

// A table aligns columns. It holds its rows until Flush.
type table struct {
	w *tabwriter.Writer
}

func newTable(w io.Writer, headings ...string) table {
	const padding = 2
	t := table{w: tabwriter.NewWriter(w, 0, 0, padding, ' ', 0)}
	if len(headings) > 0 {
		fmt.Fprintln(t.w, strings.Join(headings, "\t"))
	}
	return t
}

// row prints each cell as fmt does, and an empty one as "-", so that awk finds every column.
func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(fmt.Sprint(cell), "-")
	}
	fmt.Fprintln(t.w, strings.Join(texts, "\t"))
}

// Flush writes the rows.
func (t table) Flush() error {
	return t.w.Flush()
}

// cellIfKnown returns the cell for a number that may be unknown.
func cellIfKnown(n *int64) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

// animated says whether w is a terminal whose user has not asked for plain output.
func animated(w io.Writer) bool {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return false
	}
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// joinIDs joins broker ids with commas.
func joinIDs(brokers []int32) string {
	var text []byte
	for i, id := range brokers {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(id), 10)
	}
	return string(text)
}

// plural returns "1 topic" or "2 topics".
func plural[N ~int | ~int32 | ~int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// shortPath returns path relative to the working directory if it lies below that, and otherwise unchanged.
func shortPath(path string) string {
	workDir, err := os.Getwd()
	if err != nil {
		return path
	}
	relative, err := filepath.Rel(workDir, path)
	if err != nil || !filepath.IsLocal(relative) {
		return path
	}
	return relative
}
