package bench

// This file refuses a cell that the machines cannot hold, and says what they would.

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/host/machine"
)

// A shortage is something of which a cluster needs more than there is.
type shortage struct {
	// resource is a noun, such as "open files".
	resource string
	// text follows the cluster's name in a sentence.
	text string
}

// shortageOf returns nil for needs that fit. A figure of 0 in room is not known.
func shortageOf(needs harness.Needs, room machine.Info) *shortage {
	exceeds := func(needed, there int64) bool { return there > 0 && needed > there }
	ofBytes := func(resource string, needed, free int64) *shortage {
		text := fmt.Sprintf("needs about %s of %s, and %s is free", byteSize(needed), resource, byteSize(free))
		return &shortage{resource: resource, text: text}
	}
	ofCount := func(resource string, needed, limit int64, setting string) *shortage {
		text := fmt.Sprintf("needs about %s %s for one broker, and %s allows %s",
			humanize.Comma(needed), resource, setting, humanize.Comma(limit))
		return &shortage{resource: resource, text: text}
	}

	whole := needs.Whole
	switch {
	case exceeds(needs.MemoryBytes, room.AvailableBytes):
		return ofBytes("memory", needs.MemoryBytes, room.AvailableBytes)
	case exceeds(needs.DiskBytes, room.DiskFreeBytes):
		return ofBytes("disk", needs.DiskBytes, room.DiskFreeBytes)
	case whole == nil:
		return nil
	case exceeds(whole.OpenFiles, room.OpenFiles):
		return ofCount("open files", whole.OpenFiles, room.OpenFiles, "`ulimit -Hn`")
	case exceeds(whole.Mappings, room.Mappings):
		return ofCount("mappings", whole.Mappings, room.Mappings, "vm.max_map_count")
	case room.NoSparseFiles && exceeds(needs.DiskBytes+whole.SparseBytes, room.DiskFreeBytes):
		return ofBytes("disk without sparse files", needs.DiskBytes+whole.SparseBytes, room.DiskFreeBytes)
	}

	cores := int64(math.Ceil(whole.Cores))
	if exceeds(cores, int64(room.Cores)) {
		return &shortage{resource: "cores", text: fmt.Sprintf("needs about %d cores, and has %d", cores, room.Cores)}
	}
	return nil
}

func byteSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func thousands(n int) string { return humanize.Comma(int64(n)) }

func (p *plan) checkFit(c cell, room machine.Info) error {
	lacking := shortageOf(c.needs, room)
	if lacking == nil {
		return nil
	}

	key := "bench.partitions"
	switch {
	case p.isMigration() && c.needs.Whole != nil:
		key = "kafka.whole_partitions"
	case p.cfg.Topology != "":
		key = "topology"
	}
	return p.cfg.Errorf(key, "%s with %s partitions and %d broker processes %s; %s",
		c.target, thousands(c.shape.Partitions), c.shape.Processes, lacking.text, p.whatWouldFit(c, room))
}

// whatWouldFit takes brokers away only if it must.
func (p *plan) whatWouldFit(c cell, room machine.Info) string {
	fits := func(shape harness.Shape) bool {
		shape.Network = c.shape.Network
		needs, err := c.target.Plan(shape)
		return err == nil && shortageOf(needs, room) == nil
	}
	onAll := func(partitions int) harness.Shape { return job.Smaller(c.shape, len(c.shape.Brokers), partitions) }
	onFewer := func(partitions int) harness.Shape { return job.Scaled(c.shape, partitions) }

	withAll := job.LargestSize(c.shape.Partitions, func(partitions int) bool { return fits(onAll(partitions)) })
	if withAll > 0 {
		return thousands(withAll) + " partitions would fit"
	}
	withFewer := job.LargestSize(c.shape.Partitions, func(partitions int) bool { return fits(onFewer(partitions)) })
	if withFewer > 0 {
		return fmt.Sprintf("%s partitions on %d brokers would fit", thousands(withFewer), len(onFewer(withFewer).Brokers))
	}
	return "no size would fit"
}
