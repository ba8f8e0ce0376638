package whole

// This file estimates what a shape takes of the machines. No figure of a trial comes from it.

import "github.com/kctl/kctl/internal/harness"

// One core carries this many idle brokers, or the recovery of this many replicas, without a session being lost.
const (
	brokersPerCore  = 8
	replicasPerCore = 8000
)

// A replica keeps its segment open, and maps two index files of 10 MiB each.
const (
	mappingsPerReplica = 2
	sparsePerReplica   = 20 << 20

	// A JVM without partitions has its jars, libraries, threads and connections.
	filesOfAJVM    = 300
	mappingsOfAJVM = 600
)

func footprintOf(shape harness.Shape) *harness.Footprint {
	busiest := mostReplicas(shape)
	return &harness.Footprint{
		Cores:       float64(len(shape.Brokers))/brokersPerCore + float64(shape.Replicas)/replicasPerCore,
		OpenFiles:   filesOfAJVM + busiest,
		Mappings:    mappingsOfAJVM + mappingsPerReplica*busiest,
		SparseBytes: sparsePerReplica * int64(shape.Replicas),
	}
}

// mostReplicas counts those of the broker that has the most. Generated topics are spread evenly.
func mostReplicas(shape harness.Shape) int64 {
	most := shape.Replicas/len(shape.Brokers) + 1
	if shape.Topology == nil {
		return int64(most)
	}
	held := map[int32]int{}
	for _, topic := range shape.Topology.Topics {
		for _, broker := range topic.Assignment.Replicas {
			held[broker]++
			most = max(most, held[broker])
		}
	}
	return int64(most)
}

// heapBytes has room for a broker's own logs, and for the metadata of all.
func heapBytes(shape harness.Shape) int64 {
	const (
		least           = 512 << 20
		perOwnReplica   = 64 << 10
		perKnownReplica = 3 << 10
	)
	return max(least, perOwnReplica*mostReplicas(shape)+perKnownReplica*int64(shape.Replicas))
}

// diskBytes allows each replica a directory and a few small files, and each server a log of its own.
func diskBytes(shape harness.Shape) int64 {
	const (
		perReplica = 40 << 10
		perServer  = 64 << 20
	)
	servers := len(shape.Brokers) + shape.Config.Quorum
	return perReplica*int64(shape.Replicas) + perServer*int64(servers)
}
