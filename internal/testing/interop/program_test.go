package interop_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/testing/need"
)

// A program is the start of a command line, to which each run adds arguments.
type program struct {
	path  string
	args  []string
	env   []string
	stdin string
}

// A result is what one run of a program did.
type result struct {
	t              *testing.T
	line           string
	stdout, stderr string
	err            error
}

// run fails the test only if the program hangs.
func (p program) run(t *testing.T, args ...string) result {
	t.Helper()
	ctx := withTimeout(t)
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, p.path, slices.Concat(p.args, args)...)
	cmd.Env = append(os.Environ(), p.env...)
	cmd.Stdin = strings.NewReader(p.stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()

	r := result{
		t:      t,
		line:   filepath.Base(p.path) + " " + strings.Join(args, " "),
		stdout: stdout.String(),
		stderr: stderr.String(),
		err:    err,
	}
	if ctx.Err() != nil {
		t.Fatalf("it hangs: %v", r)
	}
	return r
}

func (r result) String() string {
	return fmt.Sprintf("%s: %v\n%s%s", r.line, r.err, r.stdout, r.stderr)
}

// says requires each of the texts in the output, whatever the exit code.
func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Errorf("no %q from %v", text, r)
		}
	}
	return r
}

// succeeds requires the exit code 0, and each of the texts in the output.
func (r result) succeeds(texts ...string) result {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatal(r)
	}
	return r.says(texts...)
}

// fails requires another exit code than 0, and each of the texts in the output.
func (r result) fails(texts ...string) result {
	r.t.Helper()
	if r.err == nil {
		r.t.Errorf("no failure from %v", r)
	}
	return r.says(texts...)
}

func kctlProgram(t *testing.T, env ...string) program {
	self, err := os.Executable()
	must(t, err)
	return program{path: self, env: env}
}

func kcat(t *testing.T, addr string) program {
	t.Helper()
	need.Kcat(t)
	return program{path: "kcat", args: []string{"-b", addr, "-m", "60"}}
}

func kafkaPython(t *testing.T, addr string) program {
	t.Helper()
	need.KafkaPython(t)
	return program{path: need.Python, args: []string{filepath.Join("testdata", "client.py"), addr}}
}

// Kafka's tools, by the class that each script runs.
const (
	topicsTool   = "TopicCommand"
	electionTool = "LeaderElectionCommand"
	reassignTool = "reassign.ReassignPartitionsCommand"
	quorumTool   = "MetadataQuorumCommand"
	producerTool = "ConsoleProducer"
	consumerTool = "consumer.ConsoleConsumer"
)

func kafkaTool(t *testing.T, class, addr string) program {
	t.Helper()
	need.Kafka(t)
	install, err := jvm.Kafka().Find("")
	must(t, err)
	java, _, err := jvm.Kafka().Java(t.Context())
	must(t, err)
	return program{path: java, args: []string{
		"-Xmx256m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", install.Classpath,
		"org.apache.kafka.tools." + class,
		"--bootstrap-server", addr,
	}}
}
