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
	// Established says that the directory's marker shows a cluster that has been up.
	Established bool `json:"-"`
	// Dial is how a command reaches the cluster's ports. It is nil if this machine reaches them by itself.
	Dial host.Dialer `json:"-"`
}

// Tuning is what may change from one start of a cluster to the next. The tag "key" gives its name in a config file.
type Tuning struct {
	FailureTimeout time.Duration `key:"failure_timeout" json:"failure_timeout"`
	// ShutdownTimeout is how long a broker waits for the controller to let it stop, before it stops anyway.
	ShutdownTimeout time.Duration `key:"shutdown_timeout" json:"shutdown_timeout"`
	LogLevel        string        `key:"log_level" json:"log_level"`
	Controller      Controller    `key:"controller" json:"controller"`
	TLS             TLS           `key:"tls" json:"tls,omitzero"`
}

// Controller has the settings of the controller core.
type Controller struct {
	AutoRebalance     bool          `key:"auto_rebalance" json:"auto_rebalance"`
	RebalanceInterval time.Duration `key:"rebalance_interval" json:"rebalance_interval"`
	// UncleanElection is the default for topics that do not set unclean.leader.election.enable.
	UncleanElection bool `key:"unclean_election" json:"unclean_election"`
	// QueueTimeIdle is how long the queue must be idle before its time-in-queue figures are cleared.
	QueueTimeIdle time.Duration `key:"queue_time_idle" json:"queue_time_idle"`
	// StoreTimeout bounds one load or commit; a controller that passes it resigns.
	StoreTimeout            time.Duration `key:"store_timeout" json:"store_timeout"`
	MaxPartitions           int           `key:"max_partitions" json:"max_partitions"`
	MaxPartitionsPerRequest int           `key:"max_partitions_per_request" json:"max_partitions_per_request"`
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
	ID    int32  `key:"id" json:"id"`
	Roles []Role `key:"roles" json:"roles"`
	Rack  string `key:"rack" json:"rack,omitempty"`

	// Listen is for kctl's own RPC.
	Listen    string `key:"listen" json:"listen,omitempty"`
	Advertise string `key:"advertise" json:"advertise,omitempty"`
	// PeerListen is for the traffic of a backend that is embedded in the controllers.
	PeerListen    string `key:"peer_listen" json:"peer_listen,omitempty"`
	PeerAdvertise string `key:"peer_advertise" json:"peer_advertise,omitempty"`
	// KafkaListen is only for brokers. It is optional, and so is MetricsListen.
	KafkaListen    string `key:"kafka_listen" json:"kafka_listen,omitempty"`
	KafkaAdvertise string `key:"kafka_advertise" json:"kafka_advertise,omitempty"`
	MetricsListen  string `key:"metrics_listen" json:"metrics_listen,omitempty"`

	// Guests are further brokers that share this broker's process and image.
	Guests []Guest `key:"guests" json:"guests,omitempty"`
}

// A Guest is a broker in another broker's process.
type Guest struct {
	ID   int32  `key:"id" json:"id"`
	Rack string `key:"rack" json:"rack,omitempty"`
}

// A Topic is created when a local cluster first starts. Zero counts mean the defaults.
type Topic struct {
	Name       string `key:"name" json:"name"`
	Partitions int    `key:"partitions" json:"partitions,omitempty"`
	Replicas   int    `key:"replicas" json:"replicas,omitempty"`
	// Assignment is written as "1:2,2:3".
	Assignment string            `key:"assignment" json:"assignment,omitempty"`
	Configs    map[string]string `key:"configs" json:"configs,omitempty"`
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
