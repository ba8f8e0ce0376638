package config

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxDocumentBytes is small, since every results file has a copy of its documents.
const maxDocumentBytes = 64 << 10

// A Document is a user's file other than the config, such as a scenario.
// It is read by the same rules, and its mistakes are reported by line.
type Document struct {
	Name string
	Text string
	root *yaml.Node // set by Decode
}

// ReadDocument reads a file's text.
func ReadDocument(path string) (*Document, error) {
	text, err := readText(path)
	switch {
	case errors.Is(err, errEmpty):
		return nil, &Error{Source: path, Problem: "the file is empty"}
	case err != nil:
		return nil, &Error{Source: path, Problem: err.Error()}
	case len(text) > maxDocumentBytes:
		return nil, &Error{Source: path, Problem: fmt.Sprintf("larger than the limit of %d KiB", maxDocumentBytes>>10)}
	}
	return &Document{Name: path, Text: string(text)}, nil
}

// Decode fills a struct whose tags name its keys, as Config's do.
// If the file has no keys at all, the error offers exampleLine as a line that it should have.
func Decode[T any](d *Document, into *T, exampleLine string) error {
	text := []byte(d.Text)
	root, keys, err := parseFile(formatOf(d.Name, text), text, exampleLine)
	d.root = root
	if err != nil {
		return &Error{Source: d.Name, Problem: err.Error()}
	}

	dec := decoder{from: layer{kind: fromFile}, given: map[string]layer{}}
	err = dec.decodeSection("", fieldsOf(reflect.ValueOf(into).Elem(), ""), keys)
	if unknown, ok := errors.AsType[*unknownKeyError](err); ok {
		return d.Errorf(unknown.key, "%v", err)
	}
	if mistake, ok := errors.AsType[*Error](err); ok {
		lastName := mistake.Key[strings.LastIndex(mistake.Key, ".")+1:]
		return d.Errorf(mistake.Key, "%s: %s", lastName, mistake.Problem)
	}
	return err
}

// Errorf returns an *Error with the line of a key such as "steps[2].who".
func (d *Document) Errorf(key, format string, args ...any) error {
	file := layer{kind: fromFile, name: d.Name}
	return file.errorf(fmt.Sprint("line ", d.lineOf(key)), format, args...)
}

// lineOf returns the line of a key, or of as much of the key as the file has.
func (d *Document) lineOf(key string) int {
	isSeparator := func(r rune) bool { return strings.ContainsRune(".[]", r) }
	node := d.root
	line := max(d.root.Line, 1)
	for _, part := range strings.FieldsFunc(key, isSeparator) {
		if child, childLine := findChild(node, part); child != nil {
			node = child
			line = childLine
		}
	}
	return line
}

// findChild returns the item of a list at an index, or the value of a mapping at a key, and the line on which
// that item or key starts. It returns nil if there is none.
func findChild(parent *yaml.Node, indexOrKey string) (child *yaml.Node, line int) {
	switch parent.Kind {
	case yaml.SequenceNode:
		i, err := strconv.Atoi(indexOrKey)
		if err == nil && i >= 0 && i < len(parent.Content) {
			return parent.Content[i], parent.Content[i].Line
		}
	case yaml.MappingNode:
		for key, value := range pairsIn(parent) {
			if strings.EqualFold(key.Value, indexOrKey) {
				return value, key.Line
			}
		}
	}
	return nil, 0
}
