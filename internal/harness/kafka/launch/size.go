package launch

// This file fits Kafka's servers to a shape, and says what they will need.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

const firstControllerID = 9001

// jvmBytesBesideHeap is an estimate, with room to spare.
const jvmBytesBesideHeap = 300 << 20

// Controllers returns a shape's controllers, with ids that no broker has.
func Controllers(shape harness.Shape) []NodeConfig {
	zones := []string{""}
	if shape.Hosting().About().Zoned {
		zones = topology.Zones(shape.Brokers)
	}
	taken := map[int32]bool{}
	for _, b := range shape.Brokers {
		taken[b.ID] = true
	}

	var nodes []NodeConfig
	for id := int32(firstControllerID); len(nodes) < shape.Config.Quorum; id++ {
		if !taken[id] {
			zone := zones[len(nodes)%len(zones)]
			nodes = append(nodes, NodeConfig{ID: id, Roles: []spec.Role{spec.RoleController}, Zone: zone})
		}
	}
	return nodes
}

// Heap returns the user's heap, or else the stock one, raised if it has less than so many bytes for each replica.
func Heap(shape harness.Shape, bytesPerReplica int64) string {
	if given := shape.Config.Kafka.Heap; given != "" {
		return given
	}
	const gib = 1 << 30
	needed := max(int64(shape.Replicas)*bytesPerReplica, HeapBytes(StockHeap))
	return fmt.Sprintf("%dG", (needed+gib-1)/gib)
}

var heapForm = regexp.MustCompile(`^([0-9]{1,7})([mg])$`)

// HeapBytes reads a size such as 512m or 4G, and returns 0 for anything else.
func HeapBytes(heap string) int64 {
	match := heapForm.FindStringSubmatch(strings.ToLower(heap))
	if match == nil {
		return 0
	}
	// The form allows only a number that fits.
	number, _ := strconv.ParseInt(match[1], 10, 64)
	if match[2] == "g" {
		return number << 30
	}
	return number << 20
}

// Check says why a reference's Kafka cannot run here.
func Check(ctx context.Context, program jvm.Program, home string) error {
	// Java comes first, since Kafka cannot be fetched without it.
	if _, _, err := program.Java(ctx); err != nil {
		return err
	}
	_, err := program.Find(home)
	return err
}

// Describe returns the properties, the JVM's flags and the versions, for a manifest.
func (cfg Config) Describe(shape harness.Shape) map[string]string {
	settings := maps.Clone(cfg.Properties)
	settings["jvm_flags"] = strings.Join(cfg.jvmFlags(), " ")
	settings["version"] = "not found"
	if install, err := cfg.program().Find(cfg.Home); err == nil {
		settings["version"] = install.Version
	}
	// Other machines each have their own Java, which the manifest lists with them.
	if shape.Hosting().About().SharesFiles {
		if _, version, err := cfg.program().Java(context.Background()); err == nil {
			settings["java"] = version.Full
		}
	}
	return settings
}

// MemoryBytes estimates that of all the nodes.
func (cfg Config) MemoryBytes() int64 {
	return int64(len(cfg.Nodes)) * (HeapBytes(cmp.Or(cfg.Heap, StockHeap)) + jvmBytesBesideHeap)
}

// CheckShape says why a reference cannot have a shape's brokers and topics.
func CheckShape(target harness.Reference, shape harness.Shape) error {
	program, _ := target.Program(shape.Config)
	if err := shape.CheckKafkaHosts(program); err != nil {
		return err
	}
	if len(shape.Brokers) < 2 {
		return errors.New("it needs two brokers or more, so that one is left to see the other go")
	}
	if shape.Topology == nil {
		return nil // a generated topology has the same number of replicas throughout
	}

	for _, t := range shape.Topology.Topics {
		sizes := t.Assignment.Sizes
		odd := slices.IndexFunc(sizes, func(size int32) bool { return size != sizes[0] })
		if odd >= 0 {
			return fmt.Errorf("topic %q has %d replicas in partition 0 and %d in partition %d, and Kafka cannot create "+
				"such a topic; make them equal, or leave out the %s target", t.Name, sizes[0], sizes[odd], odd, target)
		}
	}
	return nil
}
