package kafkaport

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// largeSlots is how many large requests and replies may be in memory at once.
	largeSlots = 4

	// A request of more bytes or items than these, or a Metadata reply of more partitions, is large.
	largeRequestBytes    = 64 << 10
	largeRequestItems    = 250
	largeReplyPartitions = maxPagePartitions
)

// A largeSlot is the permission for one exchange to use much memory.
type largeSlot struct {
	slots   chan struct{}
	timeout time.Duration
	held    bool
}

// take waits for a free slot, unless the exchange holds one already.
func (l *largeSlot) take(ctx context.Context) error {
	if l.held {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()

	select {
	case l.slots <- struct{}{}:
		l.held = true
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: it waited behind %d other large requests: %w", errPastLimit, largeSlots, ctx.Err())
	}
}

func (l *largeSlot) release() {
	if l.held {
		<-l.slots
	}
}

// replyMayBeLarge says whether the reply to a small request grows with the cluster.
func (s *Server) replyMayBeLarge(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		return s.metadataSize(req) > largeReplyPartitions
	case *kmsg.DescribeTopicPartitionsRequest:
		return len(req.Topics) == 0
	case *kmsg.ElectLeadersRequest:
		return req.Topics == nil
	case *kmsg.ListPartitionReassignmentsRequest:
		return req.Topics == nil
	case *kmsg.DescribeConfigsRequest:
		return len(req.Resources) > 1
	}
	return false
}
