// Package config reads and checks the user's settings, in the one schema that serves clusters, nodes and benches.
package config

import (
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

// Config is a whole file, with defaults, the environment and flags applied.
// A field's tag gives its key, and may mark it as a secret, a path (relative to the file) or a
// workpath (relative to the working directory). The main key of a section can be given in its place.
type Config struct {
	// Backend is a target: a backend's name, and optionally a colon and a mode.
	Backend string `key:"backend"`
	// ClusterID is drawn at random for a local cluster that names none.
	ClusterID string `key:"cluster_id"`
	Dir       string `key:"dir,workpath"`
	spec.Tuning

	// Quorum is the number of controllers, and of the members of a local store.
	Quorum int `key:"quorum"`
	// Brokers, Combined and Racks generate the nodes when Nodes lists none.
	Brokers int `key:"brokers"`
	// Combined makes the first brokers controllers too.
	Combined bool     `key:"combined"`
	Racks    []string `key:"racks"` // dealt to the brokers in turn
	// RacksFile gives each broker's rack by its id, also beside a topology.
	RacksFile string       `key:"racks_file,path"`
	Nodes     []spec.Node  `key:"nodes"`
	Topics    []spec.Topic `key:"topics"`

	// Topology names a listing that supplies brokers and topics: a file, "-" or kafka://HOST:PORT.
	Topology string `key:"topology,path"`
	Scale    int    `key:"scale"`
	Source   Source `key:"source"`

	// Hosts are the user's own machines, and SSHConfig is what ssh gets as -F.
	Hosts     []spec.Host `key:"hosts"`
	SSHConfig string      `key:"ssh_config,path"`
	// AllowPlaintext permits listening beyond loopback without TLS. On hosts it turns TLS off.
	AllowPlaintext bool `key:"allow_plaintext"`

	Network Network `key:"network"`
	Bench   Bench   `key:"bench"`
	Tune    Tune    `key:"tune"`
	Kafka   Kafka   `key:"kafka"`

	// Sections holds each driver's section, by the driver's name.
	Sections map[string]backend.Options `key:"-"`
	// Drivers are the backends of this binary.
	Drivers []backend.Driver `key:"-"`

	origin origin
}

// Source says how to connect to the Kafka cluster that Topology names.
type Source struct {
	TLS      bool   `key:"tls"`
	CAFile   string `key:"ca_file,path"`
	CertFile string `key:"cert_file,path"`
	KeyFile  string `key:"key_file,path"`
	SASL     string `key:"sasl"`
	User     string `key:"user"`
	Password string `key:"password,secret"`
}

// Bench has the settings of a bench, which also reads the cluster's.
type Bench struct {
	// Scenarios has built-in names, and files: see [IsFile].
	Scenarios []string `key:"scenarios"`
	// FailureTimeouts is an axis, in place of the cluster's one: see [Config.FailureTimeouts].
	FailureTimeouts []time.Duration `key:"failure_timeouts"`
	// Backends lists targets. Empty means each backend that can run here.
	Backends []string `key:"backends"`
	// Partitions lists sizes, which may be written as 10k or 2m.
	Partitions []int `key:"partitions"`
	// Limits leaves a target out of the sizes above its figure.
	Limits             map[string]int `key:"limits"`
	Replicas           int            `key:"replicas"`
	PartitionsPerTopic int            `key:"partitions_per_topic"`
	Trials             int            `key:"trials"`
	Rounds             int            `key:"rounds"`
	Seed               int64          `key:"seed"`
	// Victim is the broker that is stopped or killed; -1 for the one with the most leaderships.
	Victim int32 `key:"victim"`
	// BrokerProcesses is the most processes that the brokers take; more brokers share them.
	BrokerProcesses int `key:"broker_processes"`
	// TrialTimeout bounds each trial, and each wait around it; 0 derives it from the size.
	TrialTimeout time.Duration `key:"trial_timeout"`
	// RecoveryTimeout is how long a cluster gets to recover from a fault of the network; 0 derives it from the size.
	RecoveryTimeout time.Duration `key:"recovery_timeout"`
	// ScenarioTime, if not 0, ends a scenario's trials on one target at one size once they have taken so long.
	ScenarioTime time.Duration `key:"scenario_time"`
	Out          string        `key:"out,workpath"`

	// Probe runs clients through each trial. ProbeInterval is 0 to derive it from the network and the topics.
	Probe         bool          `key:"probe"`
	ProbeInterval time.Duration `key:"probe_interval"`
	// Load is a number of writes a second.
	Load int `key:"load"`
	// MinISR, unless it is given, applies only to the topics whose listing does not say.
	MinISR int `key:"min_insync_replicas"`
}

// Tune says what a cluster must ride out. It may also lose packets: see [Network].
type Tune struct {
	Pause time.Duration `key:"pause"`
	Stall time.Duration `key:"stall"`
	// Disturbances is how many a timeout must survive.
	Disturbances int `key:"disturbances"`
	// Budget is for all targets together; 0 gives each the usual.
	Budget time.Duration `key:"budget"`
	// FailureTimeout, if it is given, is the one value to judge in place of a search.
	FailureTimeout time.Duration `key:"failure_timeout,optional"`
}

// Kafka is about real Kafka as a bench target.
type Kafka struct {
	Home string `key:"home,path"`
	Heap string `key:"heap"`
}

// Default returns the settings that apply when nothing else is said.
func Default() Config {
	return Config{
		Backend: "raft",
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
		Network: Network{Preset: spec.Loopback},
		Bench: Bench{
			Scenarios:          []string{"shutdown", "failover"},
			Partitions:         []int{10_000},
			Replicas:           3,
			PartitionsPerTopic: 100,
			Trials:             6,
			Rounds:             2,
			Seed:               1,
			Victim:             -1,
			BrokerProcesses:    8,
			MinISR:             2,
		},
		Tune: Tune{Disturbances: 100},
	}
}

// FailureTimeouts returns those of a bench, in rising order. A variable's or a flag's single one beats a file's list.
func (c *Config) FailureTimeouts() []time.Duration {
	if len(c.Bench.FailureTimeouts) == 0 || c.origin.of("failure_timeout").kind > c.origin.of("bench.failure_timeouts").kind {
		return []time.Duration{c.FailureTimeout}
	}
	return slices.Compact(slices.Sorted(slices.Values(c.Bench.FailureTimeouts)))
}

// At returns the same settings with another failure timeout.
func (c *Config) At(failureTimeout time.Duration) *Config {
	at := *c
	at.FailureTimeout = failureTimeout
	return &at
}

// IsFile tells a scenario's file from the name of a built-in one.
func IsFile(scenario string) bool { return strings.ContainsAny(scenario, "./") }
