package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// A size is a shape. One that is generated has its topology and victim only from build on.
type size struct {
	harness.Shape
	widest int // the most replicas that a partition has
}

func (p *plan) chooseSizes(ctx context.Context, opts Options) error {
	cfg := p.cfg
	if cfg.Topology != "" && cfg.Topology != "-" {
		opts.Progress(Progress{Doing: "reading " + cfg.Topology})
	}
	listing, err := cfg.Listing(ctx, opts.Stdin)
	if err != nil {
		return err
	}
	if listing != nil {
		given := listing.Topology
		p.warnings = append(p.warnings, listing.Warnings...)
		for _, key := range []string{"bench.partitions", "bench.replicas", "bench.partitions_per_topic"} {
			if cfg.IsSet(key) {
				return cfg.Errorf(key, "has no effect with a topology, which gives the brokers and partitions; --scale multiplies it")
			}
		}
		s := &size{Shape: harness.Shape{Partitions: given.Partitions(), Topics: len(given.Topics), Brokers: given.Brokers, Topology: given}}
		for _, t := range given.Topics {
			s.widest, s.Replicas = max(s.widest, int(slices.Max(t.Assignment.Sizes))), s.Replicas+len(t.Assignment.Replicas)
		}
		p.sizes = []*size{s}
	} else if err := p.generateSizes(); err != nil {
		return err
	}

	losesBroker := func(s scenario.Scenario) bool { return s.Hits(scenario.Victim, scenario.EachBroker) }
	brokers := p.sizes[0].Brokers
	if len(brokers) < 2 && slices.ContainsFunc(p.Scenarios, losesBroker) {
		return cfg.Errorf("brokers", "a bench that stops a broker needs at least 2")
	}
	if victim := cfg.Bench.Victim; victim >= 0 && !slices.ContainsFunc(brokers, func(b topology.Broker) bool { return b.ID == victim }) {
		return cfg.Errorf("bench.victim", "there is no broker %d", victim)
	}
	for _, s := range p.sizes {
		if s.Config, s.Network = cfg, p.networks[0]; s.Network.Emulated() {
			s.Brokers = topology.Zoned(s.Brokers)
		}
	}
	return nil
}

// on returns the size's shape on a network, at a failure timeout.
func (s *size) on(network spec.Network, timeout time.Duration) harness.Shape {
	shape, b := s.Shape, s.Config.Bench
	each := func(d time.Duration) time.Duration { return min(time.Duration(s.Partitions)*d, time.Hour) }
	// The slowest design makes a write for each partition, ten at a time.
	limit := (max(10*timeout, 10*time.Second) + each((network.Fsync+network.RTT)/2)).Round(time.Second)
	if !network.Emulated() {
		limit += each(time.Millisecond).Round(time.Second)
	}
	shape.Config, shape.Network, shape.RecoveryLimit = s.Config.At(timeout), network, cmp.Or(b.RecoveryTimeout, limit)
	// This only has to catch a hang, so it allows for one slow write at a time.
	patience := time.Minute + 30*timeout + each(20*time.Millisecond+2*(network.RTT+network.Fsync)) + network.JoinLimit(len(s.Brokers))
	if shape.WaitLimit = cmp.Or(b.TrialTimeout, patience); network.Emulated() {
		shape.WaitLimit += shape.RecoveryLimit
	}
	return shape
}

func (p *plan) generateSizes() error {
	cfg, b := p.cfg, p.cfg.Bench
	key := "bench.replicas"
	if !cfg.IsSet(key) {
		key = "brokers"
	}
	if b.Replicas > min(cfg.Brokers, metadata.MaxReplicas) {
		return cfg.Errorf(key, "%d replicas do not fit on %d brokers: a partition has at most one on each, and %d in all", b.Replicas, cfg.Brokers, metadata.MaxReplicas)
	}
	for _, n := range slices.Compact(slices.Sorted(slices.Values(b.Partitions))) {
		if n > cfg.Controller.MaxPartitions {
			return cfg.Errorf("bench.partitions", "%d is more than controller.max_partitions, which is %d", n, cfg.Controller.MaxPartitions)
		}
		topics := (n + b.PartitionsPerTopic - 1) / b.PartitionsPerTopic
		p.sizes = append(p.sizes, &size{harness.Shape{Partitions: n, Topics: topics, Replicas: n * b.Replicas, Brokers: cfg.Generated()}, b.Replicas})
	}
	return nil
}

// build places a generated size's partitions by the controller's own rule, and picks the victim.
func (s *size) build(cfg *config.Config) {
	if s.Topology == nil {
		s.Topology = s.generate(cfg.Bench.PartitionsPerTopic, cfg.Bench.Seed)
	}
	if s.Victim = cfg.Bench.Victim; s.Victim < 0 {
		s.Victim = s.Topology.Busiest()
	}
}

func (s *size) generate(perTopic int, seed int64) *topology.Topology {
	var brokers []metadata.Broker
	for _, b := range s.Brokers {
		brokers = append(brokers, metadata.Broker{ID: b.ID, Rack: b.Rack})
	}
	placer := rules.NewPlacer(brokers)
	topo := &topology.Topology{Brokers: s.Brokers, Topics: make([]topology.Topic, s.Topics)}
	for i := range topo.Topics {
		t := &topo.Topics[i]
		t.Name = fmt.Sprintf("topic-%0*d", len(strconv.Itoa(s.Topics)), i)
		count := min(perTopic, s.Partitions-i*perTopic)
		for _, replicas := range placer.Place(own.TopicID(strconv.FormatInt(seed, 10), t.Name), 0, int32(count), s.widest) {
			t.Assignment.Append(replicas...)
		}
	}
	return topo
}
