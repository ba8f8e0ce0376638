package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/kctl/kctl/internal/input/textio"
)

// Limits on a file.
const (
	maxFileBytes = 4 << 20
	// maxMarks bounds what a parser builds, and how deep it goes, before anything else can be counted.
	maxMarks    = 100_000
	maxDepth    = 32
	maxKeyBytes = 256 // with the keys that it lies within
	// maxTreeBytes bounds a file with its aliases written out. One without any cannot reach it.
	maxTreeBytes = 16 << 20
	valueBytes   = 48 // what a value counts for, beside its text
)

// A table is a parsed file or section. Its values are strings, nil, []any and tables.
type table = map[string]any

// formatOf tells a file's format by its name, or else by its text.
func formatOf(path string, text []byte) string {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".toml":
		return "toml"
	case ".json":
		return "json"
	case ".yaml", ".yml":
		return "yaml"
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return "json"
	}
	return "yaml"
}

// parseFile parses YAML, TOML or JSON into a table with lower-case keys. Every scalar stays
// text as it was written, so that files, variables and flags are read alike.
func parseFile(format string, text []byte, example string) (*yaml.Node, table, error) {
	parse := parseYAML
	switch format {
	case "toml":
		parse = parseTOML
	case "json":
		parse = parseJSON
	}
	root, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	tree, err := new(converter).value(root, "", 0)
	top, ok := tree.(table)
	if err == nil && !ok && tree != nil {
		err = fmt.Errorf("line %d: expected keys with values, such as `%s`", root.Line, example)
	}
	return root, top, err
}

var errEmpty = errors.New("the file is empty; to use the defaults, name no file")

func readText(path string) ([]byte, error) {
	var text []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		text, err = io.ReadAll(io.LimitReader(textio.NewReader(f), maxFileBytes+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	const tooLarge = "too large for a config file, whose limit is %s; give many topics as a topology"
	size, marks := len(text), 0
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for _, mark := range []string{"\n", "\u0085", "\u2028", "\u2029", ",", ".", "[", "{", "- ", "? "} {
		marks += bytes.Count(text, []byte(mark))
	}
	switch {
	case err != nil:
		return nil, err
	case size > maxFileBytes:
		return nil, fmt.Errorf(tooLarge, fmt.Sprint(maxFileBytes>>20, " MiB"))
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("not UTF-8 text; save it as UTF-8")
	case marks > maxMarks:
		return nil, fmt.Errorf(tooLarge, fmt.Sprint(maxMarks, " lines, commas, dots, list dashes and opening brackets"))
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errEmpty
	}
	return text, nil
}

// A converter turns the nodes of any format into a tree, within the limits.
type converter struct{ size int }

func (c *converter) value(n *yaml.Node, path string, depth int) (any, error) {
	switch c.size += valueBytes + len(n.Value); {
	case depth > maxDepth:
		return nil, fmt.Errorf("line %d: nested deeper than the limit of %d levels", n.Line, maxDepth)
	case c.size > maxTreeBytes:
		return nil, fmt.Errorf("line %d: aliases repeat this until the file passes the limit of %d MiB", n.Line, maxTreeBytes>>20)
	case strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"):
		return nil, fmt.Errorf("line %d: %s", n.Line, needsQuotes)
	case n.Kind == yaml.AliasNode:
		return c.value(n.Alias, path, depth+1)
	case n.Kind == yaml.MappingNode:
		return c.table(n, path, depth)
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if items[i], err = c.value(item, path, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	case n.Tag == nullTag:
		return nil, nil
	}
	return n.Value, nil
}

func (c *converter) table(n *yaml.Node, path string, depth int) (table, error) {
	t := table{}
	var merged []any // by YAML's <<
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		name := strings.ToLower(key.Value)
		c.size += len(name)
		switch _, twice := t[name]; {
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: %s", key.Line, needsQuotes)
		case len(path)+len(name) > maxKeyBytes:
			return nil, fmt.Errorf("line %d: a key is longer than the limit of %d bytes", key.Line, maxKeyBytes)
		case twice:
			return nil, fmt.Errorf("line %d: key %q is given twice", key.Line, join(path, name))
		}
		value, err := c.value(n.Content[i+1], join(path, name), depth+1)
		switch list, isList := value.([]any); {
		case err != nil:
			return nil, err
		case key.Tag != "!!merge":
			t[name] = value
		case isList:
			merged = append(merged, list...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		from, ok := other.(table)
		if !ok {
			return nil, fmt.Errorf("line %d: << takes keys with values", n.Line)
		}
		for name, value := range from {
			if _, own := t[name]; !own {
				t[name] = value
			}
		}
	}
	return t, nil
}
