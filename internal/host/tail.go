package host

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"strings"
)

// A Tail follows a log or a trace as it grows. A copy of a Tail reads on independently from the same place.
type Tail struct {
	Host Host
	Path string
	// Final says that no more will be written, so that a last line without a newline counts too.
	Final bool

	offset int64
}

// Skip passes over what has been written, except for the last keep bytes.
func (t *Tail) Skip(keep int64) {
	file, err := t.Host.Open(t.Path)
	if err != nil {
		return
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	t.offset = max(t.offset, size-keep)
}

// Read visits the lines written since the last call, without waiting. A missing file has no lines,
// and a file that has shrunk is read from its start.
func (t *Tail) Read(visit func(line string)) error {
	file, err := t.Host.Open(t.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()

	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size == t.offset {
		return nil
	}
	if size < t.offset {
		t.offset = 0
	}
	if _, err := file.Seek(t.offset, io.SeekStart); err != nil {
		return err
	}
	return t.readLines(bufio.NewReader(file), visit)
}

func (t *Tail) readLines(r *bufio.Reader, visit func(line string)) error {
	for {
		line, err := r.ReadString('\n')
		atEnd := errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return err
		}
		if atEnd && (line == "" || !t.Final) {
			return nil
		}
		t.offset += int64(len(line))
		visit(strings.TrimSuffix(line, "\n"))
	}
}
