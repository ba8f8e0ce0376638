package clock

import (
	"fmt"
	"time"
)

// An Instant is one moment on two clocks: the monotonic clock of a Stamp, and the wall clock,
// by which Kafka stamps its records and log lines.
type Instant struct {
	Ours Stamp
	Wall time.Time
}

// Both returns the present Instant.
func Both() Instant {
	for {
		before := Now()
		wall := time.Now().Round(0) // Rounding strips Go's own monotonic reading.
		after := Now()
		// A thread that was descheduled between the readings tries again, since the gap would skew every conversion.
		if after.Sub(before) < 100*time.Microsecond {
			return Instant{Ours: after, Wall: wall}
		}
	}
}

// Stamp converts one of Kafka's times. Kafka cuts them to the millisecond, so this returns that millisecond's middle.
func (i Instant) Stamp(wall time.Time) Stamp {
	return i.Ours + Stamp(wall.Sub(i.Wall)+time.Millisecond/2)
}

// CheckSteady fails if the wall clock was set between two instants.
func (i Instant) CheckSteady(later Instant) error {
	elapsed := later.Ours.Sub(i.Ours)
	jump := (later.Wall.Sub(i.Wall) - elapsed).Abs()
	// On a system that slews only the wall clock, that drifts by up to 500 parts in a million.
	tolerance := time.Millisecond + elapsed/2000
	if jump > tolerance {
		return fmt.Errorf("the wall clock jumped by %v during the trial, so Kafka's stamps cannot be used", jump)
	}
	return nil
}
