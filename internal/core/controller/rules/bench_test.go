package rules_test

import (
	"flag"
	"runtime"
	"testing"

	"github.com/kctl/kctl/internal/core/metadata"
)

var benchPartitions = flag.Int("partitions", 2_000_000, "the size of the image in BenchmarkShutdown")

const (
	partitionsPerTopic   = 100
	replicasPerPartition = 3
)

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkShutdown sets one broker's controlled shutdown beside a plain copy of as much memory as the image has.
func BenchmarkShutdown(b *testing.B) {
	topics := *benchPartitions / partitionsPerTopic
	heapBefore := liveHeap()
	c := fiveBrokers(b, topics, partitionsPerTopic)
	bytesPerPartition := (liveHeap() - heapBefore) / float64(topics*partitionsPerTopic)
	shutdown := c.shutDown(1)

	b.Run("decide", func(b *testing.B) {
		b.ReportAllocs()
		var batch *metadata.Batch
		for b.Loop() {
			batch = c.batch(shutdown)
			batch.Chunks()
		}
		b.ReportMetric(float64(batch.PartitionsChanged()), "changed")
		b.ReportMetric(bytesPerPartition, "image-B/partition")
	})

	b.Run("copy", func(b *testing.B) {
		from := allocateLikeAnImage(topics)
		to := allocateLikeAnImage(topics)
		b.ReportAllocs()
		for b.Loop() {
			for i := range from {
				copy(to[i].slots, from[i].slots)
				copy(to[i].replicas, from[i].replicas)
			}
		}
	})

	// Records hold whole values, so they can be applied again and again.
	b.Run("apply", func(b *testing.B) {
		chunks := c.batch(shutdown).Chunks()
		target := c.clone()
		b.ReportAllocs()
		for b.Loop() {
			target.apply(chunks)
		}
	})
}

// topicArrays takes as much memory as the partitions of one topic.
type topicArrays struct {
	slots    [][3]uint64
	replicas []int32
}

func allocateLikeAnImage(topics int) []topicArrays {
	all := make([]topicArrays, topics)
	for i := range all {
		all[i].slots = make([][3]uint64, partitionsPerTopic)
		all[i].replicas = make([]int32, partitionsPerTopic*replicasPerPartition)
		// Pages that were never written would all be read from one page of zeros.
		for j := range partitionsPerTopic {
			all[i].slots[j][0] = 1
			all[i].replicas[j*replicasPerPartition] = 1
		}
	}
	return all
}
