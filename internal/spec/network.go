package spec

import (
	"fmt"
	"time"
)

// Loopback names the absence of an emulated network.
const Loopback = "loopback"

// OnHosts is what results call the network between the user's own machines.
const OnHosts = "hosts"

// A Network is the emulated links and disks of a cluster's hosts. The zero value emulates nothing.
// A node's rack is its zone, and each member of a local store shares the zone of one controller.
type Network struct {
	Preset string `json:"preset"`
	// LocalRTT is the round trip within a zone, and RTT is the one between zones.
	LocalRTT time.Duration `json:"local_rtt"`
	RTT      time.Duration `json:"rtt"`
	// Jitter is the most that chance adds to a round trip.
	Jitter time.Duration `json:"jitter"`
	// Loss is the share of packets that every link loses.
	Loss float64 `json:"loss"`
	// Bandwidth is that of a host in each direction, in bits a second, or 0 for no limit.
	Bandwidth int64 `json:"bandwidth"`
	// Fsync is the least that a typical fsync takes, or 0 to leave the disk as it is.
	Fsync time.Duration `json:"fsync"`
	// Seed decides the jitter, and which packets are lost.
	Seed int64 `json:"seed"`
}

// Emulated says whether the user has asked for an emulated network.
func (n Network) Emulated() bool { return n.Preset != "" }

// JoinLimit is more than the network adds to the start of so many brokers, which register one write at a time.
func (n Network) JoinLimit(brokers int) time.Duration {
	return time.Duration(20*brokers) * (n.RTT + n.Jitter + n.Fsync)
}

// TimePerPartition is ample for the slowest controller, which makes a write for each partition, ten at a time.
func (n Network) TimePerPartition() time.Duration {
	if !n.Emulated() {
		// The real delays are not known.
		return time.Millisecond
	}
	return time.Millisecond + (n.RTT+n.Fsync)/2
}

func (n Network) String() string {
	if !n.Emulated() {
		return Loopback
	}
	return fmt.Sprintf("%s (round trip %v)", n.Preset, n.RTT)
}
