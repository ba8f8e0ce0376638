package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

var (
	clusterIDForm = regexp.MustCompile(`^[A-Za-z0-9_-]{0,64}$`)
	heapForm      = regexp.MustCompile(`^([1-9]\d{0,5}[mg])?$`)
)

// check gives names their canonical spelling, and refuses impossible values.
func (c *Config) check() error {
	steps := []func() error{
		c.normalizeNames,
		c.checkNames,
		c.checkCounts,
		c.checkDurations,
		c.checkSizes,
		c.checkKafka,
		c.checkSecurity,
		c.checkNodes,
		c.checkNetwork,
		c.checkHosts,
		c.checkTopics,
		c.checkDriverNumbers,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) normalizeNames() error {
	target, err := c.Target(c.Backend)
	if err != nil {
		return c.Errorf("backend", "%v", err)
	}
	c.Backend = target.String()

	c.LogLevel = strings.ToLower(c.LogLevel)
	c.Kafka.Heap = strings.ToLower(c.Kafka.Heap)
	c.Source.SASL = strings.ToLower(c.Source.SASL)
	for i, name := range c.Bench.Backends {
		c.Bench.Backends[i] = strings.ToLower(name)
	}
	return c.normalizeScenarios()
}

// normalizeScenarios puts built-in names in lower case, and resolves the paths that the config file gives.
func (c *Config) normalizeScenarios() error {
	from := c.origin.of("bench.scenarios")
	for i, name := range c.Bench.Scenarios {
		switch {
		case !IsFile(name):
			c.Bench.Scenarios[i] = strings.ToLower(name)
		case from.kind == fromFile:
			path, err := resolve(filepath.Dir(from.name), name)
			if err != nil {
				return c.Errorf("bench.scenarios", "%v", err)
			}
			c.Bench.Scenarios[i] = path
		}
	}
	return nil
}

func (c *Config) checkNames() error {
	levels := []string{"debug", "info", "warn", "error"}
	mechanisms := []string{"plain", "scram-sha-256", "scram-sha-512"}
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

// checkSizes refuses a cluster that cannot be formed, though each of its counts is in range.
func (c *Config) checkSizes() error {
	brokersAreGenerated := len(c.Nodes) == 0 && c.Topology == ""
	switch {
	case !validQuorum(c.Quorum):
		return c.Errorf("quorum", "must be 1, 3 or 5, not %d", c.Quorum)
	case len(c.Bench.Partitions) == 0:
		return c.Errorf("bench.partitions", "is empty; name a size, such as 10k")
	case c.Combined && brokersAreGenerated && c.Brokers < c.Quorum:
		return c.Errorf("brokers", "with combined roles a quorum of %d needs as many brokers, not %d", c.Quorum, c.Brokers)
	}
	return nil
}

func validQuorum(n int) bool {
	return n == 1 || n == 3 || n == 5
}

func (c *Config) hasTLS() bool {
	return c.TLS != spec.TLS{}
}

func (c *Config) checkSecurity() error {
	if c.hasTLS() {
		for _, f := range fieldsOf(reflect.ValueOf(c.TLS), "tls") {
			if f.value.IsZero() {
				return c.Errorf(f.key, "is missing; mutual TLS needs ca_file, cert_file and key_file")
			}
		}
	}
	if c.LiveTopology() && strings.Contains(c.Topology, "@") {
		return c.Errorf("topology", "must not hold credentials; use source.user and KCTL_SOURCE_PASSWORD")
	}
	hasCert := c.Source.CertFile != ""
	hasKey := c.Source.KeyFile != ""
	if hasCert != hasKey {
		return c.Errorf("source.key_file", "source.cert_file and source.key_file go together")
	}
	return nil
}

// checkDriverNumbers has every driver judge its own numbers, since a bad number is a mistake whichever backend runs.
// Addresses, credentials and files matter only to the backend that does run: see [Config.CheckStore].
func (c *Config) checkDriverNumbers() error {
	for _, driver := range c.Drivers {
		about := driver.Describe()
		options, givenKeys := c.defaultsWithGivenNumbers(about)
		if len(givenKeys) == 0 {
			continue
		}

		_, err := driver.Configure(backend.Config{
			ClusterID:      "unnamed",
			Mode:           about.Modes[0].Name,
			FailureTimeout: c.FailureTimeout,
			Options:        options,
			Controllers:    []backend.Peer{{}},
		})
		refused, isRefusal := errors.AsType[*backend.OptionError](err)
		if isRefusal && slices.Contains(givenKeys, refused.Key) {
			return c.Errorf(join(about.Name, refused.Key), "%s", refused.Problem)
		}
	}
	return nil
}

// defaultsWithGivenNumbers returns a driver's defaults, overridden only by the numbers and durations
// that the user gave. It also returns the keys of those.
func (c *Config) defaultsWithGivenNumbers(about backend.Description) (options backend.Options, givenKeys []string) {
	options = backend.Options{}
	for _, option := range about.Options {
		options[option.Key] = option.Default
		isNumber := option.Kind == backend.Int || option.Kind == backend.Duration
		if isNumber && c.IsSet(join(about.Name, option.Key)) {
			options[option.Key] = c.Sections[about.Name][option.Key]
			givenKeys = append(givenKeys, option.Key)
		}
	}
	return options, givenKeys
}

// CheckStore refuses what a start would refuse of the chosen backend's section, and of the TLS files.
func (c *Config) CheckStore() error {
	cluster := c.Describe(c.Chosen())
	// The nodes may not have been generated yet, and a store cannot be configured without a controller.
	if len(cluster.Nodes) == 0 {
		cluster.Nodes = []spec.Node{{Roles: []spec.Role{spec.RoleController}}}
	}
	store, err := cluster.Store()
	if err != nil {
		return c.Blame(err)
	}
	if store.Report().External && c.Networks()[0].Emulated() {
		return c.Errorf(c.NetworkKey(), "the hosts of an emulated network cannot reach a store of your own")
	}
	return nil
}
