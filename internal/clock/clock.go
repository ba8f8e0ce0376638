// Package clock reads the one monotonic clock that all processes on a machine share.
package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// A Stamp is a moment, in nanoseconds since an origin that is the same for every process.
// Go's own monotonic readings count from the start of each process, and the wall clock can jump.
type Stamp int64

// Now returns the present moment.
func Now() Stamp {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // This fails only for an unknown clock.
	return Stamp(ts.Nano())
}

// Sub returns the time from earlier to s.
func (s Stamp) Sub(earlier Stamp) time.Duration { return time.Duration(s - earlier) }
