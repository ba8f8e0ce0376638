package sim

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../../.."

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// testSource returns the test files of a package, end to end.
func testSource(t *testing.T, dir string) string {
	paths, err := filepath.Glob(filepath.Join(root, dir, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	var source strings.Builder
	for _, path := range paths {
		source.WriteString(readFile(t, path))
	}
	return source.String()
}

// testExists says whether a package has a test, and also the subtest or script if the name has one after a slash.
func testExists(t *testing.T, dir, name string) bool {
	source := testSource(t, dir)
	test, subtest, hasSubtest := strings.Cut(name, "/")
	if !strings.Contains(source, "\nfunc "+test+"(t *testing.T)") {
		return false
	}
	if !hasSubtest || strings.Contains(source, `"`+subtest+`"`) {
		return true
	}
	_, err := os.Stat(filepath.Join(root, dir, "testdata", subtest+".txt"))
	return err == nil
}

func TestEveryFailureStoryNamesTestsThatExist(t *testing.T) {
	page := readFile(t, filepath.Join(root, "docs/failure-stories.md"))
	rows := regexp.MustCompile(`(?m)^\| (KAFKA|etcd).*`).FindAllString(page, -1)
	if len(rows) == 0 {
		t.Fatal("the page has no stories")
	}

	reference := regexp.MustCompile("`([a-z/]+) (Test[^`]*)`")
	for _, row := range rows {
		references := reference.FindAllStringSubmatch(row, -1)
		mentions := strings.Count(row, " Test") + strings.Count(row, "`Test")
		if len(references) == 0 || len(references) != mentions {
			t.Errorf("each test must be written as `package TestName` in: %s", row)
		}
		for _, match := range references {
			dir, name := match[1], match[2]
			if !testExists(t, dir, name) {
				t.Errorf("%s has no %s", dir, name)
			}
		}
	}
}
