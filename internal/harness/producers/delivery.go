package producers

import (
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
)

// A Delivery is what became of a trial's messages.
type Delivery struct {
	Streams []Stream
	// Logs has, for each stream, the numbers that were read back, in the order of the log.
	Logs     [][]int
	Interval time.Duration
	// Paused is when the last message was due.
	Paused clock.Stamp
	// StillWaiting says that some partition was not served again by then.
	StillWaiting bool
}

// Damage counts the messages that a cluster has not kept as it promised.
type Damage struct {
	// Lost counts those that were acknowledged and are not in the log.
	Lost int
	// Duplicated counts the copies after the first, and Reordered the messages that follow a later one.
	Duplicated int
	Reordered  int
}

// Damage compares the logs with what was acknowledged. A message without an answer may be there or not.
func (d Delivery) Damage() Damage {
	var damage Damage
	for i, stream := range d.Streams {
		stored := map[int]bool{}
		highest := -1
		for _, number := range d.Logs[i] {
			switch {
			case stored[number]:
				damage.Duplicated++
			case number < highest:
				damage.Reordered++
			}
			stored[number] = true
			highest = max(highest, number)
		}

		for number, send := range stream.Sends {
			if send.Acknowledged != 0 && !stored[number] {
				damage.Lost++
			}
		}
	}
	return damage
}

// Err is nil if there is no damage.
func (d Damage) Err() error {
	if d == (Damage{}) {
		return nil
	}
	return fmt.Errorf("of the producers' messages, %d were acknowledged and lost, %d doubled and %d reordered",
		d.Lost, d.Duplicated, d.Reordered)
}

// LongestGap returns the longest time without an acknowledgement between two moments.
// A gap that began before the first counts from there.
func (s Stream) LongestGap(from, to clock.Stamp) time.Duration {
	var longest time.Duration
	last := from
	for _, send := range s.Sends {
		at := min(send.Acknowledged, to)
		if at > last {
			longest = max(longest, at.Sub(last))
			last = at
		}
	}
	return max(longest, to.Sub(last))
}
