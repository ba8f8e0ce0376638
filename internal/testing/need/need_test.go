package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// childVariable is set for the process that runChild starts.
const childVariable = "TEST_NEED_CHILD"

func TestChild(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		t.Skip("the other tests run this one, in a process of its own")
	}
	t.Run("slow", func(t *testing.T) { Slow(t) })
	t.Run("kcat", func(t *testing.T) { Kcat(t) })
	t.Run("ssh", func(t *testing.T) { SSH(t) })
	for _, target := range []string{"etcd", "zk:log", "kafka"} {
		t.Run(target, func(t *testing.T) { Backend(t, target) })
	}
}

// runChild returns the output of TestChild, which gets no variables but the given ones, and so no PATH.
func runChild(t *testing.T, env ...string) (string, error) {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestChild$")
	child.Env = append([]string{childVariable + "=1"}, env...)
	out, err := child.CombinedOutput()
	return string(out), err
}

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestMissingProgramSkipsOnlyItsTestsAndIsRecordedWithTheRemedy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "left-out")
	out, err := runChild(t, leftOutVariable+"="+path)
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	wantAll(t, out, "SKIP: TestChild/slow", "SKIP: TestChild/kcat", "SKIP: TestChild/zk:log", "PASS: TestChild/etcd")

	leftOut, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wantAll(t, string(leftOut),
		"kcat: kcat is not installed; run `sudo apt-get install kcat`\n",
		"OpenSSH: ssh is not installed; run `sudo apt-get install openssh-client openssh-server`\n",
		"ZooKeeper: java is not installed; run `",
		"Kafka: java is not installed; run `")
	lines := strings.Count(string(leftOut), "\n")
	if lines != 4 {
		t.Errorf("got %d lines, want one for each test that lacks a program:\n%s", lines, leftOut)
	}
}

func TestMissingProgramFailsWhenStrict(t *testing.T) {
	out, err := runChild(t, strictVariable+"=1")
	if err == nil {
		t.Error("the tests passed")
	}
	wantAll(t, out, "FAIL: TestChild/kcat", "FAIL: TestChild/zk:log", "PASS: TestChild/etcd", "SKIP: TestChild/slow")
}

func TestSlowTestRunsWhenAskedFor(t *testing.T) {
	out, err := runChild(t, slowVariable+"=1")
	if err != nil {
		t.Error(err)
	}
	wantAll(t, out, "PASS: TestChild/slow")
}
