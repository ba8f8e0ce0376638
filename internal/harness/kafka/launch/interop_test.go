package launch_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/need"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// smallKafka is one node with both roles and a second listener, which takes snapshots all the time.
func smallKafka() launch.Config {
	const login = "org.apache.kafka.common.security.plain.PlainLoginModule required;"
	node := launch.NodeConfig{
		ID:        1,
		Roles:     []spec.Role{spec.RoleBroker, spec.RoleController},
		Listeners: []string{"SASL_PLAINTEXT"},
	}
	return launch.Config{
		Heap:  "256m",
		Nodes: []launch.NodeConfig{node},
		Properties: map[string]string{
			"log.cleaner.dedupe.buffer.size":                      "2097152",
			"metadata.log.max.record.bytes.between.snapshots":     "200",
			"sasl.enabled.mechanisms":                             "PLAIN",
			"listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
		},
	}
}

func TestARealBrokerKeepsItsTopicThroughARestart(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	ctx := t.Context()
	// The name of the directory has to be escaped in a properties file.
	fleet := harness.NewFleet(t.TempDir()+"/a spacé", &host.Loopback{})
	defer fleet.Host.Close()
	kafka, err := launch.Start(ctx, fleet, smallKafka())
	must(t, err)
	addrs := kafka.Nodes[0].Addrs

	out, err := kafka.Tool(ctx, "org.apache.kafka.tools.TopicCommand",
		"--bootstrap-server", addrs["PLAINTEXT"], "--create", "--topic", "orders", "--partitions", "3")
	must(t, err)
	if !strings.Contains(out, "Created topic orders.") {
		t.Errorf("the tool printed %q", out)
	}

	must(t, fleet.End(ctx, syscall.SIGTERM, "1"))
	must(t, fleet.Launch("1"))
	must(t, kafka.AwaitReady(ctx))

	sasl, err := net.Dial("tcp", addrs["SASL_PLAINTEXT"])
	must(t, err)
	must(t, sasl.Close())

	var topics []string
	for _, topic := range readSnapshot(t, addrs["CONTROLLER"]).Topics {
		last := topic.Partition(2)
		topics = append(topics, fmt.Sprintf("%s has %d, the last on %v", topic.Name, topic.Len(), last.Replicas))
	}
	if !slices.Equal(topics, []string{"orders has 3, the last on [1]"}) {
		t.Errorf("the snapshot has %q", topics)
	}
}

// readSnapshot follows the metadata log of node 1. A reader that starts this late must be sent a snapshot.
func readSnapshot(t *testing.T, controllerAddr string) *metalog.Image {
	t.Helper()
	client := wire.NewQuorum(map[int32]string{1: controllerAddr}, time.Minute).Client()
	defer client.Close()
	update, err := wire.NewObserver(client, wire.Nobody).Next(t.Context())
	must(t, err)
	if update.Snapshot == nil {
		t.Error("the reader got no snapshot")
	}
	image := &metalog.Image{}
	must(t, image.Apply(update, func(metalog.Change) {}))
	return image
}
