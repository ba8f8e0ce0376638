package launch

// This file fits Kafka's controllers to a shape, and says what they will need.

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

const firstControllerID = 9001

// Estimates of memory, with room to spare.
const (
	jvmBytesBesideHeap     = 300 << 20
	standInBytes           = 40 << 20
	standInBytesPerReplica = 50
)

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
	if _, err := program.Find(home); err != nil {
		return err
	}
	_, _, err := program.Java(ctx)
	return err
}

// Report describes a shape's JVMs, and estimates the memory of those and the stand-ins.
// It adds to the properties, which become the report's settings.
func Report(shape harness.Shape, program jvm.Program, home, heap string, properties map[string]string) backend.Report {
	properties["jvm_flags"] = strings.Join(JVMFlags(heap), " ")
	properties["version"] = "not found"
	if install, err := program.Find(home); err == nil {
		properties["version"] = install.Version
	}
	// Other machines each have their own Java, which the manifest lists with them.
	if shape.Hosting().About().SharesFiles {
		if _, version, err := program.Java(context.Background()); err == nil {
			properties["java"] = version.Full
		}
	}

	perController := HeapBytes(heap) + jvmBytesBesideHeap
	perStandIn := standInBytes + standInBytesPerReplica*int64(shape.Replicas)
	// The harness itself holds about as much as two more stand-ins.
	standIns := int64(len(shape.Brokers) + 2)
	return backend.Report{
		FailureTimeout: shape.Config.FailureTimeout,
		Settings:       properties,
		MemoryBytes:    int64(shape.Config.Quorum)*perController + standIns*perStandIn,
	}
}
