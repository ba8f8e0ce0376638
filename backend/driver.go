package backend

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"time"
)

// A Driver adds one backend to a kctl binary.
type Driver interface {
	// Describe returns the same description every time.
	Describe() Description

	// Configure checks c and returns the store that it describes. It starts and writes nothing.
	// Every process of a cluster calls it with the same Config.
	Configure(c Config) (Store, error)
}

// A Server is a Driver whose store members are child processes of the kctl binary itself.
type Server interface {
	// Serve runs one member until ctx ends. It gets the Args of a [Process] that has no Path.
	Serve(ctx context.Context, args []string, log *slog.Logger) error
}

// Description names a backend and what can be set on it.
type Description struct {
	Name    string   // lower-case letters; also the name of its config section
	Modes   []Mode   // the first is the default
	Options []Option // the keys of its config section
	// Title is what a sentence calls the store, such as "ZooKeeper". Without one, reports use the Name.
	Title string
	// Liveness says who decides that a controller or a broker is dead. Reports tell their readers.
	Liveness Liveness

	// Embedded says that the controllers are themselves the store, as in raft.
	Embedded bool
	// OnRequest leaves the backend out of a bench that names no targets.
	OnRequest bool
	// Default makes it the backend of a cluster whose config names none. Failing that, it is the binary's first.
	Default bool
	// PortsPerMember is how many free ports each member of a local store needs.
	// If it is 0, the store has no members.
	PortsPerMember int
	// AnyHost says that a local store's members listen at [StoreMember.Host]. Without it they run only on loopback.
	AnyHost bool
	// MemberTLS says that the members honour [Config.MemberTLS], and that the Store honours [Config.Dial].
	// Without it, members on other machines use plain text, and kctl must be able to reach them directly.
	MemberTLS bool
	// NoElection says that the first member of a local store is its primary for good.
	// While that member is down, the store waits for it.
	NoElection bool
	// Launcher says that a member's process leaves the work to its children.
	// kctl pauses and kills them all together, and counts the children's memory and CPU time.
	Launcher bool
	// Java, if not nil, is what the members run.
	Java *JavaProgram
}

// Liveness is a way of noticing that a node has died.
type Liveness string

// The ways of noticing a death. The zero value says nothing.
const (
	// StoreLiveness is the store's own sessions or leases.
	StoreLiveness Liveness = "store"
	// RenewedLiveness is a key that each process rewrites, timed by kctl on the clock of whoever watches it.
	RenewedLiveness Liveness = "kctl"
	// VoterLiveness is the voters' own election for controllers, and kctl's heartbeats for brokers.
	VoterLiveness Liveness = "voters"
)

// A Mode is one way in which a backend stores metadata.
type Mode struct {
	Name string
	// Pull says that standbys follow a log and brokers fetch from it.
	// Otherwise the controller pushes to brokers, the whole image after a failover.
	Pull bool
	// Compare puts this mode into a bench that names no targets, beside the default mode.
	Compare bool
	// Waves has the controller work as Kafka's did on ZooKeeper: when a broker leaves, it commits the new
	// leaders first and the other ISRs after that, and each of its batches is a [Rereader].
	Waves bool
	// ModelOf, if not empty, is the controller of Kafka's that reports compare this mode with.
	ModelOf KafkaController
}

// A KafkaController is one of the two that Kafka has had.
type KafkaController string

// Kafka's controllers.
const (
	KafkaOnZooKeeper KafkaController = "zk"
	KafkaOnKRaft     KafkaController = "kraft"
)

// Config is what all the nodes of a cluster agree on.
type Config struct {
	// ClusterID tells this cluster's data from anyone else's. It has only letters, digits, '-' and '_'.
	ClusterID string
	// Mode is the name of one of the driver's modes.
	Mode string
	// FailureTimeout is the typical time in which a death should be noticed.
	FailureTimeout time.Duration
	// Options holds a checked value for each key of the driver's section.
	Options Options
	// Controllers lists every node that may campaign.
	Controllers []Peer
	// TLS, if not nil, must secure traffic between nodes. It serves for both ends of a connection.
	TLS *tls.Config

	// Members has one element for each member of a local store: none if kctl is not to run one.
	Members []StoreMember
	// Apart says that each member runs on a machine of its own.
	// [Store.Processes] is then called on that machine, and sees only that member's files.
	Apart bool
	// MemberTLS, unless it is zero, must secure all of the members' ports.
	// TLS then holds the same certificate, for the members' clients.
	MemberTLS TLSFiles
	// Dial, if not nil, opens the connections of the Store's own methods.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// Dir is a directory for a store that has neither members nor an address. It may not exist yet.
	// All the processes of a local cluster share it, and kctl removes it with the cluster.
	Dir string
	// Keys is about how many keys the metadata will have, for sizing heaps and quotas.
	Keys int
	// Scratch says that the cluster is thrown away after use, as in a bench. In a store that
	// kctl does not run, its data must lie apart from that of every other cluster.
	Scratch bool
	// Established says that the cluster is known to have served. A store or a member that is found empty has then
	// lost its data, and must not begin afresh.
	Established bool
}

// TLSFiles are the paths of files in PEM format. One certificate serves every member and client.
// KeyFile has the PKCS #8 key, followed by another copy of the certificate.
type TLSFiles struct{ CAFile, CertFile, KeyFile string }

// A Peer is a node that may campaign, with an address set aside for the backend's own traffic.
type Peer struct {
	ID     int32
	Addr   string // where other nodes reach it
	Listen string // where it listens
}

// A StoreMember is what kctl sets aside for one member of a local store. It survives restarts.
type StoreMember struct {
	Dir   string // for its files; may not exist yet
	Ports []int
	// Host is where the member listens and is reached. The zero value means 127.0.0.1.
	Host netip.Addr
}

// Addr returns the address of the port at an index of Ports.
func (m StoreMember) Addr(index int) string {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	host := cmp.Or(m.Host, loopback)
	return netip.AddrPortFrom(host, uint16(m.Ports[index])).String()
}

// A Store is one cluster's coordination service, whether or not it is running.
type Store interface {
	// Check says, without starting or writing anything, why this store cannot run here, such as
	// a missing program. The error is one line that says how to mend it.
	Check() error

	// Report returns the settings that are really in force.
	Report() Report

	// Processes writes the files that a local store needs, keeping any data, and returns a
	// process for each of [Config.Members]. It returns none for an embedded or external store.
	Processes() ([]Process, error)

	// Ready waits until the store serves requests, and reserves a place in it for the cluster.
	// A place that holds other data is left untouched and refused with [ErrUnusable].
	Ready(ctx context.Context) error

	// Leader waits until every running member of a local store follows one leader, and returns
	// its index in Processes. Other stores return [errors.ErrUnsupported].
	Leader(ctx context.Context) (int, error)

	// Open connects one node, and may wait for the store. Ready need not have been called.
	// ctx bounds only the call. A [Node.Dir] that holds another cluster's data is refused with [ErrUnusable].
	Open(ctx context.Context, n Node) (Coordinator, error)

	// Read fills an empty State with everything committed, without asking any node, so that
	// nodes can be checked against it. An embedded store returns [errors.ErrUnsupported].
	Read(ctx context.Context, into State) error

	// Erase removes this cluster's data, and nothing else, from an external store.
	// For other stores it does nothing: kctl removes their directories.
	Erase(ctx context.Context) error
}

// A Prober is a Store that can ask the user's own servers what they are.
type Prober interface {
	// Probe writes nothing, and does nothing for a local store. Afterwards [Store.Report] has what the
	// servers said of themselves. If none serves, it names their addresses and the cause within 10 seconds.
	Probe(ctx context.Context) error
}

// An Explainer is a Store that can read the output of its local members.
type Explainer interface {
	// Explain says in one line why the member at this index of [Store.Processes] exited or does not
	// serve, and how to mend it. It gets the end of the member's output, and returns nil if it cannot tell.
	Explain(member int, output string) error
}

// A LossChecker is a Store that must not start once too many of its local members have lost their data.
type LossChecker interface {
	// CheckLoss gets the directories of an established cluster's members that are missing or empty, each with its
	// host if the members are [Config.Apart]. It refuses with [ErrUnusable], and says how to mend the loss.
	CheckLoss(emptied []string) error
}

// A MajorityReader is a Store that can name its leader while some of its local members are cut off,
// for whom [Store.Leader] would wait.
type MajorityReader interface {
	// MajorityLeader asks the members once, for a second at most. It returns the index in [Store.Processes]
	// of the one that a majority follows, or an error if there is none at the moment.
	MajorityLeader(ctx context.Context) (int, error)
}

// A Maintainer is a Store whose local members leave work undone that needs their files, such as deleting old ones.
type Maintainer interface {
	// Maintain does that work for the member at this index of [Store.Processes], until ctx ends.
	// Where the members are [Config.Apart], kctl runs it on each one's machine for as long as the member lives.
	// Elsewhere the controllers share the members' files, and it is left to them.
	Maintain(ctx context.Context, member int, log *slog.Logger)
}

// Report is what a store says of itself, for manifests and warnings. It holds no secret.
type Report struct {
	// External says that the store is the user's own, so that kctl neither starts nor signals it.
	External bool
	// Members is how many servers an external store has, or 0 if that is not known.
	Members int
	// FailureTimeout is the nearest to the configured one that the store can honour.
	FailureTimeout time.Duration
	// FixedElection is the longest that the store waits before it replaces its own leader, if no setting shortens
	// that. The bench gives such a store more time to recover.
	FixedElection time.Duration
	// Settings has versions, and every setting that bears on speed or safety.
	Settings map[string]string
	// Timers is what `kctl tune` tells an operator to set for this failure timeout, by the store's own names and in
	// its own units. Each is a real setting of that store. If one setting would change another, both are listed.
	Timers map[string]string
	// Rollout says where each of the Timers is set, in the order that is safe when coming from the store's defaults.
	Rollout []RolloutStep
	// Objection, if not nil, says why Timers would be unsafe for the store or its usual clients even though
	// a run might pass. It returns "" if there is no such reason.
	Objection func(Conditions) string `json:"-"`

	// Warnings are shown to the user.
	Warnings []string
	// Caveats stand beside the store's figures in every report.
	Caveats []Caveat
	// MemoryBytes and DiskBytes estimate what all members together need for [Config.Keys].
	MemoryBytes, DiskBytes int64
}

// A Caveat is what a reader must know to compare a store's figures with those of another.
type Caveat struct {
	// Scenario, if not empty, names the only scenario that the caveat is about.
	Scenario string `json:"scenario,omitempty"`
	// Text is whole sentences, which name the store.
	Text string `json:"text"`
}

// A Process is one member of a local store. kctl starts it, keeps its output, and stops it.
type Process struct {
	Path string // the program; if empty, the kctl binary, which calls the driver's [Server.Serve]
	Args []string
	// Err, if not nil, says why this member must not be started, and how to mend it. The others may be.
	Err error
}

// Node is what one node brings to its Coordinator.
type Node struct {
	ID   int32
	Addr string // where brokers reach it while it is the controller
	// State is nil for a broker, which only observes and joins.
	// A process with both roles opens two Coordinators with the same ID.
	State State
	Dir   string // the node's own directory, which exists
	Log   *slog.Logger
	// Dial opens every TCP connection that the Coordinator makes, so that tests can cut them.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
}
