package job

// This file makes every shape that a command runs.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// ListedShape has the brokers and topics of a user's listing. Pass it to [At] before it is run.
func ListedShape(cfg *config.Config, provider hosting.Provider, listed *topology.Topology) harness.Shape {
	shape := shapeOf(cfg, provider, listed.Brokers)
	shape.Topology = listed
	shape.Topics = len(listed.Topics)
	shape.Partitions = listed.Partitions()
	for _, t := range listed.Topics {
		shape.Replicas += len(t.Assignment.Replicas)
		shape.MaxReplicas = max(shape.MaxReplicas, int(slices.Max(t.Assignment.Sizes)))
	}
	return shape
}

// GeneratedShape has so many partitions, which are placed only when its cluster starts.
// Pass it to [At] before it is run.
func GeneratedShape(cfg *config.Config, provider hosting.Provider, partitions int) harness.Shape {
	perTopic := cfg.Bench.PartitionsPerTopic
	shape := shapeOf(cfg, provider, cfg.Generated())
	shape.Topics = (partitions + perTopic - 1) / perTopic
	shape.Partitions = partitions
	shape.Replicas = partitions * cfg.Bench.Replicas
	shape.MaxReplicas = cfg.Bench.Replicas
	return shape
}

// BusyShape has no topics of its own, and times nothing. It is for clients that write throughout.
func BusyShape(cfg *config.Config, provider hosting.Provider, network spec.Network) harness.Shape {
	shape := shapeOf(cfg, provider, cfg.Generated())
	shape.Network = network
	shape.Busy = true
	shape.WaitLimit = time.Minute + 10*cfg.FailureTimeout
	return shape
}

// shapeOf gives each broker a process of its own.
func shapeOf(cfg *config.Config, provider hosting.Provider, brokers []topology.Broker) harness.Shape {
	if provider.About().Zoned {
		brokers = topology.Zoned(brokers)
	}
	return harness.Shape{Config: cfg, Provider: provider, Brokers: brokers, Processes: len(brokers)}
}

// At returns a shape on a network and at a failure timeout, with the time limits that follow from those.
func At(shape harness.Shape, network spec.Network, timeout time.Duration) harness.Shape {
	shape.Config = shape.Config.At(timeout)
	shape.Network = network
	given := shape.Config.Bench
	shape.RecoveryLimit = cmp.Or(given.RecoveryTimeout, usualRecoveryLimit(shape))
	shape.WaitLimit = cmp.Or(given.TrialTimeout, usualWaitLimit(shape))
	if shape.Hosting().CheckFaults() == nil {
		// A wait may include a fault of the network, from which the cluster need not recover.
		shape.WaitLimit += shape.RecoveryLimit
	}
	return shape
}

func usualRecoveryLimit(shape harness.Shape) time.Duration {
	detection := max(10*shape.Config.FailureTimeout, 10*time.Second)
	// A split vote takes a second election.
	detection += 2 * shape.FixedElection
	writes := forEachPartition(shape, shape.Network.TimePerPartition())
	if shape.BatchesWrites {
		// Batches are over twenty times as fast as single writes, and a cluster that will not recover waits this out.
		writes /= 10
	}
	return (detection + writes).Round(time.Second)
}

// usualWaitLimit only has to catch a hang, so it allows for one slow write at a time.
func usualWaitLimit(shape harness.Shape) time.Duration {
	network := shape.Network
	slowWrite := 20*time.Millisecond + 2*(network.RTT+network.Fsync)
	joins := network.JoinLimit(len(shape.Brokers))
	if shape.Whole {
		// A rolling restart starts one JVM after another.
		joins += time.Duration(len(shape.Brokers)) * time.Minute
	}
	return time.Minute + 30*shape.Config.FailureTimeout + forEachPartition(shape, slowWrite) + joins
}

// forEachPartition multiplies a time by a shape's partitions, up to an hour.
func forEachPartition(shape harness.Shape, each time.Duration) time.Duration {
	return min(shape.ForEachPartition(each), time.Hour)
}

// generateTopics places a generated shape's partitions by the controller's own rule.
func generateTopics(shape harness.Shape) *topology.Topology {
	var brokers []metadata.Broker
	for _, b := range shape.Brokers {
		brokers = append(brokers, metadata.Broker{ID: b.ID, Rack: b.Rack})
	}
	placer := rules.NewPlacer(brokers)
	perTopic := shape.Config.Bench.PartitionsPerTopic
	salt := strconv.FormatInt(shape.Config.Bench.Seed, 10)
	digits := len(strconv.Itoa(shape.Topics))

	topics := make([]topology.Topic, shape.Topics)
	for i := range topics {
		topic := &topics[i]
		topic.Name = fmt.Sprintf("topic-%0*d", digits, i)
		partitions := min(perTopic, shape.Partitions-i*perTopic)
		for _, replicas := range placer.Place(own.TopicID(salt, topic.Name), 0, int32(partitions), shape.MaxReplicas) {
			topic.Assignment.Append(replicas...)
		}
	}
	return &topology.Topology{Brokers: shape.Brokers, Topics: topics}
}
