package rules_test

import (
	"flag"
	"runtime"
	"testing"

	"github.com/kctl/kctl/internal/core/metadata"
)

var benchPartitions = flag.Int("partitions", 2_000_000, "the size of the image in BenchmarkShutdown")

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkShutdown sets one broker's controlled shutdown beside a plain copy of as much memory as the image has.
func BenchmarkShutdown(b *testing.B) {
	const perTopic, replicas = 100, 3
	topics, empty := *benchPartitions/perTopic, liveHeap()
	c := fiveBrokers(b, topics, perTopic)
	imageBytes := (liveHeap() - empty) / float64(topics*perTopic)
	shutdown := c.heartbeat(1, true)

	b.Run("decide", func(b *testing.B) {
		b.ReportAllocs()
		var batch *metadata.Batch
		for b.Loop() {
			batch = c.batch(shutdown)
			batch.Chunks()
		}
		b.ReportMetric(float64(batch.PartitionsChanged()), "changed")
		b.ReportMetric(imageBytes, "image-B/partition")
	})

	b.Run("copy", func(b *testing.B) {
		type arrays struct {
			slots    [][3]uint64
			replicas []int32
		}
		allocate := func() []arrays {
			all := make([]arrays, topics)
			for i := range all {
				all[i] = arrays{make([][3]uint64, perTopic), make([]int32, perTopic*replicas)}
				// Pages that were never written would all be read from one page of zeros.
				for j := range perTopic {
					all[i].slots[j][0], all[i].replicas[j*replicas] = 1, 1
				}
			}
			return all
		}
		from, to := allocate(), allocate()
		b.ReportAllocs()
		for b.Loop() {
			for i := range from {
				copy(to[i].slots, from[i].slots)
				copy(to[i].replicas, from[i].replicas)
			}
		}
	})

	// Records hold whole values, so applying them again is the same work.
	b.Run("apply", func(b *testing.B) {
		chunks, target := c.batch(shutdown).Chunks(), c.clone()
		b.ReportAllocs()
		for b.Loop() {
			target.apply(chunks)
		}
	})
}
