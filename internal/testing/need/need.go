// Package need lets a test say that it is slow, or what it needs beside Go.
//
//	func TestKafkaRunsOnHosts(t *testing.T) {
//		need.Slow(t)
//		need.Kafka(t)
//		need.SSH(t)
//
// A test whose need is not met is skipped, with the remedy. Call [Slow] first, so that nobody is told to install
// a program for a test that would not run anyway.
package need

import (
	"fmt"
	"os"
	"testing"
)

// The variables that steer the tests. None begins with KCTL_, which is for kctl's own settings.
const (
	// slowVariable, if 1, runs the slow tests too.
	slowVariable = "TEST_SLOW"
	// strictVariable, if 1, makes a need that is not met a failure.
	strictVariable = "TEST_STRICT"
	// leftOutVariable names a file that gets a line for each test that is skipped because its need is not met.
	leftOutVariable = "TEST_LEFT_OUT"
)

// Slow leaves a test to `make test-all`. It is for a test that takes more than about 10 s.
func Slow(tb testing.TB) {
	tb.Helper()
	if os.Getenv(slowVariable) != "1" {
		tb.Skipf("slow: run `make test-all`, or set %s=1", slowVariable)
	}
}

// require ends the test if there is a problem, which must say how to get what is needed.
func require(tb testing.TB, what string, problem error) {
	tb.Helper()
	if problem == nil {
		return
	}
	reason := fmt.Sprintf("%s: %v", what, problem)
	if os.Getenv(strictVariable) == "1" {
		tb.Fatalf("%s=1, and this test needs %s", strictVariable, reason)
	}
	if err := recordLeftOut(reason); err != nil {
		tb.Fatal(err)
	}
	tb.Skipf("needs %s", reason)
}

// recordLeftOut adds to the list that `make test` prints at its end.
//
// The test cache does not notice that a program has been installed, but it does notice a change in a variable
// that a test has read. Each `make test` names a new file, so a package that left something out is always run again.
func recordLeftOut(reason string) error {
	path := os.Getenv(leftOutVariable)
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, reason)
	return err
}
