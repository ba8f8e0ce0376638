package spec

import (
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/host/emulated"
)

// Loopback names the absence of an emulated network.
const Loopback = "loopback"

// OnHosts is what results call the network between the user's own machines.
const OnHosts = "hosts"

// A Network is what lies between a local cluster's hosts, and their disks. The zero value is loopback.
// A node's rack is its zone, and each member of a local store shares the zone of one controller.
type Network struct {
	Preset string `json:"preset"`
	emulated.Settings
}

// Emulated says whether each process has a host of its own.
func (n Network) Emulated() bool { return n.Preset != "" }

// JoinLimit is more than the network adds to the start of so many brokers, which register one write at a time.
func (n Network) JoinLimit(brokers int) time.Duration {
	return time.Duration(20*brokers) * (n.RTT + n.Jitter + n.Fsync)
}

func (n Network) String() string {
	if !n.Emulated() {
		return Loopback
	}
	return fmt.Sprintf("%s (round trip %v)", n.Preset, n.RTT)
}
