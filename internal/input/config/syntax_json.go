package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

func parseJSON(text []byte) (*yaml.Node, error) {
	lines := indexLines(text)
	err := json.Unmarshal(text, new(json.RawMessage))
	if invalid, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := lines.lineAt(int(invalid.Offset) - 1)
		return nil, lines.syntaxError(formatJSON, line, invalid.Error())
	}

	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	return readJSONValue(dec, lines), nil
}

// readJSONValue reads the next value of a text that is known to be valid, so it meets no errors.
func readJSONValue(dec *json.Decoder, lines lineIndex) *yaml.Node {
	token, _ := dec.Token()
	node := &yaml.Node{
		Kind:  yaml.ScalarNode,
		Value: fmt.Sprint(token),
		Line:  lines.lineAt(int(dec.InputOffset()) - 1),
	}
	switch token {
	case nil:
		node.Tag = nullTag
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
		node.Content = readJSONContent(dec, lines)
	case json.Delim('['):
		node.Kind = yaml.SequenceNode
		node.Content = readJSONContent(dec, lines)
	}
	return node
}

// readJSONContent reads the rest of an object or an array, with its closing bracket.
// An object's keys and values come in turn, which is also how a YAML node holds them.
func readJSONContent(dec *json.Decoder, lines lineIndex) []*yaml.Node {
	var content []*yaml.Node
	for dec.More() {
		content = append(content, readJSONValue(dec, lines))
	}
	_, _ = dec.Token()
	return content
}
