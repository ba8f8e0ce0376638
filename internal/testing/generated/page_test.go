package generated

import (
	"strings"
	"testing"
)

func twoSections() Sections {
	return Sections{Heading: "heading\n", Text: map[string]string{"a": "new a\n", "b": "new b\n"}}
}

func TestOnlyTheMarkedPartsOfAPageAreRewritten(t *testing.T) {
	const (
		stale = "before\n<!-- generated: b a -->\nold\n<!-- end -->\nafter\n"
		want  = "before\n<!-- generated: b a -->\n\nheading\nnew b\nnew a\n\n<!-- end -->\nafter\n"
	)
	for _, page := range []string{stale, want} {
		got, err := twoSections().Fill(page)
		if got != want || err != nil {
			t.Errorf("%q became %q, with the error %v", page, got, err)
		}
	}
}

func TestAPageMustPlaceEverySectionOnce(t *testing.T) {
	for _, tc := range []struct{ page, want string }{
		{"<!-- generated: a -->\n<!-- end -->", `add "b"`},
		{"<!-- generated: a b c -->\n<!-- end -->", `names "c"`},
		{"<!-- generated: a b a -->\n<!-- end -->", `names "a"`},
		{"<!-- generated: a -->\nby hand\n<!-- generated: b -->\n<!-- end -->", "has no <!-- end -->"},
	} {
		_, err := twoSections().Fill(tc.page)
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: got %v, want %s", tc.page, err, tc.want)
		}
	}
}
