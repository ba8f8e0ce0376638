// Package launch runs real Apache Kafka nodes as members of a fleet.
package launch

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/spec"
)

// NodeConfig describes one node.
type NodeConfig struct {
	ID    int32
	Roles []spec.Role
	Zone  string
	// Listeners adds broker listeners to PLAINTEXT. Each is named for its security protocol, such as SASL_SSL.
	Listeners []string
	// Properties override those of the Config.
	Properties map[string]string
}

// Config describes a cluster.
type Config struct {
	// Program is the release. The zero value is the newest that runs in the mode.
	Program jvm.Program
	// Home is Kafka's, or empty to look for it.
	Home  string
	Nodes []NodeConfig
	// ZooKeeper, if set, is the ensemble of a Kafka that runs on one.
	// To Kafka its nodes are then all brokers, whatever their roles.
	ZooKeeper []string
	// Heap is each server's, such as "512m", or empty for Kafka's stock heap.
	Heap string
	// Frugal replaces the JVM flags of Kafka's start scripts, for a cluster of many servers that share a few cores.
	Frugal bool
	// Properties override the launcher's own.
	Properties map[string]string
	// FormatArgs go to the storage tool: "--feature", "eligible.leader.replicas.version=0" turns ELR off.
	FormatArgs []string
	// Loggers limits INFO lines to these loggers. Nil keeps them all.
	Loggers []string
}

func (cfg Config) onZooKeeper() bool { return cfg.ZooKeeper != nil }

func (cfg Config) program() jvm.Program {
	if cfg.Program.Name != "" {
		return cfg.Program
	}
	if cfg.onZooKeeper() {
		return jvm.KafkaZK()
	}
	return jvm.Kafka()
}

// A Cluster is a set of nodes with formatted storage, which are members of a fleet.
type Cluster struct {
	ID string
	// Nodes are in the order of the Config.
	Nodes []*Node

	cfg   Config
	fleet *harness.Fleet
}

// Start formats the nodes' storage, starts them, and waits until each is serving.
func Start(ctx context.Context, fleet *harness.Fleet, cfg Config) (*Cluster, error) {
	c, err := Prepare(ctx, fleet, cfg)
	if err != nil {
		return nil, err
	}
	return c, c.Launch(ctx)
}

// Prepare adds the nodes to the fleet, and formats their storage.
func Prepare(ctx context.Context, fleet *harness.Fleet, cfg Config) (*Cluster, error) {
	c := &Cluster{ID: newClusterID(), cfg: cfg, fleet: fleet}
	for _, node := range cfg.Nodes {
		if err := c.addNode(ctx, node); err != nil {
			return nil, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.Nodes {
		group.Go(func() error { return c.format(ctx, n) })
	}
	return c, group.Wait()
}

// Launch starts the nodes, and waits until each is serving. None serves without a quorum, so all are started first.
func (c *Cluster) Launch(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := c.fleet.Launch(n.name()); err != nil {
			return err
		}
	}
	return c.AwaitReady(ctx)
}

// Addrs returns the address of each node that has a listener, by its id.
func (c *Cluster) Addrs(listener string) map[int32]string {
	addrs := map[int32]string{}
	for _, n := range c.Nodes {
		if addr, listens := n.Addrs[listener]; listens {
			addrs[n.ID] = addr
		}
	}
	return addrs
}

// newClusterID returns 16 bytes in unpadded base64. Hex digits are base64 too, and cannot be mistaken for a flag.
// The last character carries only two bits, which "A" leaves zero.
func newClusterID() string {
	var random [11]byte
	rand.Read(random[:])
	return hex.EncodeToString(random[:])[:21] + "A"
}

// format writes a node's config files, and has Kafka's storage tool prepare its directory if KRaft needs that.
func (c *Cluster) format(ctx context.Context, n *Node) error {
	machine := c.fleet.Machine(n.name())
	files := map[string]map[string]string{
		propertiesFile: c.properties(n),
		log4jFile:      log4jProperties(c.cfg.Loggers),
	}
	for file, properties := range files {
		if err := machine.WriteFile(ctx, n.path(file), encodeProperties(properties)); err != nil {
			return err
		}
	}
	if c.cfg.onZooKeeper() {
		return nil
	}
	args := []string{"format", "--cluster-id", c.ID, "--config", n.path(propertiesFile)}
	_, err := c.toolAt(ctx, n, "kafka.tools.StorageTool", append(args, c.cfg.FormatArgs...)...)
	return err
}

// Tool runs a class such as org.apache.kafka.tools.TopicCommand, and returns its output.
func (c *Cluster) Tool(ctx context.Context, class string, args ...string) (string, error) {
	return c.toolAt(ctx, c.Nodes[0], class, args...)
}

// toolAt is Tool on the machine of a given node.
func (c *Cluster) toolAt(ctx context.Context, n *Node, class string, args ...string) (string, error) {
	// A tool is over before the optimising compiler would pay for itself.
	flags := []string{"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", simpleLogger + "defaultLogLevel=warn"}
	command := slices.Concat(flags, []string{"-cp", n.java.Classpath, class}, args)
	out, err := c.fleet.Machine(n.name()).Run(ctx, n.java.Path, command...)
	if err != nil {
		return out, fmt.Errorf("run %s: %w: %s", class, err, strings.TrimSpace(out))
	}
	return out, nil
}
