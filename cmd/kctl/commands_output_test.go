package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// [!] await PATTERN COMMAND...: repeats a command until it succeeds, with output that matches or does not.
func await(ts *testscript.TestScript, negated bool, args []string) {
	pattern := compile(ts, args[0])
	wantMatch := !negated
	waitUntil(ts, func() error {
		if err := ts.Exec(args[1], args[2:]...); err != nil {
			return err
		}
		if pattern.MatchString(ts.ReadFile("stdout")) != wantMatch {
			return fmt.Errorf("still waiting on %s", pattern)
		}
		return nil
	})
}

// exits CODE COMMAND...: runs a command that must end with this code.
func exits(ts *testscript.TestScript, args []string) {
	want := number(ts, args[0])
	err := ts.Exec(args[1], args[2:]...)
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited || exit.ExitCode() != want {
		ts.Fatalf("got %v, want exit status %d", err, want)
	}
}

// capture VAR PATTERN [FILE]: sets a variable to the pattern's group in the last output, or in a file.
func capture(ts *testscript.TestScript, args []string) {
	variable, pattern := args[0], args[1]
	file := "stdout"
	if len(args) > 2 {
		file = args[2]
	}
	match := compile(ts, pattern).FindStringSubmatch(ts.ReadFile(file))
	if match == nil {
		ts.Fatalf("no match for %s", pattern)
	}
	ts.Setenv(variable, match[1])
}

// json VAR PATH [WANT]: sets a variable to a value of the last output. In a path such as
// nodes.id=1.pid, a list is entered by an index or by a field's value.
func pickJSON(ts *testscript.TestScript, args []string) {
	variable, path := args[0], args[1]
	var value any
	dec := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	dec.UseNumber()
	ts.Check(dec.Decode(&value))

	for step := range strings.SplitSeq(path, ".") {
		value = enterJSON(value, step)
		if value == nil {
			ts.Fatalf("%s: there is no %s", path, step)
		}
	}

	text := fmt.Sprint(value)
	if len(args) > 2 && text != args[2] {
		ts.Fatalf("%s is %s, want %s", path, text, args[2])
	}
	ts.Setenv(variable, text)
}

// enterJSON follows one step of a path into an object or a list, and returns nil if that leads nowhere.
func enterJSON(value any, step string) any {
	if object, isObject := value.(map[string]any); isObject {
		return object[step]
	}
	list, _ := value.([]any)
	name, want, _ := strings.Cut(step, "=")
	for i, item := range list {
		fields, _ := item.(map[string]any)
		if step == strconv.Itoa(i) || fmt.Sprint(fields[name]) == want {
			return item
		}
	}
	return nil
}

// less A B: checks that one number is less than another.
func less(ts *testscript.TestScript, args []string) {
	if number(ts, args[0]) >= number(ts, args[1]) {
		ts.Fatalf("%s is not less than %s", args[0], args[1])
	}
}
