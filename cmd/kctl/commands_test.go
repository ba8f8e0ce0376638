package main

import (
	"context"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

// A scriptCommand is a command that the scripts in testdata can use, beside testscript's own.
// Each is documented by its use, in which "[!]" means that a script may negate it.
type scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)

func scriptCommands() map[string]scriptCommand {
	return map[string]scriptCommand{
		"need": positive(scriptNeeds),

		// Running commands, and reading their output.
		"await":   await,
		"exits":   positive(exits),
		"capture": positive(capture),
		"json":    positive(pickJSON),
		"less":    positive(less),

		// Files.
		"find":    find,
		"digest":  positive(digest),
		"expand":  positive(expand),
		"replace": positive(replace),
		"shorten": positive(shorten),
		"flip":    positive(flip),

		// Processes and ports.
		"gone":      gone,
		"sigkill":   positive(sigkill),
		"cmdline":   positive(cmdline),
		"bystander": positive(bystander),
		"ports":     positive(takePorts),
		"holdports": positive(holdPorts),
		"occupy":    positive(occupy),
		"get":       positive(get),
	}
}

// positive makes a command that cannot be negated.
func positive(run func(ts *testscript.TestScript, args []string)) scriptCommand {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		run(ts, args)
	}
}

// waitTimeout bounds every wait. It is long, since it matters only when a test is about to fail.
const waitTimeout = 90 * time.Second

// waitUntil repeats check until it returns nil, and fails the script if that takes too long.
func waitUntil(ts *testscript.TestScript, check func() error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	ts.Check(wait.Until(ctx, 100*time.Millisecond, check))
}

// compile reads a pattern as testscript does, with ^ and $ matching at each line.
func compile(ts *testscript.TestScript, pattern string) *regexp.Regexp {
	re, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	return re
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

// testKey is the key under which a script's values hold the test that runs it.
type testKey struct{}

// need WHAT...: says that a script is slow, or what it needs beside Go.
func scriptNeeds(ts *testscript.TestScript, args []string) {
	test := ts.Value(testKey{}).(testing.TB)
	for _, what := range args {
		switch what {
		case "slow":
			need.Slow(test)
		case "emulation":
			need.Emulation(test)
		case "zookeeper":
			need.ZooKeeper(test)
		default:
			ts.Fatalf("unknown need %q", what)
		}
	}
}
