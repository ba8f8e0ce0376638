// Package launch runs real Apache Kafka nodes as members of a fleet.
package launch

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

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
}

// Config describes a cluster.
type Config struct {
	Home  string // Kafka's; empty to look for it
	Nodes []NodeConfig
	// ZooKeeper, if set, is the ensemble of a Kafka that runs on one. Its nodes are all brokers to Kafka, whatever their roles.
	ZooKeeper []string
	// Heap is each server's, such as "512m". Empty is Kafka's stock heap.
	Heap string
	// Properties override the launcher's own.
	Properties map[string]string
	// FormatArgs go to the storage tool: "--feature", "eligible.leader.replicas.version=0" turns ELR off.
	FormatArgs []string
	// Loggers limits INFO lines to these loggers. Nil keeps them all.
	Loggers []string
}

// A Cluster is a set of nodes with formatted storage, which are members of a fleet.
type Cluster struct {
	ID    string
	Nodes []*Node // in the order of the Config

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

// Prepare enlists the nodes and formats their storage.
func Prepare(ctx context.Context, fleet *harness.Fleet, cfg Config) (*Cluster, error) {
	program := jvm.Kafka()
	if cfg.ZooKeeper != nil {
		program = jvm.KafkaZK()
	}
	c := &Cluster{ID: newClusterID(), cfg: cfg, fleet: fleet}
	for _, node := range cfg.Nodes {
		if err := c.enlist(ctx, program, node); err != nil {
			return nil, err
		}
	}
	formats, formatting := errgroup.WithContext(ctx)
	for _, n := range c.Nodes {
		formats.Go(func() error { return c.format(formatting, n) })
	}
	return c, formats.Wait()
}

// Launch starts the nodes, and waits until each is serving. None is without a quorum, so all start first.
func (c *Cluster) Launch(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := c.fleet.Launch(harness.Name(n.ID)); err != nil {
			return err
		}
	}
	return c.AwaitReady(ctx)
}

// Addrs returns each node's address for a listener, by its id.
func (c *Cluster) Addrs(listener string) map[int32]string {
	addrs := map[int32]string{}
	for _, n := range c.Nodes {
		addrs[n.ID] = n.Addrs[listener]
	}
	return addrs
}

// newClusterID returns 16 bytes in unpadded base64 that cannot be mistaken for a flag.
func newClusterID() string {
	var b [11]byte
	rand.Read(b[:])
	return hex.EncodeToString(b[:])[:21] + "A"
}

func (c *Cluster) format(ctx context.Context, n *Node) error {
	err := errors.Join(
		c.fleet.WriteFile(ctx, harness.Name(n.ID), n.path(propertiesFile), encodeProperties(c.properties(n))),
		c.fleet.WriteFile(ctx, harness.Name(n.ID), n.path(log4jFile), encodeProperties(log4jProperties(c.cfg.Loggers))))
	if err != nil || c.cfg.ZooKeeper != nil {
		return err
	}
	args := []string{"format", "--cluster-id", c.ID, "--config", n.path(propertiesFile)}
	_, err = c.toolAt(ctx, n, "kafka.tools.StorageTool", append(args, c.cfg.FormatArgs...)...)
	return err
}

func (c *Cluster) properties(n *Node) map[string]string {
	var voters, listeners, advertised, roles []string
	for _, role := range n.Roles {
		roles = append(roles, string(role))
	}
	for _, peer := range c.Nodes {
		if addr, ok := peer.Addrs["CONTROLLER"]; ok {
			voters = append(voters, fmt.Sprintf("%d@%s", peer.ID, addr))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.Addrs)) {
		listener := name + "://" + n.Addrs[name]
		listeners = append(listeners, listener)
		if name != "CONTROLLER" {
			advertised = append(advertised, listener)
		}
	}
	p := map[string]string{
		"node.id":                        strconv.Itoa(int(n.ID)),
		"process.roles":                  strings.Join(roles, ","),
		"log.dirs":                       n.path("data"),
		"listeners":                      strings.Join(listeners, ","),
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       strings.Join(voters, ","),
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
	}
	if c.cfg.ZooKeeper != nil {
		p = map[string]string{
			"broker.id": p["node.id"], "log.dirs": p["log.dirs"], "listeners": p["listeners"],
			"zookeeper.connect": strings.Join(c.cfg.ZooKeeper, ","), "broker.id.generation.enable": "false",
		}
	}
	if len(advertised) > 0 {
		p["advertised.listeners"] = strings.Join(advertised, ",")
	}
	maps.Copy(p, c.cfg.Properties)
	return p
}

// encodeProperties writes a Java properties file, which is Latin-1 with escapes.
func encodeProperties(p map[string]string) []byte {
	var b bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(p)) {
		b.WriteString(key + "=")
		for _, unit := range utf16.Encode([]rune(p[key])) {
			if unit < ' ' || unit > '~' || unit == '\\' {
				fmt.Fprintf(&b, `\u%04x`, unit)
			} else {
				b.WriteByte(byte(unit))
			}
		}
		b.WriteByte('\n')
	}
	return b.Bytes()
}

// Tool runs a class such as org.apache.kafka.tools.TopicCommand, and returns its output.
func (c *Cluster) Tool(ctx context.Context, class string, args ...string) (string, error) {
	return c.toolAt(ctx, c.Nodes[0], class, args...)
}

func (c *Cluster) toolAt(ctx context.Context, n *Node, class string, args ...string) (string, error) {
	// A tool is over before the optimising compiler would pay for itself.
	flags := []string{"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", simpleLogger + "defaultLogLevel=warn"}
	out, err := c.fleet.Run(ctx, harness.Name(n.ID), n.java, slices.Concat(flags, []string{"-cp", n.classpath, class}, args)...)
	if err != nil {
		return out, fmt.Errorf("run %s: %w: %s", class, err, strings.TrimSpace(out))
	}
	return out, nil
}
