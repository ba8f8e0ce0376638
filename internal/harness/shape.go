package harness

import (
	"time"

	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// A Shape describes a test cluster, apart from its target. Every target of a run gets the same shapes.
type Shape struct {
	// Config is the user's, for the quorum, the failure timeout and each target's own section.
	Config  *config.Config
	Network spec.Network
	// Provider gives the cluster its hosts. It may be nil: see [Shape.Hosting].
	Provider hosting.Provider

	// Brokers all have a rack if the hosts are dealt over zones.
	Brokers []topology.Broker
	// Processes is how many the brokers share. The victim has one to itself.
	Processes int
	// Victim is the broker that a scenario stops or kills.
	Victim int32

	Topics, Partitions int
	// Replicas counts those of all partitions together, and MaxReplicas is the most that one partition has.
	Replicas, MaxReplicas int
	// Topology has the topics. If they are generated, it is nil until the cluster starts, and Victim is not yet
	// chosen. A shape that is too large for the machine is therefore refused before it takes any memory.
	Topology *topology.Topology

	// Busy says that clients of the caller's will write throughout, and that nothing is timed.
	Busy bool
	// BatchesWrites is copied from the target's Needs. It shortens the usual RecoveryLimit.
	BatchesWrites bool
	// FixedElection is copied from the target's Needs. It lengthens the usual RecoveryLimit.
	FixedElection time.Duration
	// Whole is set if the target's Needs say that the brokers are real. It lengthens the usual WaitLimit.
	Whole bool
	// Cores counts those of all the machines. It is set only for a forecast, and is 0 if it is not known.
	Cores int
	// WaitLimit bounds each wait. It is there to end a hang, and says nothing about speed.
	WaitLimit time.Duration
	// RecoveryLimit is how long the cluster gets to recover from a fault of the network or from a scenario of the
	// user's own, which it may never do.
	RecoveryLimit time.Duration
}

// ChooseHosting returns the provider of hosts that a config asks for, which has not logged in anywhere yet.
func ChooseHosting(cfg *config.Config) hosting.Provider {
	return hosting.Choose(hosting.Settings{
		Network:        cfg.Networks()[0],
		SSH:            cfg.Remote(),
		AllowPlaintext: cfg.AllowPlaintext,
	})
}

// Hosting returns the shape's provider, or without one the provider that its config asks for.
func (s Shape) Hosting() hosting.Provider {
	if s.Provider == nil {
		return ChooseHosting(s.Config)
	}
	return s.Provider
}

// CheckKafkaHosts says why the hosts cannot run real Kafka's controllers, and brokers beside them.
func (s Shape) CheckKafkaHosts(program jvm.Program) error {
	provider := s.Hosting()
	if err := provider.CheckPlaintext(); err != nil {
		return err
	}
	if err := s.Config.CheckRoom(spec.RoleController, s.Config.Quorum); err != nil {
		return err
	}
	if err := s.Config.CheckRoom(spec.RoleBroker, 1); err != nil {
		return err
	}
	return provider.CheckJava(program, spec.RoleController)
}
