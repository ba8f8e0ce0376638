package bench

// This file has the figures that only a whole Kafka cluster gives.

import (
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/harness/record"
)

// Marks run from the fault that took a broker down, in milliseconds. In a rolling restart they are the mean for one
// broker. One that the scenario does not have is 0 here, and absent from JSON.
type Marks struct {
	// LeadersMoved is when the last live broker's Metadata named other leaders.
	LeadersMoved float64 `json:"leaders_moved,omitempty"`
	// Released is when the broker was told that it may stop.
	Released float64 `json:"released,omitempty"`
	Exited   float64 `json:"exited,omitempty"`
	// LogsLoaded and InSync follow its next start.
	LogsLoaded float64 `json:"logs_loaded,omitempty"`
	InSync     float64 `json:"in_sync,omitempty"`
}

// Producer is what producers felt from the fault on, and what reading their messages back has shown.
type Producer struct {
	// LongestGapMS is the longest time in which one partition acknowledged nothing. Undisturbed, it is about IntervalMS.
	LongestGapMS float64 `json:"longest_gap_ms"`
	IntervalMS   float64 `json:"interval_ms"`
	// These are the longest gaps of the partitions that a lost broker led, followed, and had no part in.
	LedGapMS       float64 `json:"led_gap_ms,omitempty"`
	FollowedGapMS  float64 `json:"followed_gap_ms,omitempty"`
	UntouchedGapMS float64 `json:"untouched_gap_ms,omitempty"`

	Sent         int `json:"sent"`
	Acknowledged int `json:"acknowledged"`
	// TimedOut counts the sends that would have passed the delivery timeout.
	TimedOut          int     `json:"timed_out"`
	DeliveryTimeoutMS float64 `json:"delivery_timeout_ms"`

	Lost       int `json:"lost"`
	Duplicated int `json:"duplicated"`
	Reordered  int `json:"reordered"`
}

func marksOf(rec *record.Record) *Marks {
	marks := measure.MarksOf(rec)
	return &Marks{
		LeadersMoved: clock.Milliseconds(marks[measure.LeadersMoved]),
		Released:     clock.Milliseconds(marks[measure.Released]),
		Exited:       clock.Milliseconds(marks[measure.Exited]),
		LogsLoaded:   clock.Milliseconds(marks[measure.LogsLoaded]),
		InSync:       clock.Milliseconds(marks[measure.InSync]),
	}
}

// producerOf returns nil unless messages were sent and read back.
func producerOf(rec *record.Record, deliveryTimeout time.Duration) *Producer {
	if rec.Delivery == nil || rec.Delivery.Logs == nil {
		return nil
	}
	felt := measure.FeltOf(rec, deliveryTimeout)
	return &Producer{
		LongestGapMS:      clock.Milliseconds(felt.LongestGap),
		IntervalMS:        clock.Milliseconds(rec.Delivery.Interval),
		LedGapMS:          clock.Milliseconds(felt.GapByRole[producers.Leads]),
		FollowedGapMS:     clock.Milliseconds(felt.GapByRole[producers.Follows]),
		UntouchedGapMS:    clock.Milliseconds(felt.GapByRole[producers.Untouched]),
		Sent:              felt.Sent,
		Acknowledged:      felt.Acknowledged,
		TimedOut:          felt.Late,
		DeliveryTimeoutMS: clock.Milliseconds(deliveryTimeout),
		Lost:              felt.Damage.Lost,
		Duplicated:        felt.Damage.Duplicated,
		Reordered:         felt.Damage.Reordered,
	}
}
