package rules_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// TestScripts runs the stories in testdata. A command prints nothing, unless what it must print
// follows it: after " => " on its line, or after a line "----" and up to an empty line.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			c, lines := newCluster(t), strings.Split(string(text)+"\n\n", "\n")
			for i := 0; i < len(lines); i++ {
				line, want, _ := strings.Cut(lines[i], " => ")
				if line == "" || line[0] == '#' {
					continue
				}
				number := i + 1
				if lines[i+1] == "----" {
					for i += 2; lines[i] != ""; i++ {
						want += lines[i] + "\n"
					}
				}
				if got := strings.Join(c.run(parse(t, line)), "\n"); got != strings.TrimSpace(want) {
					t.Fatalf("%s:%d: %s\ngot:\n%s\nwant:\n%s", path, number, line, got, want)
				}
			}
		})
	}
}

// A command is a verb, words, options (key=value) and switches (+key).
type command struct {
	t       *testing.T
	verb    string
	words   []string
	options map[string]string
}

func parse(t *testing.T, line string) command {
	fields := strings.Fields(line)
	cmd := command{t: t, verb: fields[0], options: map[string]string{}}
	for _, field := range fields[1:] {
		if key, value, ok := strings.Cut(field, "="); ok || field[0] == '+' {
			cmd.options[strings.TrimPrefix(key, "+")] = value
		} else {
			cmd.words = append(cmd.words, strings.Trim(field, `"`))
		}
	}
	return cmd
}

func (cmd command) has(key string) bool {
	_, ok := cmd.options[key]
	return ok
}

func (cmd command) atoi(text string) int32 {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		cmd.t.Fatalf("%s: %v", cmd.verb, err)
	}
	return int32(n)
}

func (cmd command) number(key string, otherwise int32) int32 {
	if !cmd.has(key) {
		return otherwise
	}
	return cmd.atoi(cmd.options[key])
}

// list reads "1:2:3".
func (cmd command) list(text string) (ids []int32) {
	for id := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' }) {
		ids = append(ids, cmd.atoi(id))
	}
	return ids
}

// partition reads "orders/0".
func (cmd command) partition(word string) (string, int32) {
	name, index, _ := strings.Cut(word, "/")
	return name, cmd.atoi(index)
}
