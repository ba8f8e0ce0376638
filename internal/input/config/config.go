// Package config reads and checks the user's settings, in the one schema that serves clusters, nodes and benches.
package config

import (
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

// Config is a whole file, with defaults, the environment and flags applied.
//
// A field's tag gives its key, and after a comma perhaps a mark such as "path": see [markPath] and its neighbours.
// The first paragraph of a field's comment is that key's description in docs/config.md, which `make docs` rewrites.
type Config struct {
	// Backend is a target: a backend, optionally with a mode, as in `zk:classic`.
	Backend string `key:"backend"`
	// ClusterID is up to 64 letters, digits, `-` and `_`. A local cluster draws one; `kctl node` requires it.
	ClusterID string `key:"cluster_id"`
	// Dir is where data, logs and pid files go.
	Dir string `key:"dir,workpath"`
	spec.Tuning

	// Quorum is the number of controllers, and of a local store's members: 1, 3 or 5. Controller ids start at 9001.
	Quorum int `key:"quorum"`
	// Brokers is the number of brokers, with ids from 1.
	Brokers int `key:"brokers"`
	// Combined makes the first brokers the controllers.
	Combined bool `key:"combined"`
	// Racks are given to the brokers in turn.
	Racks []string `key:"racks"`
	// RacksFile gives each broker's rack by its id, also beside a `topology`.
	RacksFile string `key:"racks_file,path"`
	// Nodes lists the nodes, in place of the five keys above.
	Nodes []spec.Node `key:"nodes"`
	// Topics are created when a local cluster first starts.
	Topics []spec.Topic `key:"topics"`

	// Topology is a listing that supplies brokers and topics: a file, `-` or `kafka://HOST:PORT`.
	Topology string `key:"topology,path"`
	// Scale multiplies the topology's topics.
	Scale  int    `key:"scale"`
	Source Source `key:"source"`

	// Hosts are up to 64 machines to run on, through ssh.
	Hosts []spec.Host `key:"hosts"`
	// SSHConfig is a file for ssh's `-F`.
	SSHConfig string `key:"ssh_config,path"`
	// AllowPlaintext permits listening beyond loopback without TLS. On hosts it turns TLS off, as real Kafka needs.
	AllowPlaintext bool `key:"allow_plaintext"`

	Network NetworkSection `key:"network"`
	Bench   Bench          `key:"bench"`
	Tune    Tune           `key:"tune"`
	Kafka   Kafka          `key:"kafka"`

	// Sections holds each driver's section, by the driver's name.
	Sections map[string]backend.Options `key:"-"`
	// Drivers are the backends of this binary.
	Drivers []backend.Driver `key:"-"`

	origin origin
}

// Source says how to connect to the Kafka cluster that Topology names.
type Source struct {
	// TLS connects with TLS.
	TLS bool `key:"tls"`
	// CAFile is an authority to trust in place of the system's.
	CAFile string `key:"ca_file,path"`
	// CertFile is a client certificate.
	CertFile string `key:"cert_file,path"`
	// KeyFile is that certificate's key.
	KeyFile string `key:"key_file,path"`
	// SASL is `plain`, `scram-sha-256` or `scram-sha-512`.
	SASL string `key:"sasl"`
	// User is the SASL user.
	User string `key:"user"`
	// Password is that user's password.
	Password string `key:"password,secret"`
}

// Bench has the settings of a bench, which also reads the cluster's.
type Bench struct {
	// Scenarios are built-in names, `all` for each that the network allows, or files, which have a dot or a slash.
	Scenarios []string `key:"scenarios"`
	// FailureTimeouts are run in turn, in place of `failure_timeout`. A variable for that key beats a file's list.
	// `stock` leaves real Kafka its own timers, and is the default for whole clusters and beside `kafka.properties`.
	//
	// [Config.FailureTimeouts] chooses between the two keys.
	FailureTimeouts []Timeout `key:"failure_timeouts"`
	// Backends are targets, by default a few that can run. `all` is every one of kctl's own that can.
	Backends []string `key:"backends"`
	// Partitions are the sizes to run at. Beside a whole Kafka cluster the default is 2k.
	Partitions []int `key:"partitions"`
	// Limits maps a target to the largest size that it runs at.
	Limits map[string]int `key:"limits"`
	// Replicas is the replication factor.
	Replicas int `key:"replicas"`
	// PartitionsPerTopic is the size of each topic.
	PartitionsPerTopic int `key:"partitions_per_topic"`
	// Trials counts the trials of each scenario, target and size. The default rises to any `rounds` that you set.
	Trials int `key:"trials"`
	// Rounds counts the fresh clusters that the trials are spread over, at most one for each trial.
	Rounds int `key:"rounds"`
	// Budget fits the run into a time, by taking fewer trials of everything.
	Budget time.Duration `key:"budget"`
	// Seed decides every random choice.
	Seed int64 `key:"seed"`
	// Victim is the broker to stop or kill; -1 is the one with the most leaderships.
	Victim int32 `key:"victim"`
	// BrokerProcesses is the most processes that brokers share. The default rises where a scenario or target needs more.
	BrokerProcesses int `key:"broker_processes"`
	// TrialTimeout limits a trial, and each wait around it; by default it follows the size.
	TrialTimeout time.Duration `key:"trial_timeout"`
	// RecoveryTimeout is the time allowed to recover from a fault of the network or of your own scenario;
	// by default it follows the size.
	RecoveryTimeout time.Duration `key:"recovery_timeout"`
	// ScenarioTime ends a scenario's trials on a target and size once they have taken this long.
	// Each round runs at least one.
	ScenarioTime time.Duration `key:"scenario_time"`
	// Out is where results go; by default a new directory in `kctl-results`.
	Out string `key:"out,workpath"`

	// Probe runs Kafka clients through each trial, and reports their outage.
	Probe bool `key:"probe"`
	// ProbeInterval is the time between the probe's requests; by default 20ms or more.
	//
	// The default follows from the network and the topics.
	ProbeInterval time.Duration `key:"probe_interval"`
	// Load keeps up to 10,000 metadata writes a second going, and reports their latencies.
	Load int `key:"load"`
	// MinISR makes a crash count the partitions that it leaves with fewer. The default yields to a listing's own values.
	MinISR int `key:"min_insync_replicas"`
}

// Tune says what a cluster must ride out. It may also lose packets: see [NetworkSection].
type Tune struct {
	// Pause is a pause of any one process to ride out; at most 10m.
	Pause time.Duration `key:"pause"`
	// Stall is a stall of a store member's disk to ride out; at most 10m.
	Stall time.Duration `key:"stall"`
	// Disturbances is how many a timeout must survive; at least one of each kind.
	Disturbances int `key:"disturbances"`
	// Budget limits the whole search; by default 4m for each target.
	Budget time.Duration `key:"budget"`
	// FailureTimeout is the one value to judge, in place of a search.
	FailureTimeout time.Duration `key:"failure_timeout,optional"`
}

// Default returns the settings that apply when nothing else is said.
func Default() Config {
	return Config{
		Dir:     ".kctl",
		Quorum:  3,
		Brokers: 5,
		Scale:   1,
		Tuning: spec.Tuning{
			FailureTimeout:  time.Second,
			ShutdownTimeout: 5 * time.Minute,
			LogLevel:        "info",
			Controller: spec.Controller{
				AutoRebalance:           true,
				RebalanceInterval:       300 * time.Second,
				QueueTimeIdle:           300 * time.Second,
				StoreTimeout:            10 * time.Minute,
				MaxPartitions:           10_000_000,
				MaxPartitionsPerRequest: 1_000_000,
			},
		},
		Network: NetworkSection{Preset: spec.Loopback},
		Bench: Bench{
			Scenarios:          []string{"shutdown", "failover"},
			Partitions:         []int{10_000},
			Replicas:           3,
			PartitionsPerTopic: 100,
			Trials:             3,
			Rounds:             4,
			Seed:               1,
			Victim:             -1,
			BrokerProcesses:    8,
			MinISR:             2,
		},
		Tune:  Tune{Disturbances: 100},
		Kafka: Kafka{ProducerRate: 2, Acks: AcksAll, DeliveryTimeout: 2 * time.Minute},
	}
}

// IsFile says whether an item of bench.scenarios is a file's path, and not the name of a built-in scenario.
func IsFile(scenario string) bool {
	return strings.ContainsAny(scenario, "./")
}
