package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// StockHeap is the heap that kafka-server-start.sh gives a server.
const StockHeap = "1G"

const (
	propertiesFile = "server.properties"
	log4jFile      = "log4j2.properties"

	brokerListener     = "PLAINTEXT"
	controllerListener = "CONTROLLER"
)

// jvmFlags returns the heap and collector flags of Kafka's own start scripts, unless the cluster is frugal.
func (cfg Config) jvmFlags() []string {
	heap := cmp.Or(cfg.Heap, StockHeap)
	if cfg.Frugal {
		// A broker lives for minutes here, in which the optimising compiler would take much of the CPU.
		return []string{"-Xmx" + heap, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.awt.headless=true"}
	}
	return []string{
		"-Xmx" + heap, "-Xms" + heap, "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
		"-Djava.awt.headless=true",
	}
}

// A Node is one Kafka server, running or not.
type Node struct {
	NodeConfig
	// Addrs has an address for each listener: CONTROLLER, PLAINTEXT and those of the NodeConfig.
	Addrs map[string]string

	// dir and java have the paths of the node's own machine.
	dir  string
	java hosting.JavaCommand
	// ready is the latest of the node's processes that was seen to serve.
	ready host.ID
}

func (n *Node) name() string { return harness.Name(n.ID) }

func (n *Node) path(file string) string { return filepath.Join(n.dir, file) }

// addNode places a node on a host, gives it its addresses, and makes it a member of the fleet.
func (c *Cluster) addNode(ctx context.Context, cfg NodeConfig) error {
	member := harness.Member{Name: harness.Name(cfg.ID), Roles: cfg.Roles, Zone: cfg.Zone, IDs: []int32{cfg.ID}}
	listeners := c.listenersOf(cfg)
	addrs, err := c.fleet.Addrs(member, len(listeners))
	if err != nil {
		return err
	}
	java, err := c.fleet.Java(ctx, member.Name, c.cfg.program(), c.cfg.Home)
	if err != nil {
		return err
	}

	n := &Node{NodeConfig: cfg, Addrs: map[string]string{}, dir: c.fleet.DirOf(member.Name).Node(cfg.ID), java: java}
	for i, listener := range listeners {
		n.Addrs[listener] = addrs[i]
	}
	c.Nodes = append(c.Nodes, n)

	member.Zone = c.fleet.ZoneOf(member.Name, member.Zone)
	if member.Has(spec.RoleBroker) {
		member.Kafka = n.Addrs[brokerListener]
	}
	member.Spec = func() (host.Spec, error) { return c.serverCommand(n), nil }
	c.fleet.Members = append(c.fleet.Members, member)
	return nil
}

func (c *Cluster) listenersOf(node NodeConfig) []string {
	brokerListeners := append([]string{brokerListener}, node.Listeners...)
	if c.cfg.onZooKeeper() {
		return brokerListeners
	}
	var listeners []string
	if slices.Contains(node.Roles, spec.RoleBroker) {
		listeners = brokerListeners
	}
	if slices.Contains(node.Roles, spec.RoleController) {
		listeners = append(listeners, controllerListener)
	}
	return listeners
}

func (c *Cluster) serverCommand(n *Node) host.Spec {
	args := c.cfg.jvmFlags()
	// Without this flag a server that is out of heap keeps running, and shows only as a timeout.
	args = append(args, "-XX:+ExitOnOutOfMemoryError")
	// LiveHeap reads the histogram that SIGQUIT then prints.
	args = append(args, "-XX:+PrintClassHistogram")
	args = append(args, loggingFlags(n.path(log4jFile), c.cfg.Loggers)...)
	args = append(args, "-cp", n.java.Classpath, "kafka.Kafka", n.path(propertiesFile))
	return host.Spec{Path: n.java.Path, Args: args}
}

// AwaitReady waits until each node that runs is serving.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := c.awaitStarted(ctx, n); err != nil {
			return err
		}
	}
	return c.fleet.Err()
}

// awaitStarted reads the log of a node's latest process until that says it has started, or no longer runs.
func (c *Cluster) awaitStarted(ctx context.Context, n *Node) error {
	process := c.fleet.Process(n.name()).ID()
	log := c.fleet.Log(n.name())
	return wait.Until(ctx, 200*time.Millisecond, func() error {
		if n.ready == process || !c.fleet.Runs(n.name()) {
			return nil
		}
		err := log.Read(func(line string) {
			if n.saysStarted(line) {
				n.ready = process
			}
		})
		if err != nil {
			return err
		}
		if n.ready != process {
			return fmt.Errorf("node %d of Kafka has not started", n.ID)
		}
		return nil
	})
}

func (n *Node) saysStarted(line string) bool {
	onKRaft := strings.Contains(line, "Kafka Server started")
	onZooKeeper := strings.HasSuffix(line, fmt.Sprintf("[KafkaServer id=%d] started", n.ID))
	return onKRaft || onZooKeeper
}

// LiveHeap has a node collect all its garbage, and returns the bytes that are left.
func (c *Cluster) LiveHeap(ctx context.Context, name string) (int64, error) {
	log := c.fleet.Log(name)
	log.Skip(0)
	if _, err := c.fleet.Signal(name, syscall.SIGQUIT); err != nil {
		return 0, err
	}

	var live int64
	err := wait.Until(ctx, 100*time.Millisecond, func() error {
		err := log.Read(func(line string) {
			// The histogram ends with the line "Total OBJECTS BYTES".
			fields := strings.Fields(line)
			if len(fields) == 3 && fields[0] == "Total" {
				live, _ = strconv.ParseInt(fields[2], 10, 64)
			}
		})
		if live == 0 {
			return errors.Join(err, errors.New("the JVM has not printed its histogram"))
		}
		return nil
	})
	return live, err
}
