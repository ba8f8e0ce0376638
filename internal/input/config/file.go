package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/kctl/kctl/internal/input/textio"
)

// Limits on a file's text.
const (
	maxFileBytes = 4 << 20
	// maxPunctuation bounds how much a parser builds and how deep it goes, before the result can be measured.
	maxPunctuation = 100_000
)

var errEmpty = errors.New("the file is empty; to use the defaults, name no file")

// readText returns a file as UTF-8 with Unix line endings, if it is within the limits. Its errors do not name the file.
func readText(path string) ([]byte, error) {
	text, err := readAtMost(path, maxFileBytes+1)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, errTooLarge(maxFileBytes>>20, "MiB")
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("not UTF-8 text; save it as UTF-8")
	}

	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	if countPunctuation(text) > maxPunctuation {
		return nil, errTooLarge(maxPunctuation, "lines, commas, dots, list dashes and opening brackets")
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errEmpty
	}
	return text, nil
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(textio.NewReader(file), limit))
}

// countPunctuation counts everything that can start a new value or level in YAML, TOML or JSON.
func countPunctuation(text []byte) int {
	count := 0
	for _, sign := range []string{"\n", "\u0085", "\u2028", "\u2029", ",", ".", "[", "{", "- ", "? "} {
		count += bytes.Count(text, []byte(sign))
	}
	return count
}

func errTooLarge(limit int, unit string) error {
	return fmt.Errorf("too large for a config file, whose limit is %d %s; give many topics as a topology", limit, unit)
}
