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
		name := strings.TrimSuffix(filepath.Base(path), ".txt")
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			for _, s := range readScript(t, path) {
				got := strings.Join(c.run(parse(t, s.command)), "\n")
				if got != s.want {
					t.Fatalf("%s:%d: %s\ngot:\n%s\nwant:\n%s", path, s.line, s.command, got, s.want)
				}
			}
		})
	}
}

// A step is a command of a script, and what it must print.
type step struct {
	line    int
	command string
	want    string
}

func readScript(t *testing.T, path string) []step {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}

	var steps []step
	inOutput := false
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case line == "":
			inOutput = false
		case inOutput:
			last := &steps[len(steps)-1]
			last.want = strings.TrimSpace(last.want + "\n" + line)
		case line == "----":
			inOutput = true
		case !strings.HasPrefix(line, "#"):
			command, want, _ := strings.Cut(line, " => ")
			steps = append(steps, step{line: i + 1, command: command, want: strings.TrimSpace(want)})
		}
	}
	return steps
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
		key, value, isOption := strings.Cut(field, "=")
		if isOption || strings.HasPrefix(field, "+") {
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

// number returns an option, or a default if the command does not have it.
func (cmd command) number(key string, otherwise int32) int32 {
	if !cmd.has(key) {
		return otherwise
	}
	return cmd.atoi(cmd.options[key])
}

// list reads "1:2:3".
func (cmd command) list(text string) []int32 {
	var ids []int32
	for _, id := range strings.Fields(strings.ReplaceAll(text, ":", " ")) {
		ids = append(ids, cmd.atoi(id))
	}
	return ids
}

// partition reads "orders/0".
func (cmd command) partition(word string) (topic string, index int32) {
	topic, number, _ := strings.Cut(word, "/")
	return topic, cmd.atoi(number)
}
