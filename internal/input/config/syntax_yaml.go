package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"

	needsQuotes = "a value starts with *, ! or {, which have a meaning in YAML; put it in quotes"

	// maxSearchedBytes is the longest text that is parsed again and again to find the line of an error.
	maxSearchedBytes = 64 << 10
)

// yamlErrorPrefix matches how the library's errors start, and captures the line if they name one.
var yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func parseYAML(text []byte) (*yaml.Node, error) {
	root, err := decodeOnlyDocument(text)
	if err != nil {
		return nil, explainYAMLError(text, err)
	}
	return root, nil
}

// decodeOnlyDocument passes over empty documents, and refuses a second one that has content.
func decodeOnlyDocument(text []byte) (*yaml.Node, error) {
	root := &yaml.Node{Tag: nullTag}
	dec := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := dec.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, err
		}

		content := document.Content[0]
		if content.Tag == nullTag {
			continue
		}
		if root.Tag != nullTag {
			return nil, errorAt(&document, "a second document starts here; keep one in a file")
		}
		root = content
	}
}

// explainYAMLError gives one of the library's errors its true line, and leaves any other error as it is.
func explainYAMLError(text []byte, err error) error {
	prefix := yamlErrorPrefix.FindStringSubmatch(err.Error())
	if prefix == nil {
		return err
	}

	// The library names no line, or one at or before the start of the block that has the error.
	lines := indexLines(text)
	line, _ := strconv.Atoi(prefix[1])
	if len(text) <= maxSearchedBytes {
		line = firstLineWithError(lines, err)
	}
	line = min(max(line, 1), lines.count())

	problem := strings.TrimPrefix(err.Error(), prefix[0])
	// This message of the library's quotes the value, which may be a password.
	if strings.Contains(problem, "unknown anchor") {
		problem = needsQuotes
	}
	return lines.syntaxError(formatYAML, line, problem)
}

// firstLineWithError returns the fewest lines from the start of the text that give the same error as all of it.
func firstLineWithError(lines lineIndex, want error) int {
	return 1 + sort.Search(lines.count(), func(i int) bool {
		_, err := decodeOnlyDocument(lines.through(i + 1))
		return err != nil && err.Error() == want.Error()
	})
}
