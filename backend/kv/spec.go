package kv

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"github.com/kctl/kctl/backend"
)

// A Spec describes a store. It needs a Name and Connect.
// With neither Local nor External, the store is files in [Target.Dir].
type Spec struct {
	// Name, Title and OnRequest are those of the [backend.Description].
	Name      string
	Title     string
	OnRequest bool
	// Options are the store's own keys. Those of the modes, and of External, are added to them.
	Options []backend.Option
	Limits  Limits
	// Watches says that each Conn is a [Watcher].
	Watches bool

	// Connect opens a connection through [Target.Dial]. ctx bounds only the call. The place may not exist yet.
	// Slow preparation belongs here: the limit grows to 3 s, while a small request gets half the failure timeout.
	Connect func(ctx context.Context, t Target) (Conn, error)
	// Create, if not nil, makes the cluster's place unless it exists. Several nodes may call it at once.
	// It refuses a place that holds someone else's data, with an error that is [Permanent].
	Create func(ctx context.Context, t Target) error
	// Report, if not nil, adds the store's settings, caveats and needs to a report.
	Report func(t Target, r *backend.Report)
	// Probe asks the servers what they are, and writes nothing. External needs it, and it may be nil otherwise.
	Probe func(ctx context.Context, t Target) (Findings, error)

	Local    *Local
	External *External
}

// Limits say which writes suit a store. A zero field has a modest default.
type Limits struct {
	// Changes is the most keys in one write, and at least [MaxInFlight] + 2.
	// A write may also have two conditions, and one more change that moves the log's tail.
	Changes int
	// Bytes is about the most in one write. A single larger value is still sent.
	Bytes int
	// InFlight is how many writes to have in flight in batched mode.
	InFlight int
}

// MaxInFlight is the most writes of metadata that are ever in flight.
const MaxInFlight = 16

// Local describes the members that kctl runs, each as a child process of its own binary.
type Local struct {
	// Ports is how many each member needs. The first is for clients.
	Ports int
	// NoElection and Launcher are those of the [backend.Description]. A member that calls [Program.Run] is a launcher.
	NoElection bool
	Launcher   bool

	// Find, if not nil, returns the version of the programs that a member needs, or says how to install them.
	Find func(options backend.Options) (version string, err error)
	// Serve runs a member until ctx ends. Its error says how to mend what is wrong.
	Serve func(ctx context.Context, m Member, log *slog.Logger) error
	// Follows asks the member at [Target.Addr] for the index of its leader, which may be itself.
	// It returns [NoLeader] for a member that answers but is not ready, and an error for one that is down.
	Follows func(ctx context.Context, t Target) (leader int, err error)
}

// NoLeader is what a member follows during an election, or while it catches up.
const NoLeader = -1

// A Member is what one member of a local store is started with.
type Member struct {
	Index int
	// All has every member, this one included. This one's directory exists.
	All       []backend.StoreMember
	ClusterID string
	// Options has the store's own keys, except for secrets.
	Options        backend.Options
	FailureTimeout time.Duration
	StoredBytes    int64 // see Target
	SmallKeys      int64 // see Target
	// TLS, unless it is zero, must secure every port, and clients must present a certificate.
	TLS backend.TLSFiles
	// Established says that the store has held data, so that a member without any has lost it.
	Established bool
}

// Self returns this member's directory and ports.
func (m Member) Self() backend.StoreMember { return m.All[m.Index] }

// External describes the user's own servers. They get the options user, password, ca_file, cert_file and key_file.
type External struct {
	// Address is the option that names the servers: a [backend.String] or a [backend.List].
	Address backend.Option
	// Place is the option that names the only place in which kctl writes. Its default is "kctl".
	Place backend.Option
	// Options are further keys that make sense only for these servers.
	Options []backend.Option
	// Check, if not nil, refuses a malformed value with a [backend.OptionError].
	// That must not repeat an address, which may hold a password.
	Check func(t Target) error
	// Erase removes [Target.Place], and nothing else. It is called only for a place that is the cluster's own.
	Erase func(ctx context.Context, t Target) error
}

// Findings are what servers say of themselves. Each field adds to that of the [backend.Report].
type Findings struct {
	Members  int
	Settings map[string]string
	Caveats  []backend.Caveat
}

// A Target says where a cluster's data lies, and how to get there.
type Target struct {
	// External says that the servers are the user's own.
	External bool
	// Addrs has the first port of each local member, or else what the user has named.
	Addrs []string
	// Addr is the one of them whose turn it is. After a failure, the next connection gets the next.
	Addr string
	// Place names the cluster's table, stream or the like, in at most 48 letters, digits, '-' and '_'.
	Place string
	// Dir is for a store that has no servers. See [backend.Config.Dir].
	Dir string

	// TLS is nil unless there are files for it.
	TLS            *tls.Config
	User, Password string
	// Dial must open every TCP connection. What it has opened is closed with the Conn.
	Dial func(ctx context.Context, addr string) (net.Conn, error)

	Options        backend.Options
	FailureTimeout time.Duration
	// StoredBytes estimates the most that the cluster's keys and values take at one time.
	StoredBytes int64
	// SmallKeys is about how many keys that is in the key modes. It is 0 for a log, which has few and large values.
	SmallKeys int64
}
