package harness

import (
	"time"

	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// A Shape is a throwaway cluster, which every target gets alike.
type Shape struct {
	// Config is the user's, for the quorum, the timeouts and each target's own section.
	Config  *config.Config
	Network spec.Network
	// Hosts is nil unless it runs on the user's machines.
	Hosts *remote.Group
	// Brokers all have a rack if the network is emulated.
	Brokers []topology.Broker
	// Processes is how many the brokers share. The victim has one to itself.
	Processes int
	Victim    int32

	Topics, Partitions int
	Replicas           int // of all partitions together
	// Topology has the topics. One that is generated is nil until it is needed, so that what cannot fit is refused first.
	Topology *topology.Topology

	// Busy says that clients of the caller's will write throughout, and that nothing is timed.
	Busy bool
	// WaitLimit bounds each wait. It is there to end a hang, and says nothing about speed.
	WaitLimit time.Duration
	// RecoveryLimit is how long the cluster gets to recover from a fault of the network or of the user's own, which it may never do.
	RecoveryLimit time.Duration
}
