package config

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/core/metadata"
)

const (
	maxBrokers = 10_000
	maxLoad    = 10_000
	maxRepeats = 100_000 // the most trials, rounds or disturbances
	maxCount   = math.MaxInt32

	maxDisturbance = 10 * time.Minute // the longest pause or stall that tune rides out
)

// The range of a failure timeout.
const (
	MinFailureTimeout = 100 * time.Millisecond
	MaxFailureTimeout = time.Hour
)

// A rangeChecker checks values against their bounds, and keeps the first refusal.
type rangeChecker struct {
	config *Config
	err    error
}

func (r *rangeChecker) count(key string, value, least, most int) {
	if value < least {
		r.refuse(key, "must be at least %d, not %d", least, value)
	}
	if value > most {
		r.refuse(key, "must be at most %d, not %d", most, value)
	}
}

func (r *rangeChecker) duration(key string, value, least, most time.Duration) {
	if value < least {
		r.refuse(key, "must be at least %v, not %v", least, value)
	}
	if value > most {
		withoutZeros := strings.NewReplacer("h0m0s", "h", "m0s", "m")
		r.refuse(key, "must be at most %s, not %v", withoutZeros.Replace(most.String()), value)
	}
}

func (r *rangeChecker) refuse(key, format string, args ...any) {
	if r.err == nil {
		r.err = r.config.Errorf(key, format, args...)
	}
}

func (c *Config) checkCounts() error {
	check := rangeChecker{config: c}
	check.count("brokers", c.Brokers, 1, maxBrokers)
	check.count("scale", c.Scale, 1, metadata.MaxTopicPartitions)
	check.count("controller.max_partitions", c.Controller.MaxPartitions, 1, maxCount)
	check.count("controller.max_partitions_per_request", c.Controller.MaxPartitionsPerRequest, 1, maxCount)

	check.count("bench.replicas", c.Bench.Replicas, 1, metadata.MaxReplicas)
	check.count("bench.partitions_per_topic", c.Bench.PartitionsPerTopic, 1, maxCount)
	check.count("bench.trials", c.Bench.Trials, 1, maxRepeats)
	check.count("bench.rounds", c.Bench.Rounds, 1, maxRepeats)
	check.count("bench.victim", int(c.Bench.Victim), -1, maxCount)
	check.count("bench.broker_processes", c.Bench.BrokerProcesses, 1, maxBrokers)
	check.count("bench.load", c.Bench.Load, 0, maxLoad)
	check.count("bench.min_insync_replicas", c.Bench.MinISR, 1, metadata.MaxReplicas)
	check.count("tune.disturbances", c.Tune.Disturbances, 1, maxRepeats)
	for _, size := range c.Bench.Partitions {
		check.count("bench.partitions", size, 1, maxCount)
	}
	for _, target := range slices.Sorted(maps.Keys(c.Bench.Limits)) {
		check.count("bench.limits."+target, c.Bench.Limits[target], 1, maxCount)
	}

	// A topic may leave out either count, but may not give it as 0.
	for i, topic := range c.Topics {
		partitionsKey := element("topics", i) + ".partitions"
		if c.origin.gaveExactly(partitionsKey) {
			check.count(partitionsKey, topic.Partitions, 1, metadata.MaxTopicPartitions)
		}
		replicasKey := element("topics", i) + ".replicas"
		if c.origin.gaveExactly(replicasKey) {
			check.count(replicasKey, topic.Replicas, 1, metadata.MaxReplicas)
		}
	}
	return check.err
}

func (c *Config) checkDurations() error {
	check := rangeChecker{config: c}
	check.duration("failure_timeout", c.FailureTimeout, MinFailureTimeout, MaxFailureTimeout)
	check.duration("shutdown_timeout", c.ShutdownTimeout, time.Millisecond, maxDuration)
	check.duration("controller.rebalance_interval", c.Controller.RebalanceInterval, time.Millisecond, maxDuration)
	check.duration("controller.queue_time_idle", c.Controller.QueueTimeIdle, time.Millisecond, maxDuration)
	check.duration("controller.store_timeout", c.Controller.StoreTimeout, time.Millisecond, maxDuration)
	if c.Bench.ProbeInterval != 0 {
		check.duration("bench.probe_interval", c.Bench.ProbeInterval, time.Millisecond, time.Minute)
	}

	check.duration("tune.pause", c.Tune.Pause, 0, maxDisturbance)
	check.duration("tune.stall", c.Tune.Stall, 0, maxDisturbance)
	if c.IsSet("tune.failure_timeout") {
		check.duration("tune.failure_timeout", c.Tune.FailureTimeout, MinFailureTimeout, MaxFailureTimeout)
	}
	for _, timeout := range c.Bench.FailureTimeouts {
		if timeout != Stock {
			check.duration("bench.failure_timeouts", time.Duration(timeout), MinFailureTimeout, MaxFailureTimeout)
		}
	}
	return check.err
}
