package measure

import (
	"time"

	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/harness/record"
)

// Felt is what a fault did to the producers.
type Felt struct {
	// LongestGap is the longest time in which one partition acknowledged nothing.
	LongestGap time.Duration
	// GapByRole has it for the partitions of each role that the brokers which went down had.
	GapByRole map[producers.Role]time.Duration

	Sent, Acknowledged int
	// Late counts the sends that had no acknowledgement within the delivery timeout.
	Late   int
	Damage producers.Damage
}

// FeltOf needs a record whose messages have been read back.
func FeltOf(r *record.Record, deliveryTimeout time.Duration) Felt {
	var down []int32
	for _, outage := range r.Outages() {
		down = append(down, outage.Broker)
	}

	delivery := r.Delivery
	felt := Felt{GapByRole: map[producers.Role]time.Duration{}, Damage: delivery.Damage()}
	for _, stream := range delivery.Streams {
		gap := stream.LongestGap(r.FirstFault(), delivery.Paused)
		role := stream.Partition.RoleOf(down...)
		felt.GapByRole[role] = max(felt.GapByRole[role], gap)
		felt.LongestGap = max(felt.LongestGap, gap)

		for _, send := range stream.Sends {
			felt.Sent++
			if send.Acknowledged != 0 {
				felt.Acknowledged++
			}
			if send.Acknowledged == 0 || send.Acknowledged.Sub(send.Due) > deliveryTimeout {
				felt.Late++
			}
		}
	}
	return felt
}
