package config

import (
	"fmt"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file once it is parsed.
const (
	maxDepth = 32
	// maxKeyBytes bounds a full key, with the sections that it lies within.
	maxKeyBytes = 256
	// maxTreeBytes bounds a file with its aliases written out. A file without aliases cannot reach it.
	maxTreeBytes = 16 << 20
	// valueOverheadBytes is what each value counts towards maxTreeBytes, beside its text.
	valueOverheadBytes = 48
)

// A table is a parsed file or section, in the untyped form that viper works with.
// Each of its values is a string, nil, a table, or a []any of those.
type table = map[string]any

// put stores a value under a full key such as "bench.trials", and adds the section if need be.
func put(top table, key string, value any) {
	section, name, nested := strings.Cut(key, ".")
	if !nested {
		top[key] = value
		return
	}
	if top[section] == nil {
		top[section] = table{}
	}
	top[section].(table)[name] = value
}

// A converter turns the nodes that any format was parsed into to tables and lists, within the limits.
type converter struct {
	totalBytes int
}

// convert returns the value of a node, which lies at key and within depth other nodes.
func (c *converter) convert(n *yaml.Node, key string, depth int) (any, error) {
	c.totalBytes += valueOverheadBytes + len(n.Value)
	if err := c.checkNode(n, depth); err != nil {
		return nil, err
	}

	switch {
	case n.Kind == yaml.AliasNode:
		return c.convert(n.Alias, key, depth+1)
	case n.Kind == yaml.MappingNode:
		return c.convertMapping(n, key, depth)
	case n.Kind == yaml.SequenceNode:
		return c.convertSequence(n, key, depth)
	case n.Tag == nullTag:
		return nil, nil
	default:
		return n.Value, nil
	}
}

func (c *converter) checkNode(n *yaml.Node, depth int) error {
	hasCustomTag := strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!")
	switch {
	case depth > maxDepth:
		return errorAt(n, "nested deeper than the limit of %d levels", maxDepth)
	case c.totalBytes > maxTreeBytes:
		return errorAt(n, "aliases repeat this until the file passes the limit of %d MiB", maxTreeBytes>>20)
	case hasCustomTag:
		return errorAt(n, needsQuotes)
	}
	return nil
}

func (c *converter) convertSequence(sequence *yaml.Node, key string, depth int) ([]any, error) {
	items := make([]any, len(sequence.Content))
	for i, node := range sequence.Content {
		item, err := c.convert(node, key, depth+1)
		if err != nil {
			return nil, err
		}
		items[i] = item
	}
	return items, nil
}

func (c *converter) convertMapping(mapping *yaml.Node, section string, depth int) (table, error) {
	converted := table{}
	var toMerge []any // the values of YAML's merge key, <<
	for keyNode, valueNode := range pairsIn(mapping) {
		name := strings.ToLower(keyNode.Value)
		c.totalBytes += len(name)
		if err := checkKey(keyNode, section, name, converted); err != nil {
			return nil, err
		}
		value, err := c.convert(valueNode, join(section, name), depth+1)
		if err != nil {
			return nil, err
		}

		list, isList := value.([]any)
		switch {
		case keyNode.Tag != mergeTag:
			converted[name] = value
		case isList:
			toMerge = append(toMerge, list...)
		default:
			toMerge = append(toMerge, value)
		}
	}

	for _, value := range toMerge {
		other, isTable := value.(table)
		if !isTable {
			return nil, errorAt(mapping, "<< takes keys with values")
		}
		addMissing(converted, other)
	}
	return converted, nil
}

// checkKey refuses a name that cannot be added to a section which has these keys so far.
func checkKey(keyNode *yaml.Node, section, name string, soFar table) error {
	_, repeated := soFar[name]
	switch {
	case keyNode.Kind != yaml.ScalarNode:
		return errorAt(keyNode, needsQuotes)
	case len(section)+len(name) > maxKeyBytes:
		return errorAt(keyNode, "a key is longer than the limit of %d bytes", maxKeyBytes)
	case repeated:
		return errorAt(keyNode, "key %q is given twice", join(section, name))
	}
	return nil
}

func addMissing(into, from table) {
	for name, value := range from {
		if _, present := into[name]; !present {
			into[name] = value
		}
	}
}

// pairsIn yields the key and the value of each entry of a mapping.
func pairsIn(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}
