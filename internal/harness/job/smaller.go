package job

// This file makes smaller shapes of a given one, for machines that cannot hold that.

import (
	"slices"
	"sort"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/input/topology"
)

// Smaller returns a shape like the given one, with fewer brokers or partitions. Pass it to [At] before it is run.
func Smaller(shape harness.Shape, brokers, partitions int) harness.Shape {
	var smaller harness.Shape
	if shape.Topology != nil {
		smaller = ListedShape(shape.Config, shape.Provider, shape.Topology.Shrink(brokers, partitions))
	} else {
		smaller = GeneratedShape(shape.Config, shape.Provider, partitions)
		smaller.Brokers = shape.Brokers[:brokers]
	}
	smaller.Processes = min(shape.Processes, brokers)

	// If the user's victim is left out, the busiest broker takes its place.
	cfg := *shape.Config
	if !slices.ContainsFunc(smaller.Brokers, func(b topology.Broker) bool { return b.ID == cfg.Bench.Victim }) {
		cfg.Bench.Victim = -1
		smaller.Config = &cfg
	}
	return smaller
}

// Scaled is [Smaller] with the brokers in proportion to the partitions, so that each keeps its load where it can.
func Scaled(shape harness.Shape, partitions int) harness.Shape {
	// With one broker more than a partition has replicas, some partitions are not touched by a fault.
	least := shape.MaxReplicas + 1
	inProportion := len(shape.Brokers) * partitions / shape.Partitions
	brokers := min(max(inProportion, least), len(shape.Brokers))

	// A rack with a broker more than the others would leave its brokers less to do.
	racks := countRacks(shape.Brokers)
	even := brokers - brokers%racks
	if brokers < len(shape.Brokers) && even >= max(shape.MaxReplicas, 2) {
		brokers = even
	}
	return Smaller(shape, brokers, partitions)
}

func countRacks(brokers []topology.Broker) int {
	racks := map[string]bool{}
	for _, b := range brokers {
		racks[b.Rack] = true
	}
	return len(racks)
}

// LargestSize returns the most partitions for which fits is true, or 0 if there is no such number.
// It tries the limit, and below that only round numbers. What fits at one size must fit at any smaller.
func LargestSize(limit int, fits func(partitions int) bool) int {
	sizes := roundSizesBelow(limit)
	sizes = append(sizes, limit)
	slices.Reverse(sizes)

	first := sort.Search(len(sizes), func(i int) bool { return fits(sizes[i]) })
	if first == len(sizes) {
		return 0
	}
	return sizes[first]
}

// roundSizesBelow returns the numbers from 10 that have two significant digits, in rising order.
func roundSizesBelow(limit int) []int {
	var sizes []int
	step := 1
	for size := 10; size < limit; size += step {
		sizes = append(sizes, size)
		if size == 100*step {
			step *= 10
		}
	}
	return sizes
}
