package emulated

import (
	"fmt"
	"time"
)

// Stats count from the start of the network.
type Stats struct {
	Elapsed   time.Duration
	CPU       time.Duration // of the whole supervisor
	SwitchCPU time.Duration // of the one thread that moves packets

	Packets, Bytes int64         // delivered
	Lateness       time.Duration // the sum of how long after its time each packet was delivered
	Late           int64         // packets late by more than both 1 ms and a tenth of Settings.RTT
	Lost           int64         // as asked: by a cut, by loss, or at a full link
	Dropped        int64         // unasked: the switch or the kernel had no room
	Fsyncs         int64
}

// Sub returns what happened since an earlier reading.
func (s Stats) Sub(earlier Stats) Stats {
	return Stats{
		Elapsed:   s.Elapsed - earlier.Elapsed,
		CPU:       s.CPU - earlier.CPU,
		SwitchCPU: s.SwitchCPU - earlier.SwitchCPU,
		Packets:   s.Packets - earlier.Packets,
		Bytes:     s.Bytes - earlier.Bytes,
		Lateness:  s.Lateness - earlier.Lateness,
		Late:      s.Late - earlier.Late,
		Lost:      s.Lost - earlier.Lost,
		Dropped:   s.Dropped - earlier.Dropped,
		Fsyncs:    s.Fsyncs - earlier.Fsyncs,
	}
}

// Bottleneck says why the switch limited what was measured, or returns "" if it did not. It is meant for the
// difference of two readings. The switch was a limit if it dropped a packet unasked, was busy for over half of
// the time, or delivered over a tenth of the packets late.
func (s Stats) Bottleneck() string {
	switch {
	case s.Dropped > 0:
		return fmt.Sprintf("the switch had no room for %d packets", s.Dropped)
	case s.SwitchCPU > s.Elapsed/2:
		busy := s.SwitchCPU.Round(time.Millisecond)
		return fmt.Sprintf("the switch was busy for %v of %v", busy, s.Elapsed.Round(time.Millisecond))
	case s.Late > s.Packets/10:
		return fmt.Sprintf("the switch delivered %d of %d packets late", s.Late, s.Packets)
	}
	return ""
}
