package config

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxDocumentBytes is small, since every results file has a copy.
const maxDocumentBytes = 64 << 10

// A Document is a user's file other than the config. It is read by the same rules, and its faults are given by line.
type Document struct {
	Name, Text string
	root       *yaml.Node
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

// Decode fills a struct whose tags name its keys, as Config's do. The example is of a line that the file should have.
func Decode[T any](d *Document, into *T, example string) error {
	text := []byte(d.Text)
	root, tree, err := parseFile(formatOf(d.Name, text), text, example)
	d.root = root
	if err != nil {
		return &Error{Source: d.Name, Problem: err.Error()}
	}
	err = decoder{layer: layer{kind: fromFile}, set: map[string]layer{}}.section(tree, "", fieldsOf(reflect.ValueOf(into).Elem(), ""))
	if unknown, ok := errors.AsType[unknownKey](err); ok {
		return d.Errorf(unknown.key, "%v", err)
	} else if fault, ok := errors.AsType[*Error](err); ok {
		return d.Errorf(fault.Key, "%s: %s", fault.Key[strings.LastIndex(fault.Key, ".")+1:], fault.Problem)
	}
	return err
}

// Errorf returns an *Error with the line of a key such as "steps[2].who", or of as much of it as the file has.
func (d *Document) Errorf(key, format string, args ...any) error {
	n, line := d.root, max(d.root.Line, 1)
	for _, part := range strings.FieldsFunc(key, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		within := n
		if i, err := strconv.Atoi(part); err == nil && within.Kind == yaml.SequenceNode && i < len(within.Content) {
			n, line = within.Content[i], within.Content[i].Line
		}
		for i := 0; within.Kind == yaml.MappingNode && i < len(within.Content); i += 2 {
			if strings.EqualFold(within.Content[i].Value, part) {
				n, line = within.Content[i+1], within.Content[i].Line
			}
		}
	}
	return layer{fromFile, d.Name}.errorf(fmt.Sprint("line ", line), format, args...)
}
