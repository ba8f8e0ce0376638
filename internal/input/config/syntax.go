package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	toml "github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v3"
)

// Each format is parsed into YAML's nodes, which keep lines, repeated keys and numbers as they were written.
// The libraries' own decoders lose those, and take quadratic time on a wide table.

const (
	nullTag     = "!!null"
	needsQuotes = "a value starts with *, ! or {, which have a meaning in YAML; put it in quotes"
)

// A source finds the lines of a text.
type source struct {
	text []byte
	ends []int // of each line, with its newline
}

func newSource(text []byte) source {
	s, end := source{text: text}, 0
	for line := range bytes.Lines(text) {
		end += len(line)
		s.ends = append(s.ends, end)
	}
	return s
}

// line returns the number of the line that has the byte at an offset.
func (s source) line(offset int) int { return min(sort.SearchInts(s.ends, offset+1)+1, len(s.ends)) }

// invalid reports a syntax error, and white space that may have led to it and that an editor does not show.
func (s source) invalid(format string, line int, problem string) error {
	text := s.text[:s.ends[line-1]]
	last := text[bytes.LastIndexByte(text[:len(text)-1], '\n')+1:]
	if format == "YAML" && bytes.HasPrefix(bytes.TrimLeft(last, " "), []byte("\t")) {
		problem += "; it is indented with a tab, where YAML needs spaces"
	} else if at := bytes.LastIndex(text, []byte("\u00a0")); at >= 0 {
		problem += fmt.Sprintf("; line %d has a no-break space, so retype its spaces", s.line(at))
	}
	return fmt.Errorf("not valid %s: line %d: %s", format, line, problem)
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func parseYAML(text []byte) (*yaml.Node, error) {
	root, err := decodeYAML(text)
	if err == nil || !yamlError.MatchString(err.Error()) {
		return root, err
	}
	s, prefix := newSource(text), yamlError.FindStringSubmatch(err.Error())
	// The library names no line, or one at or before the start of the block. The true one ends the
	// shortest start of the file that has the same error. A long file would take too long to search so.
	line, _ := strconv.Atoi(prefix[1])
	if len(text) <= 64<<10 {
		line = 1 + sort.Search(len(s.ends), func(i int) bool {
			_, cut := decodeYAML(text[:s.ends[i]])
			return cut != nil && cut.Error() == err.Error()
		})
	}
	problem := strings.TrimPrefix(err.Error(), prefix[0])
	if strings.Contains(problem, "unknown anchor") {
		problem = needsQuotes // the library's message quotes the value, which may be a password
	}
	return nil, s.invalid("YAML", min(max(line, 1), len(s.ends)), problem)
}

func decodeYAML(text []byte) (*yaml.Node, error) {
	root := &yaml.Node{Tag: nullTag}
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case doc.Content[0].Tag == nullTag:
		case root.Tag != nullTag:
			return nil, fmt.Errorf("line %d: a second document starts here; keep one in a file", doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

func parseJSON(text []byte) (*yaml.Node, error) {
	s := newSource(text)
	if err, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, s.invalid("JSON", s.line(int(err.Offset)-1), err.Error())
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	return s.jsonNode(dec), nil
}

// jsonNode reads a value that is known to be valid.
func (s source) jsonNode(dec *json.Decoder) *yaml.Node {
	token, _ := dec.Token()
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token), Line: s.line(int(dec.InputOffset()) - 1)}
	switch token {
	case nil:
		n.Tag = nullTag
	case json.Delim('{'), json.Delim('['):
		if n.Kind = yaml.SequenceNode; n.Value == "{" {
			n.Kind = yaml.MappingNode
		}
		for dec.More() {
			n.Content = append(n.Content, s.jsonNode(dec))
		}
		_, _ = dec.Token()
	}
	return n
}

// A tomlTree gathers the tables that headers and dotted keys add to, in any order.
type tomlTree struct {
	source
	within map[tomlKey]*yaml.Node // tables, and lists of them
}

type tomlKey struct {
	table *yaml.Node
	name  string
}

func parseTOML(text []byte) (*yaml.Node, error) {
	t, root := tomlTree{newSource(text), map[tomlKey]*yaml.Node{}}, &yaml.Node{Kind: yaml.MappingNode}
	var p toml.Parser
	p.Reset(text)
	for current := root; p.NextExpression(); {
		if e := p.Expression(); e.Kind == toml.KeyValue {
			t.add(current, e)
		} else {
			current = t.add(root, e)
		}
	}
	if err, ok := errors.AsType[*toml.ParserError](p.Error()); ok {
		// The library's message may quote the value, which may be a secret.
		line := t.line(min(cap(text)-cap(err.Highlight), len(text)))
		return nil, t.invalid("TOML", line, "expected key = value, with text and durations in quotes")
	}
	return root, p.Error()
}

// add puts a header or a key with its value into a table, and returns the table that a header names.
func (t tomlTree) add(table *yaml.Node, e *toml.Node) *yaml.Node {
	for parts := e.Key(); parts.Next(); {
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: string(parts.Node().Data), Line: t.line(int(parts.Node().Raw.Offset))}
		if parts.IsLast() && e.Kind == toml.KeyValue {
			table.Content = append(table.Content, key, t.value(e.Value(), key.Line))
			break
		}
		next, appends := t.within[tomlKey{table, key.Value}], parts.IsLast() && e.Kind == toml.ArrayTable
		// A name that is used for both a table and a list is added again, and then refused as a repeat.
		if next == nil || parts.IsLast() && appends != (next.Kind == yaml.SequenceNode) {
			if next = (&yaml.Node{Kind: yaml.MappingNode, Line: key.Line}); appends {
				next.Kind = yaml.SequenceNode
			}
			t.within[tomlKey{table, key.Value}], table.Content = next, append(table.Content, key, next)
		}
		if appends {
			next.Content = append(next.Content, &yaml.Node{Kind: yaml.MappingNode, Line: key.Line})
		}
		if table = next; next.Kind == yaml.SequenceNode {
			table = next.Content[len(next.Content)-1]
		}
	}
	return table
}

func (t tomlTree) value(v *toml.Node, line int) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: string(v.Data), Line: line}
	switch items := v.Children(); v.Kind {
	case toml.Array:
		for n.Kind = yaml.SequenceNode; items.Next(); {
			n.Content = append(n.Content, t.value(items.Node(), line))
		}
	case toml.InlineTable:
		for n.Kind = yaml.MappingNode; items.Next(); {
			t.add(n, items.Node())
		}
	case toml.Integer:
		// TOML has 1_000 and 0x10, but no 010 for eight.
		if number, err := strconv.ParseInt(n.Value, 0, 64); err == nil && strings.Trim(n.Value, "+-0123456789") != "" {
			n.Value = strconv.FormatInt(number, 10)
		}
	}
	return n
}
