package config

import (
	"errors"
	"strconv"
	"strings"

	toml "github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v3"
)

// A tomlBuilder turns TOML's expressions into YAML's nodes.
type tomlBuilder struct {
	lines lineIndex
	// opened has each table, or list of tables, that a header or a dotted key has named.
	// Later headers and keys may add to it, in any order.
	opened map[tomlPlace]*yaml.Node
}

// A tomlPlace is one name within one table.
type tomlPlace struct {
	parent *yaml.Node
	name   string
}

func parseTOML(text []byte) (*yaml.Node, error) {
	b := tomlBuilder{lines: indexLines(text), opened: map[tomlPlace]*yaml.Node{}}
	root := &yaml.Node{Kind: yaml.MappingNode}
	current := root

	var parser toml.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		expression := parser.Expression()
		switch expression.Kind {
		case toml.KeyValue:
			b.addKeyValue(current, expression)
		case toml.ArrayTable:
			current = b.appendTable(root, expression)
		default:
			current = b.openTable(root, expression)
		}
	}

	if invalid, ok := errors.AsType[*toml.ParserError](parser.Error()); ok {
		// Highlight is a slice of the text, so its capacity tells where it starts.
		offset := min(cap(text)-cap(invalid.Highlight), len(text))
		// The library's own message may quote the value, which may be a secret.
		const problem = "expected key = value, with text and durations in quotes"
		return nil, b.lines.syntaxError(formatTOML, b.lines.lineAt(offset), problem)
	}
	return root, parser.Error()
}

// addKeyValue adds `a.b.c = value` to a table.
func (b tomlBuilder) addKeyValue(within *yaml.Node, expression *toml.Node) {
	parent, key := b.descend(within, expression)
	parent.Content = append(parent.Content, key, b.valueNode(expression.Value(), key.Line))
}

// openTable returns the table that the header `[a.b.c]` names.
func (b tomlBuilder) openTable(root *yaml.Node, header *toml.Node) *yaml.Node {
	parent, key := b.descend(root, header)
	return b.child(parent, key, yaml.MappingNode)
}

// appendTable returns the new table that the header `[[a.b.c]]` adds to a list.
func (b tomlBuilder) appendTable(root *yaml.Node, header *toml.Node) *yaml.Node {
	parent, key := b.descend(root, header)
	list := b.child(parent, key, yaml.SequenceNode)
	item := &yaml.Node{Kind: yaml.MappingNode, Line: key.Line}
	list.Content = append(list.Content, item)
	return item
}

// descend follows all but the last part of an expression's dotted key.
// It returns the table that it arrives at, and that last part.
func (b tomlBuilder) descend(from *yaml.Node, expression *toml.Node) (parent, lastKey *yaml.Node) {
	keys := b.keyParts(expression)
	last := len(keys) - 1

	parent = from
	for _, key := range keys[:last] {
		existing := b.opened[tomlPlace{parent: parent, name: key.Value}]
		if existing != nil && existing.Kind == yaml.SequenceNode {
			// Within a dotted key, the name of a list of tables means its latest table.
			parent = existing.Content[len(existing.Content)-1]
		} else {
			parent = b.child(parent, key, yaml.MappingNode)
		}
	}
	return parent, keys[last]
}

func (b tomlBuilder) keyParts(expression *toml.Node) []*yaml.Node {
	var keys []*yaml.Node
	parts := expression.Key()
	for parts.Next() {
		part := parts.Node()
		line := b.lines.lineAt(int(part.Raw.Offset))
		keys = append(keys, &yaml.Node{Kind: yaml.ScalarNode, Value: string(part.Data), Line: line})
	}
	return keys
}

// child returns the table or list that a key names within a parent, and adds it if it is new.
// A name that is used for both a table and a list is added twice, and is later refused as a repeated key.
func (b tomlBuilder) child(parent, key *yaml.Node, kind yaml.Kind) *yaml.Node {
	place := tomlPlace{parent: parent, name: key.Value}
	existing := b.opened[place]
	if existing != nil && existing.Kind == kind {
		return existing
	}
	added := &yaml.Node{Kind: kind, Line: key.Line}
	b.opened[place] = added
	parent.Content = append(parent.Content, key, added)
	return added
}

func (b tomlBuilder) valueNode(value *toml.Node, line int) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: string(value.Data), Line: line}
	children := value.Children()
	switch value.Kind {
	case toml.Array:
		node.Kind = yaml.SequenceNode
		for children.Next() {
			node.Content = append(node.Content, b.valueNode(children.Node(), line))
		}
	case toml.InlineTable:
		node.Kind = yaml.MappingNode
		for children.Next() {
			b.addKeyValue(node, children.Node())
		}
	case toml.Integer:
		node.Value = asDecimal(node.Value)
	}
	return node
}

// asDecimal rewrites TOML's 1_000 and 0x10 as plain digits.
// Plain digits are left alone, because Go would read 010 as eight and TOML has no such form.
func asDecimal(integer string) string {
	if strings.Trim(integer, "+-0123456789") == "" {
		return integer
	}
	n, err := strconv.ParseInt(integer, 0, 64)
	if err != nil {
		return integer
	}
	return strconv.FormatInt(n, 10)
}
