package interop_test

import (
	"os"
	"testing"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/testcert"
)

const (
	saslUser     = "alice"
	saslPassword = "alice-secret"
)

// startKafka starts brokers 1 to 4. The first is the controller too.
func startKafka(t *testing.T, fleet *harness.Fleet, certs testcert.Files) *launch.Cluster {
	t.Helper()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		must(t, err)
		return string(text)
	}
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	const plain = "org.apache.kafka.common.security.plain.PlainLoginModule required " +
		"user_" + saslUser + `="` + saslPassword + `";`
	credentials := "=[name=" + saslUser + ",password=" + saslPassword + "]"
	cfg := launch.Config{
		Heap: "256m",
		FormatArgs: []string{
			"--feature", "eligible.leader.replicas.version=0",
			"--add-scram", "SCRAM-SHA-256" + credentials,
			"--add-scram", "SCRAM-SHA-512" + credentials,
		},
		Properties: map[string]string{
			"auto.create.topics.enable":    "false",
			"auto.leader.rebalance.enable": "false",
			"broker.heartbeat.interval.ms": "500",
			"broker.session.timeout.ms":    "9000",
			"replica.fetch.backoff.ms":     "100",
			"replica.fetch.wait.max.ms":    "200",

			"log.cleaner.dedupe.buffer.size": "2097152",
			"log.index.size.max.bytes":       "4096",

			"ssl.keystore.type":              "PEM",
			"ssl.keystore.key":               read(certs.Key),
			"ssl.keystore.certificate.chain": read(certs.Cert),
			"sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",

			"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
			"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
			"listener.name.sasl_ssl.plain.sasl.jaas.config":         plain,
		},
	}
	for id := range int32(4) {
		cfg.Nodes = append(cfg.Nodes, launch.NodeConfig{
			ID:        id + 1,
			Roles:     []spec.Role{spec.RoleBroker},
			Listeners: []string{"SASL_SSL"},
		})
	}
	cfg.Nodes[0].Roles = []spec.Role{spec.RoleBroker, spec.RoleController}
	c, err := launch.Start(withTimeout(t), fleet, cfg)
	must(t, err)
	return c
}

// The subtests share one Kafka, which is slow to start.
func TestBesideRealKafka(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	t.Parallel()
	certs := testcert.New(t)
	fleet := harness.NewFleet(t.TempDir(), kctltest.Host(t))
	kafka := startKafka(t, fleet, certs)
	both := pair{kafka: kafkaSide(t, fleet, kafka), kctl: kctlSide(t, startKctl(t, "raft", 1, 4))}
	both.kafka.do(t, create(storyTopics()...))
	both.kctl.do(t, create(storyTopics()...))

	t.Run("invalid requests get the same codes", both.invalidRequests)
	t.Run("configs are listed alike", both.configsAreListedAlike)

	// The listing must cope with a topic whose partitions have different numbers of replicas.
	both.kafka.do(t, reassign("uneven", targets{1: "4:2:3"}))
	both.kctl.do(t, reassign("uneven", targets{1: "4:2:3"}))
	t.Run("a cluster comes up from Kafka's listing", func(t *testing.T) { listingRoundTrip(t, both.kafka) })
	t.Run("live clusters are inspected", func(t *testing.T) {
		inspectLive(t, both, kafka.Nodes[0].Addrs["SASL_SSL"], certs)
	})

	t.Run("failures and moves lead to the same decisions", both.story)
}
