package config

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/spec"
)

const (
	maxBrokers = 10_000
	maxLoad    = 10_000
)

// The range of a failure timeout.
const (
	MinFailureTimeout = 100 * time.Millisecond
	MaxFailureTimeout = time.Hour
)

var (
	clusterIDForm = regexp.MustCompile(`^[A-Za-z0-9_-]{0,64}$`)
	heapForm      = regexp.MustCompile(`^([1-9]\d{0,5}[mg])?$`)
)

func validQuorum(n int) bool { return n == 1 || n == 3 || n == 5 }

// check refuses impossible values, and gives names their canonical spelling.
func (c *Config) check() error {
	for _, check := range []func() error{c.checkNames, c.checkRanges, c.checkSecurity, c.checkNodes, c.checkNetwork, c.checkHosts, c.checkTopics, c.checkNumbers} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkNames() error {
	target, err := c.Target(c.Backend)
	if err != nil {
		return c.Errorf("backend", "%v", err)
	}
	c.Backend = target.String()
	for i, name := range c.Bench.Backends {
		c.Bench.Backends[i] = strings.ToLower(name)
	}
	for i, name := range c.Bench.Scenarios {
		if from := c.origin.of("bench.scenarios"); !IsFile(name) {
			c.Bench.Scenarios[i] = strings.ToLower(name)
		} else if from.kind == fromFile {
			if c.Bench.Scenarios[i], err = resolve(filepath.Dir(from.name), name); err != nil {
				return c.Errorf("bench.scenarios", "%v", err)
			}
		}
	}
	c.LogLevel, c.Kafka.Heap = strings.ToLower(c.LogLevel), strings.ToLower(c.Kafka.Heap)
	c.Source.SASL = strings.ToLower(c.Source.SASL)
	levels, mechanisms := []string{"debug", "info", "warn", "error"}, []string{"plain", "scram-sha-256", "scram-sha-512"}
	switch {
	case !slices.Contains(levels, c.LogLevel):
		return c.Errorf("log_level", "unknown level %q%s", c.LogLevel, Hint(c.LogLevel, levels))
	case c.Source.SASL != "" && !slices.Contains(mechanisms, c.Source.SASL):
		return c.Errorf("source.sasl", "unknown mechanism %q%s", c.Source.SASL, Hint(c.Source.SASL, mechanisms))
	case !clusterIDForm.MatchString(c.ClusterID):
		return c.Errorf("cluster_id", "%q must be at most 64 letters, digits, '-' and '_'", c.ClusterID)
	case !heapForm.MatchString(c.Kafka.Heap):
		return c.Errorf("kafka.heap", "%q is not a heap size, such as 512m or 4g", c.Kafka.Heap)
	case c.Dir == "":
		return c.Errorf("dir", "is empty; name a directory")
	case len(c.Bench.Scenarios) == 0:
		return c.Errorf("bench.scenarios", "is empty; name a scenario")
	}
	return nil
}

func (c *Config) checkRanges() error {
	type count struct {
		key                string
		value, least, most int
	}
	const most = math.MaxInt32
	b := c.Bench
	counts := []count{
		{"brokers", c.Brokers, 1, maxBrokers},
		{"scale", c.Scale, 1, metadata.MaxTopicPartitions},
		{"controller.max_partitions", c.Controller.MaxPartitions, 1, most},
		{"controller.max_partitions_per_request", c.Controller.MaxPartitionsPerRequest, 1, most},
		{"bench.replicas", b.Replicas, 1, metadata.MaxReplicas},
		{"bench.partitions_per_topic", b.PartitionsPerTopic, 1, most},
		{"bench.trials", b.Trials, 1, 100_000},
		{"bench.rounds", b.Rounds, 1, 100_000},
		{"bench.victim", int(b.Victim), -1, most},
		{"bench.broker_processes", b.BrokerProcesses, 1, maxBrokers},
		{"bench.load", b.Load, 0, maxLoad},
		{"bench.min_insync_replicas", b.MinISR, 1, metadata.MaxReplicas},
		{"tune.disturbances", c.Tune.Disturbances, 1, 100_000},
	}
	for _, size := range b.Partitions {
		counts = append(counts, count{"bench.partitions", size, 1, most})
	}
	for _, name := range slices.Sorted(maps.Keys(b.Limits)) {
		counts = append(counts, count{"bench.limits." + name, b.Limits[name], 1, most})
	}
	for i, t := range c.Topics {
		key := element("topics", i)
		counts = append(counts,
			count{key + ".partitions", t.Partitions, 1, metadata.MaxTopicPartitions},
			count{key + ".replicas", t.Replicas, 1, metadata.MaxReplicas})
	}
	for _, n := range counts {
		_, given := c.origin.keys[n.key]
		switch {
		case n.value == 0 && !given && strings.HasPrefix(n.key, "topics"):
		case n.value < n.least:
			return c.Errorf(n.key, "must be at least %d, not %d", n.least, n.value)
		case n.value > n.most:
			return c.Errorf(n.key, "must be at most %d, not %d", n.most, n.value)
		}
	}
	type span struct {
		key                string
		value, least, most time.Duration
	}
	spans := []span{
		{"failure_timeout", c.FailureTimeout, MinFailureTimeout, MaxFailureTimeout},
		{"shutdown_timeout", c.ShutdownTimeout, time.Millisecond, maxDuration},
		{"controller.rebalance_interval", c.Controller.RebalanceInterval, time.Millisecond, maxDuration},
		{"controller.queue_time_idle", c.Controller.QueueTimeIdle, time.Millisecond, maxDuration},
		{"controller.store_timeout", c.Controller.StoreTimeout, time.Millisecond, maxDuration},
		{"bench.probe_interval", cmp.Or(b.ProbeInterval, time.Second), time.Millisecond, time.Minute},
		{"tune.pause", c.Tune.Pause, 0, 10 * time.Minute},
		{"tune.stall", c.Tune.Stall, 0, 10 * time.Minute},
	}
	if c.IsSet("tune.failure_timeout") {
		spans = append(spans, span{"tune.failure_timeout", c.Tune.FailureTimeout, MinFailureTimeout, MaxFailureTimeout})
	}
	for _, timeout := range b.FailureTimeouts {
		spans = append(spans, span{"bench.failure_timeouts", timeout, MinFailureTimeout, MaxFailureTimeout})
	}
	for _, d := range spans {
		if d.value < d.least {
			return c.Errorf(d.key, "must be at least %v, not %v", d.least, d.value)
		} else if d.value > d.most {
			return c.Errorf(d.key, "must be at most %s, not %v", strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.most.String()), d.value)
		}
	}
	switch {
	case !validQuorum(c.Quorum):
		return c.Errorf("quorum", "must be 1, 3 or 5, not %d", c.Quorum)
	case len(b.Partitions) == 0:
		return c.Errorf("bench.partitions", "is empty; name a size, such as 10k")
	case c.Combined && c.Brokers < c.Quorum && len(c.Nodes) == 0 && c.Topology == "":
		return c.Errorf("brokers", "with combined roles a quorum of %d needs as many brokers, not %d", c.Quorum, c.Brokers)
	}
	return nil
}

func (c *Config) checkSecurity() error {
	for _, f := range fieldsOf(reflect.ValueOf(c.TLS), "tls") {
		if f.value.IsZero() && c.TLS != (spec.TLS{}) {
			return c.Errorf(f.key, "is missing; mutual TLS needs ca_file, cert_file and key_file")
		}
	}
	switch s := c.Source; {
	case c.LiveTopology() && strings.Contains(c.Topology, "@"):
		return c.Errorf("topology", "must not hold credentials; use source.user and KCTL_SOURCE_PASSWORD")
	case (s.CertFile == "") != (s.KeyFile == ""):
		return c.Errorf("source.key_file", "source.cert_file and source.key_file go together")
	}
	return nil
}

// checkNumbers has every driver judge its own numbers, which are wrong whichever backend runs.
// Addresses, credentials and files matter only to the one that does: see [Config.CheckStore].
func (c *Config) checkNumbers() error {
	for _, driver := range c.Drivers {
		about, options := driver.Describe(), backend.Options{}
		var given []string
		for _, o := range about.Options {
			options[o.Key] = o.Default
			if (o.Kind == backend.Int || o.Kind == backend.Duration) && c.IsSet(join(about.Name, o.Key)) {
				options[o.Key], given = c.Sections[about.Name][o.Key], append(given, o.Key)
			}
		}
		if given == nil {
			continue
		}
		_, err := driver.Configure(backend.Config{
			ClusterID: "unnamed", Mode: about.Modes[0].Name, FailureTimeout: c.FailureTimeout,
			Options: options, Controllers: []backend.Peer{{}},
		})
		if refused, ok := errors.AsType[*backend.OptionError](err); ok && slices.Contains(given, refused.Key) {
			return c.Errorf(join(about.Name, refused.Key), "%s", refused.Problem)
		}
	}
	return nil
}

// CheckStore refuses what a start would refuse of the chosen backend's section, and of the TLS files.
func (c *Config) CheckStore() error {
	d := c.Describe(c.Chosen())
	if len(d.Nodes) == 0 {
		d.Nodes = []spec.Node{{Roles: []spec.Role{spec.RoleController}}}
	}
	store, err := d.Store()
	if err == nil && store.Report().External && c.Networks()[0].Emulated() {
		return c.Errorf(c.NetworkKey(), "the hosts of an emulated network cannot reach a store of your own")
	}
	return c.Blame(err)
}
