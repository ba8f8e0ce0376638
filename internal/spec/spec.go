// Package spec describes one cluster as its nodes need it: checked, with nothing left to choose.
package spec

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/host"
)

// A Cluster is what a local cluster saves, and what every node runs from.
type Cluster struct {
	ID string `json:"cluster_id"`
	// Backend is a target, such as "zk:classic".
	Backend string `json:"backend"`
	Tuning
	// Options is the backend's section, without the secrets that come from the environment.
	Options backend.Options `json:"options"`
	Nodes   []Node          `json:"nodes"`
	// Topics have yet to be created.
	Topics []Topic `json:"topics,omitempty"`
	Local  Local   `json:"local"`

	// The rest is not saved, since a directory may move and a secret must not be written.
	Dir    string `json:"-"`
	Target Target `json:"-"`
	// Secrets has each secret option, wherever it comes from.
	Secrets backend.Options `json:"-"`
	// Saved says that this was read from the directory of a cluster that kctl runs.
	Saved bool `json:"-"`
	// Established says that the directory's marker shows a cluster that has been up.
	Established bool `json:"-"`
	// Dial is how a command reaches the cluster's ports. It is nil if this machine reaches them by itself.
	Dial host.Dialer `json:"-"`
}

// Tuning is what may change from one start of a cluster to the next. The tag "key" gives its name in a config file,
// and `make docs` copies the field's comment to docs/config.md.
type Tuning struct {
	// FailureTimeout is the typical time to notice a death, from 100ms to 1h. A backend warns if it cannot honour it.
	FailureTimeout time.Duration `key:"failure_timeout" json:"failure_timeout"`
	// ShutdownTimeout is how long a broker waits for permission to stop before it stops anyway.
	ShutdownTimeout time.Duration `key:"shutdown_timeout" json:"shutdown_timeout"`
	// LogLevel is `debug`, `info`, `warn` or `error`.
	LogLevel   string     `key:"log_level" json:"log_level"`
	Controller Controller `key:"controller" json:"controller"`
	TLS        TLS        `key:"tls" json:"tls,omitzero"`
}

// Controller has the settings of the controller core.
type Controller struct {
	// AutoRebalance moves leaderships back to preferred replicas.
	AutoRebalance bool `key:"auto_rebalance" json:"auto_rebalance"`
	// RebalanceInterval is how often to rebalance, and to look for unclean elections that have become allowed.
	RebalanceInterval time.Duration `key:"rebalance_interval" json:"rebalance_interval"`
	// UncleanElection applies to topics that do not set `unclean.leader.election.enable`.
	UncleanElection bool `key:"unclean_election" json:"unclean_election"`
	// QueueTimeIdle is the idle time after which the time-in-queue metric is cleared.
	QueueTimeIdle time.Duration `key:"queue_time_idle" json:"queue_time_idle"`
	// StoreTimeout limits one load or commit; a controller that passes it resigns.
	StoreTimeout time.Duration `key:"store_timeout" json:"store_timeout"`
	// MaxPartitions is the most partitions in the cluster.
	MaxPartitions int `key:"max_partitions" json:"max_partitions"`
	// MaxPartitionsPerRequest is the most partitions that one request may create.
	MaxPartitionsPerRequest int `key:"max_partitions_per_request" json:"max_partitions_per_request"`
}

// Local is what kctl has decided for a cluster that it runs.
type Local struct {
	// StorePorts has the ports of each member of a local store.
	StorePorts [][]int `json:"store_ports,omitempty"`
	// StoreHosts has the members' addresses, unless they are on loopback.
	StoreHosts []netip.Addr `json:"store_hosts,omitempty"`
	Network    Network      `json:"network,omitzero"`
	// Keys is about how many topics and partitions the store will hold, so that it can be sized.
	Keys int `json:"keys,omitempty"`
	// Hosts has the addresses of the user's machines that it runs on, and Plaintext says that they have no TLS.
	Hosts     []string `json:"hosts,omitempty"`
	Plaintext bool     `json:"plaintext,omitempty"`
	// Scratch marks a cluster of a bench or a check, whose nodes write a trace and take test orders.
	Scratch bool `json:"scratch,omitempty"`
}

// Secured says that the cluster is on the user's machines, with the files of [RunTLS].
func (l Local) Secured() bool { return len(l.Hosts) > 0 && !l.Plaintext }

// Role is what a process does.
type Role string

// The roles. Only a member of a local store has the last.
const (
	RoleController Role = "controller"
	RoleBroker     Role = "broker"
	RoleStore      Role = "store"
)

// A Node is one process. A local cluster fills empty addresses with free ports.
// An advertised address defaults to the one listened on.
type Node struct {
	// ID is unique, and not negative.
	ID int32 `key:"id" json:"id"`
	// Roles are `controller`, `broker` or both. 1, 3 or 5 nodes are controllers.
	Roles []Role `key:"roles" json:"roles"`
	// Rack is a broker's rack.
	Rack string `key:"rack" json:"rack,omitempty"`

	// Listen is the address of kctl's own RPC.
	Listen string `key:"listen" json:"listen,omitempty"`
	// Advertise is where others reach `listen`.
	Advertise string `key:"advertise" json:"advertise,omitempty"`
	// PeerListen is a controller's address for the traffic of raft or kraft.
	PeerListen string `key:"peer_listen" json:"peer_listen,omitempty"`
	// PeerAdvertise is where others reach `peer_listen`.
	PeerAdvertise string `key:"peer_advertise" json:"peer_advertise,omitempty"`
	// KafkaListen is a broker's address for Kafka's protocol; optional.
	KafkaListen string `key:"kafka_listen" json:"kafka_listen,omitempty"`
	// KafkaAdvertise is where clients reach `kafka_listen`.
	KafkaAdvertise string `key:"kafka_advertise" json:"kafka_advertise,omitempty"`
	// MetricsListen serves `/metrics` and `/healthz`; optional.
	MetricsListen string `key:"metrics_listen" json:"metrics_listen,omitempty"`

	// Guests are further brokers that share this broker's process and image.
	Guests []Guest `key:"guests" json:"guests,omitempty"`
}

// A Guest is a broker in another broker's process.
type Guest struct {
	// ID is unique among all nodes and guests.
	ID int32 `key:"id" json:"id"`
	// Rack is the guest's rack.
	Rack string `key:"rack" json:"rack,omitempty"`
}

// A Topic is created when a local cluster first starts. Zero counts mean the defaults.
type Topic struct {
	// Name is required.
	Name string `key:"name" json:"name"`
	// Partitions is 1 if left out.
	Partitions int `key:"partitions" json:"partitions,omitempty"`
	// Replicas is 1 if left out.
	Replicas int `key:"replicas" json:"replicas,omitempty"`
	// Assignment gives each partition's brokers, as in `"1:2,2:3"`, in place of the two counts.
	Assignment string `key:"assignment" json:"assignment,omitempty"`
	// Configs are Kafka's topic configs.
	Configs map[string]string `key:"configs" json:"configs,omitempty"`
}

// Has says whether n has the role.
func (n Node) Has(role Role) bool { return slices.Contains(n.Roles, role) }

// Addr is where other nodes and commands reach n.
func (n Node) Addr() string { return cmp.Or(n.Advertise, n.Listen) }

// PeerAddr is where an embedded backend reaches n.
func (n Node) PeerAddr() string { return cmp.Or(n.PeerAdvertise, n.PeerListen) }

// KafkaAddr is where Kafka's clients reach n.
func (n Node) KafkaAddr() string { return cmp.Or(n.KafkaAdvertise, n.KafkaListen) }

// Node returns the node with this id.
func (c *Cluster) Node(id int32) (Node, bool) {
	for _, n := range c.Nodes {
		if n.ID == id {
			return n, true
		}
	}
	return Node{}, false
}

// IDs returns the ids of the nodes that have one of the roles, or of all if none is given.
func (c *Cluster) IDs(roles ...Role) []int32 {
	var ids []int32
	for _, n := range c.Nodes {
		if len(roles) == 0 || slices.ContainsFunc(roles, n.Has) {
			ids = append(ids, n.ID)
		}
	}
	return ids
}
