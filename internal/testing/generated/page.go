// Package generated keeps up the generated parts of the docs: the reference of commands and keys, and the results.
//
// A page marks each such part, and names the sections that go into it:
//
//	<!-- generated: bench tune -->
//	...
//	<!-- end -->
//
// The rest of the page is written by hand. A test fails while a page is stale.
// `make docs` rewrites the reference, and `make results` the results.
package generated

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Sections holds the Markdown that a page must contain.
type Sections struct {
	// Heading opens each generated part, as the first lines of a table do.
	Heading string
	// Text has each section by its name.
	Text map[string]string
}

const endMarker = "<!-- end -->"

var generatedPart = regexp.MustCompile(`(?s)(<!-- generated: ([^>]*) -->)\n.*?` + endMarker)

// Fill returns the page with its generated parts rewritten. The page must name every section exactly once,
// so that a new command or a new section of keys cannot be left out.
func (s Sections) Fill(page string) (string, error) {
	if err := s.checkMarkers(page); err != nil {
		return "", err
	}
	return generatedPart.ReplaceAllStringFunc(page, s.rewrite), nil
}

func (s Sections) checkMarkers(page string) error {
	unplaced := maps.Clone(s.Text)
	for _, part := range generatedPart.FindAllStringSubmatch(page, -1) {
		if strings.Count(part[0], "<!-- generated:") > 1 {
			return fmt.Errorf("%s has no %s", part[1], endMarker)
		}
		for name := range strings.FieldsSeq(part[2]) {
			if _, ok := unplaced[name]; !ok {
				return fmt.Errorf("%s names %q, which does not exist or is named twice", part[1], name)
			}
			delete(unplaced, name)
		}
	}
	if len(unplaced) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(unplaced)), " ")
		return fmt.Errorf("add %q to one of the page's <!-- generated: ... --> markers", names)
	}
	return nil
}

// rewrite returns one generated part with its markers.
func (s Sections) rewrite(part string) string {
	match := generatedPart.FindStringSubmatch(part)
	marker, names := match[1], match[2]

	body := s.Heading
	for name := range strings.FieldsSeq(names) {
		body += s.Text[name]
	}
	return marker + "\n\n" + strings.TrimSpace(body) + "\n\n" + endMarker
}
