package launch

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// StockHeap is the heap that kafka-server-start.sh gives a server.
const StockHeap = "1G"

const (
	propertiesFile = "server.properties"
	log4jFile      = "log4j2.properties"
)

// JVMFlags returns the heap and collector flags of Kafka's own start scripts. An empty heap is the stock one.
func JVMFlags(heap string) []string {
	heap = cmp.Or(heap, StockHeap)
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

	dir, java, classpath string  // as its host has them
	ready                host.ID // the latest process that was seen to serve
}

func (n *Node) path(name string) string { return filepath.Join(n.dir, name) }

func (c *Cluster) enlist(ctx context.Context, program jvm.Program, cfg NodeConfig) error {
	var listeners []string
	if slices.Contains(cfg.Roles, spec.RoleBroker) || c.cfg.ZooKeeper != nil {
		listeners = append([]string{"PLAINTEXT"}, cfg.Listeners...)
	}
	if slices.Contains(cfg.Roles, spec.RoleController) && c.cfg.ZooKeeper == nil {
		listeners = append(listeners, "CONTROLLER")
	}
	m := harness.Member{Name: harness.Name(cfg.ID), Roles: cfg.Roles, Zone: cfg.Zone, IDs: []int32{cfg.ID}}
	addrs, err := c.fleet.Addrs(m, len(listeners))
	if err != nil {
		return err
	}
	n := &Node{NodeConfig: cfg, Addrs: map[string]string{}, dir: c.fleet.DirOf(m.Name).Node(cfg.ID)}
	if n.java, n.classpath, err = c.fleet.Java(ctx, m.Name, program, c.cfg.Home); err != nil {
		return err
	}
	for i, name := range listeners {
		n.Addrs[name] = addrs[i]
	}
	how := host.Spec{Path: n.java, Args: slices.Concat(
		JVMFlags(c.cfg.Heap),
		// Without this a server that is out of heap limps on, and shows only as a timeout.
		[]string{"-XX:+ExitOnOutOfMemoryError"},
		[]string{"-XX:+PrintClassHistogram"}, // on SIGQUIT, for LiveHeap
		loggingFlags(n.path(log4jFile), c.cfg.Loggers),
		[]string{"-cp", n.classpath, "kafka.Kafka", n.path(propertiesFile)})}
	m.Zone, m.Spec = c.fleet.ZoneOf(m.Name, m.Zone), func() (host.Spec, error) { return how, nil }
	c.Nodes, c.fleet.Members = append(c.Nodes, n), append(c.fleet.Members, m)
	return nil
}

// AwaitReady waits until each node that runs is serving.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	for _, n := range c.Nodes {
		name := harness.Name(n.ID)
		process, log := c.fleet.Process(name).ID(), c.fleet.Log(name)
		err := wait.Until(ctx, 200*time.Millisecond, func() error {
			if n.ready == process || !c.fleet.Runs(name) {
				return nil
			}
			err := log.Read(func(line string) {
				if strings.Contains(line, "Kafka Server started") || strings.HasSuffix(line, fmt.Sprintf("[KafkaServer id=%d] started", n.ID)) {
					n.ready = process
				}
			})
			if err == nil && n.ready != process {
				err = fmt.Errorf("node %d of Kafka has not started", n.ID)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return c.fleet.Err()
}
