// Package interop_test runs stock Kafka clients against kctl, and kctl beside a real Kafka.
package interop_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// patience bounds each wait, so that a hang fails with a reason. It is no measure of speed.
	patience = 4 * time.Minute
	// failureTimeout is long enough that a busy machine gets no live broker fenced.
	failureTimeout = "6s"
)

func drivers() []backend.Driver { return []backend.Driver{zk.Driver(), etcd.Driver(), raft.Driver()} }

// TestMain makes this binary kctl itself when it is run with a command.
func TestMain(m *testing.M) { kctltest.Main(m, drivers()...) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, wait.Until(bounded(t), 50*time.Millisecond, check))
}

// startKctl starts a cluster whose brokers are numbered from 1.
func startKctl(t *testing.T, target string, quorum, brokers int) *own.Cluster {
	t.Helper()
	return kctltest.Up(t, drivers(), map[string]string{
		"backend": target, "dir": t.TempDir(), "quorum": strconv.Itoa(quorum), "brokers": strconv.Itoa(brokers),
		"failure_timeout": failureTimeout, "controller.auto_rebalance": "false",
	})
}

func kafkaAddr(c *own.Cluster, broker int32) string {
	n, _ := c.Spec.Node(broker)
	return n.KafkaAddr()
}

func newClient(t *testing.T, addr string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(addr), kgo.RequestTimeoutOverhead(time.Minute), kgo.MetadataMinAge(10*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// A program is a command line to add arguments to.
type program struct {
	path  string
	args  []string
	env   []string
	stdin string
}

// A run is what a program did.
type run struct {
	t              *testing.T
	line           string
	stdout, stderr string
	err            error
}

// run fails the test only if the program hangs.
func (p program) run(t *testing.T, args ...string) run {
	t.Helper()
	ctx := bounded(t)
	cmd := exec.CommandContext(ctx, p.path, append(p.args[:len(p.args):len(p.args)], args...)...)
	var stdout, stderr strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.env...), strings.NewReader(p.stdin), &stdout, &stderr
	r := run{t: t, line: filepath.Base(p.path) + " " + strings.Join(args, " "), err: cmd.Run()}
	r.stdout, r.stderr = stdout.String(), stderr.String()
	if ctx.Err() != nil {
		t.Fatalf("it hangs: %v", r)
	}
	return r
}

func (r run) String() string { return fmt.Sprintf("%s: %v\n%s%s", r.line, r.err, r.stdout, r.stderr) }

// says requires each of some texts in the output, whatever the exit code.
func (r run) says(texts ...string) run {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Errorf("no %q from %v", text, r)
		}
	}
	return r
}

func (r run) succeeds(texts ...string) run {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatal(r)
	}
	return r.says(texts...)
}

func (r run) fails(texts ...string) run {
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
	return program{path: java, args: []string{"-Xmx256m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", install.Classpath, "org.apache.kafka.tools." + class, "--bootstrap-server", addr}}
}
