// Package interop_test runs stock Kafka clients against kctl, and kctl beside a real Kafka.
package interop_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// hangTimeout bounds each wait, so that a hang fails with a reason. It is no measure of speed.
	hangTimeout = 4 * time.Minute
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

func withTimeout(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, wait.Until(withTimeout(t), 50*time.Millisecond, check))
}

// startKctl starts a cluster whose brokers are numbered from 1.
func startKctl(t *testing.T, target string, quorum, brokers int) *own.Cluster {
	t.Helper()
	return kctltest.Up(t, drivers(), map[string]string{
		"backend":                   target,
		"dir":                       t.TempDir(),
		"quorum":                    strconv.Itoa(quorum),
		"brokers":                   strconv.Itoa(brokers),
		"failure_timeout":           failureTimeout,
		"controller.auto_rebalance": "false",
	})
}

func kafkaAddr(c *own.Cluster, broker int32) string {
	n, _ := c.Spec.Node(broker)
	return n.KafkaAddr()
}

func newClient(t *testing.T, addr string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	opts = append(opts,
		kgo.SeedBrokers(addr),
		kgo.RequestTimeoutOverhead(time.Minute),
		kgo.MetadataMinAge(10*time.Millisecond),
	)
	client, err := kgo.NewClient(opts...)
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
