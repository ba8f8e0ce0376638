// Package hosting hides where a cluster's processes run: on loopback, on emulated hosts, or on the user's machines
// over ssh. [Choose] and [Attach] decide which it is. Everything else asks the interfaces of this file.
package hosting

import (
	"context"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/spec"
)

// A Provider gives hosts to the clusters of one command.
// Before Connect it refuses what it can without a login, and knows nothing of other machines.
type Provider interface {
	About() About

	// Check says why this machine cannot provide the hosts.
	Check() error
	// CheckCluster says why a cluster and its store cannot run on the hosts.
	CheckCluster(*spec.Cluster, backend.Store) error
	// CheckFaults says why links and disks cannot be disturbed, and what to ask for instead.
	CheckFaults() error
	// CheckPlaintext says why a program that has no TLS may not listen on the hosts.
	CheckPlaintext() error
	// CheckJava says why another machine, which takes a role, cannot run a program.
	CheckJava(jvm.Program, spec.Role) error
	// Examine tests the machines for `kctl doctor`. It needs no Connect.
	Examine(context.Context, Exam) []Finding

	// Connect logs in to the other machines, if there are any. In that case it first announces their addresses.
	Connect(ctx context.Context, announce func(addresses []string)) error
	// Room returns the cores, memory and disk that clusters can use, given those of this machine.
	Room(here machine.Info) machine.Info
	// Logins describes the other machines, as they are now.
	Logins() []Login
	// Calibrate measures what becomes of each network that has to be emulated, on the disk of a directory.
	Calibrate(ctx context.Context, networks []spec.Network, dir string, announce func(spec.Network)) ([]Calibration, error)
	// NewHosts returns those of a new cluster. It does so even beside an error, and the caller must clean them up.
	NewHosts(Options) (Hosts, error)
	// Err says why some machine is out of reach.
	Err() error
	// Close logs out. Only a cluster that was meant to outlive the command goes on running.
	Close()
}

// About is what a provider says of its hosts.
type About struct {
	// Name is what results call the network: "loopback", a preset or "hosts".
	Name string
	// Network describes the network in a line.
	Network string
	// Where completes a sentence, as in "it cannot run over ssh".
	Where string

	// Separate says that hosts have addresses of their own. To set them up, kctl writes to the cluster's directory.
	Separate bool
	// Zoned says that kctl has to deal the processes over zones.
	Zoned bool
	// SharesFiles says that the processes see this machine's files and programs.
	SharesFiles bool
}

// A Login is one of the user's machines, which kctl has logged in to.
type Login struct {
	Host spec.Host
	Info machine.Info
	// Java is its version, if the machine has one.
	Java string
	// RTT is the quickest round trip from the first machine, and for the first from kctl itself.
	RTT time.Duration
	// ClockOffset is how far its monotonic clock is ahead of kctl's.
	ClockOffset time.Duration
	// Copied says that it lacked the binary or some jars.
	Copied bool
}

// A Calibration is an emulated network as it was asked for, and as it was measured.
type Calibration struct {
	Asked    spec.Network
	Measured emulated.Measured
	// TCP has the hosts' sysctls.
	TCP map[string]string
}

// Options describe the hosts that one cluster needs.
type Options struct {
	Dir datadir.Dir
	// Here is this machine. If its processes outlive the command, so do those of every other host.
	Here    host.Host
	Network spec.Network
}

func (o Options) detached() bool {
	here, ok := o.Here.(*host.Loopback)
	return ok && here.Detach
}

// A Process is one of a cluster's, as far as the choice of its host depends on it.
type Process struct {
	Name string
	Role spec.Role
	Zone string
}

// Hosts are those of one cluster. They are safe for concurrent use.
type Hosts interface {
	Links
	Provider() Provider

	// Here is this machine, which can open the log of every process, and the trace.
	// Closing it ends a cluster that was not meant to outlive the command.
	Here() host.Host
	// Place returns the host of a process. The first call chooses it.
	Place(Process) (host.Host, error)
	// Find returns a process that an earlier command may have started. It does so even beside an error.
	// If the ID is zero, it looks for whatever writes to the process's log.
	Find(Process, host.ID) (host.Process, error)
	// Machine returns the machine on which a process has been placed, or else this one.
	Machine(name string) Machine

	// Tunnel returns the way to the cluster's ports, or nil if this machine reaches them by itself.
	Tunnel() host.Dialer
	// SyncClocks returns the error of the stamps since the last call. One machine has none.
	SyncClocks(context.Context) (host.ClockError, error)
	// DiskUsage is the size of all the cluster's files.
	DiskUsage() int64
	// FetchLogs copies the logs from other machines, since one that is lost later would take its logs with it.
	FetchLogs()
	// Purge deletes the cluster's files on every machine.
	Purge() error
}

// Links are the network and the disks of one cluster's hosts.
type Links interface {
	// CheckFaults says why this cluster's links and disks cannot be disturbed. Inject and SetLoss then say the same.
	CheckFaults() error
	// Inject adds faults to those in force. They name processes that have been placed.
	Inject(emulated.Faults) error
	// Faults returns those in force.
	Faults() emulated.Faults
	// Heal undoes every fault.
	Heal() error
	// SetLoss has every link lose a share of its packets from now on. That is no fault, so Heal leaves it.
	SetLoss(share float64) error
	// SwitchStats counts what the switch between the hosts has done so far. It is zero without a switch.
	SwitchStats() (emulated.Stats, error)
	// ResetNetwork ends the network, with its faults and whatever still runs on it.
	// If a host is needed after that, the network starts again with the given settings.
	ResetNetwork(spec.Network) error
}

// A Machine has the files, the programs and the clock that a process sees. Emulated hosts all share this machine's.
type Machine interface {
	// Dir is the cluster's directory on the machine.
	Dir() datadir.Dir
	// Zone is empty unless the user has named one.
	Zone() string
	// WriteFile takes a path of the machine.
	WriteFile(ctx context.Context, path string, data []byte) error
	// IsEmpty is [datadir.IsEmpty] on the machine. It fails if the machine is out of reach.
	IsEmpty(ctx context.Context, dir string) (bool, error)
	// Locate names a path of the machine for the user: as "host:path", unless the machine is this one.
	Locate(path string) string
	// Share makes files of the cluster's directory on this machine appear at the same places in Dir.
	Share(ctx context.Context, paths ...string) error
	// Start starts a process that is no member of the cluster, and needs no network.
	Start(host.Spec) (host.Process, error)
	// Run runs a tool to its end, and returns its output.
	Run(ctx context.Context, path string, args ...string) (string, error)
	// Java says how the machine runs a program that is installed on this one.
	Java(context.Context, jvm.Program, jvm.Install) (JavaCommand, error)
	// WallOffset is how far the machine's wall clock is ahead of this one's.
	WallOffset() time.Duration
}

// A JavaCommand is a machine's java, and its classpath for one program.
type JavaCommand struct {
	Path      string
	Classpath string
}
