package config

import (
	"bytes"
	"fmt"
	"path/filepath"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The formats of a file, by the names that viper has for them.
const (
	formatYAML = "yaml"
	formatTOML = "toml"
	formatJSON = "json"
)

// formatOf tells a file's format by its name, or else by its text.
func formatOf(path string, text []byte) string {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".toml":
		return formatTOML
	case ".json":
		return formatJSON
	case ".yaml", ".yml":
		return formatYAML
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return formatJSON
	}
	return formatYAML
}

// parseFile parses YAML, TOML or JSON into a table with lower-case keys. Every scalar stays
// text as it was written, so that files, variables and flags are read alike.
// If the file has no keys at all, the error offers exampleLine as a line that it should have.
func parseFile(format string, text []byte, exampleLine string) (*yaml.Node, table, error) {
	root, err := parseNodes(format, text)
	if err != nil {
		return nil, nil, err
	}
	value, err := new(converter).convert(root, "", 0)
	if err != nil {
		return root, nil, err
	}
	keys, isTable := value.(table)
	if !isTable && value != nil {
		return root, nil, errorAt(root, "expected keys with values, such as `%s`", exampleLine)
	}
	return root, keys, nil
}

// parseNodes parses any of the formats into YAML's nodes, which keep lines, repeated keys, and numbers as they were
// written. The libraries' own decoders lose all three, and take quadratic time on a wide table.
func parseNodes(format string, text []byte) (*yaml.Node, error) {
	switch format {
	case formatTOML:
		return parseTOML(text)
	case formatJSON:
		return parseJSON(text)
	default:
		return parseYAML(text)
	}
}

// A lineIndex finds the lines of a text. Lines are numbered from 1.
type lineIndex struct {
	text []byte
	ends []int // the offset just past each line's newline
}

func indexLines(text []byte) lineIndex {
	index := lineIndex{text: text}
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		index.ends = append(index.ends, end)
	}
	return index
}

func (x lineIndex) count() int {
	return len(x.ends)
}

// lineAt returns the number of the line that has the byte at an offset, or of the last line if none has.
func (x lineIndex) lineAt(offset int) int {
	linesBefore := sort.SearchInts(x.ends, offset+1)
	return min(linesBefore+1, x.count())
}

// through returns the text from its start to the end of a line.
func (x lineIndex) through(line int) []byte {
	return x.text[:x.ends[line-1]]
}

func (x lineIndex) isIndentedWithTab(line int) bool {
	text := x.through(line)
	if line > 1 {
		text = text[x.ends[line-2]:]
	}
	return bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\t"))
}

// syntaxError also points out white space that may have led to the error, since an editor does not show it.
func (x lineIndex) syntaxError(format string, line int, problem string) error {
	noBreakSpace := bytes.LastIndex(x.through(line), []byte("\u00a0"))
	switch {
	case format == formatYAML && x.isIndentedWithTab(line):
		problem += "; it is indented with a tab, where YAML needs spaces"
	case noBreakSpace >= 0:
		problem += fmt.Sprintf("; line %d has a no-break space, so retype its spaces", x.lineAt(noBreakSpace))
	}
	return fmt.Errorf("not valid %s: line %d: %s", strings.ToUpper(format), line, problem)
}
