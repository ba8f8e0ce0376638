package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// Controllers returns a shape's, with ids that no broker has.
func Controllers(s harness.Shape) (nodes []NodeConfig) {
	zones := []string{""}
	if s.Network.Emulated() {
		zones = topology.Zones(s.Brokers)
	}
	for id := int32(9001); len(nodes) < s.Config.Quorum; id++ {
		if !slices.ContainsFunc(s.Brokers, func(b topology.Broker) bool { return b.ID == id }) {
			nodes = append(nodes, NodeConfig{ID: id, Roles: []spec.Role{spec.RoleController}, Zone: zones[len(nodes)%len(zones)]})
		}
	}
	return nodes
}

// Heap returns the user's, or else the stock one, raised if it has less than so many bytes for each replica.
func Heap(s harness.Shape, perReplica int64) string {
	const gib = 1 << 30
	needed := (int64(s.Replicas)*perReplica + gib - 1) / gib
	return cmp.Or(s.Config.Kafka.Heap, fmt.Sprintf("%dG", max(needed, HeapBytes(StockHeap)/gib)))
}

// HeapBytes reads a size such as 512m or 4G, and returns 0 for anything else.
func HeapBytes(heap string) int64 {
	m := regexp.MustCompile(`^([0-9]{1,7})([mg])$`).FindStringSubmatch(strings.ToLower(heap))
	if m == nil {
		return 0
	}
	n, _ := strconv.ParseInt(m[1], 10, 64)
	if m[2] == "g" {
		return n << 30
	}
	return n << 20
}

// Check says why a reference's Kafka cannot run here.
func Check(ctx context.Context, program jvm.Program, home string) error {
	if _, err := program.Find(home); err != nil {
		return err
	}
	_, _, err := program.Java(ctx)
	return err
}

// Report describes a shape's JVMs, and estimates the memory of those and the stand-ins.
func Report(s harness.Shape, program jvm.Program, home, heap string, properties map[string]string) backend.Report {
	r := backend.Report{FailureTimeout: s.Config.FailureTimeout, Settings: properties}
	r.Settings["version"], r.Settings["jvm_flags"] = "not found", strings.Join(JVMFlags(heap), " ")
	if install, err := program.Find(home); err == nil {
		r.Settings["version"] = install.Version
	}
	if _, version, err := program.Java(context.Background()); err == nil && len(s.Config.Hosts) == 0 {
		r.Settings["java"] = version.Full
	}
	const jvmOverhead, standIn = 300 << 20, 40 << 20
	r.MemoryBytes = int64(s.Config.Quorum)*(HeapBytes(heap)+jvmOverhead) + int64(len(s.Brokers)+2)*(standIn+50*int64(s.Replicas))
	return r
}

// LiveHeap has a node collect all its garbage, and returns the bytes that are left.
func (c *Cluster) LiveHeap(ctx context.Context, name string) (live int64, err error) {
	log := c.fleet.Log(name)
	log.Skip(0)
	if _, err := c.fleet.Signal(name, syscall.SIGQUIT); err != nil {
		return 0, err
	}
	err = wait.Until(ctx, 100*time.Millisecond, func() error {
		err := log.Read(func(line string) {
			if fields := strings.Fields(line); len(fields) == 3 && fields[0] == "Total" {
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
