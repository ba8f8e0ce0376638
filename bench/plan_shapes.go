package bench

import (
	"context"
	"slices"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/topology"
)

// usualWholePartitions is the default size beside a whole Kafka cluster, of which two cores hold no 10,000.
const usualWholePartitions = 2000

// chooseShapes returns the shape of the user's listing, or else one for each number of partitions, in rising order.
func (p *plan) chooseShapes(ctx context.Context, opts Options) ([]harness.Shape, error) {
	listing, err := p.readListing(ctx, opts)
	if err != nil {
		return nil, err
	}

	var shapes []harness.Shape
	if listing == nil {
		shapes, err = p.generatedShapes()
	} else {
		p.listing = listing.Topology
		shapes, err = p.listedShapes(listing)
	}
	if err != nil {
		return nil, err
	}
	return shapes, p.checkBrokers(shapes[0].Brokers)
}

// readListing returns nil if the topics are generated.
func (p *plan) readListing(ctx context.Context, opts Options) (*topology.Listing, error) {
	if opts.listing != nil {
		listing := &topology.Listing{Topology: opts.listing}
		return listing, p.cfg.TakeListing(listing)
	}
	if source := p.cfg.Topology; source != "" && source != "-" {
		opts.say("reading " + source)
	}
	return p.cfg.Listing(ctx, opts.Stdin)
}

func (p *plan) listedShapes(listing *topology.Listing) ([]harness.Shape, error) {
	for _, key := range []string{"bench.partitions", "bench.replicas", "bench.partitions_per_topic"} {
		if p.cfg.IsSet(key) {
			return nil, p.cfg.Errorf(key,
				"has no effect with a topology, which gives the brokers and partitions; --scale multiplies it")
		}
	}
	p.warnings = append(p.warnings, listing.Warnings...)
	return []harness.Shape{job.ListedShape(p.cfg, p.provider, listing.Topology)}, nil
}

func (p *plan) generatedShapes() ([]harness.Shape, error) {
	cfg := p.cfg
	if cfg.Bench.Replicas > min(cfg.Brokers, metadata.MaxReplicas) {
		key := "brokers"
		if cfg.IsSet("bench.replicas") {
			key = "bench.replicas"
		}
		return nil, cfg.Errorf(key,
			"%d replicas do not fit on %d brokers: a partition has at most one on each, and %d in all",
			cfg.Bench.Replicas, cfg.Brokers, metadata.MaxReplicas)
	}

	if !cfg.IsSet("bench.partitions") && !p.isMigration() && slices.ContainsFunc(p.choice.Targets, targets.IsWhole) {
		cfg.Bench.Partitions = []int{usualWholePartitions}
	}

	var shapes []harness.Shape
	sizes := slices.Compact(slices.Sorted(slices.Values(cfg.Bench.Partitions)))
	for _, partitions := range sizes {
		if partitions > cfg.Controller.MaxPartitions {
			return nil, cfg.Errorf("bench.partitions", "%d is more than controller.max_partitions, which is %d",
				partitions, cfg.Controller.MaxPartitions)
		}
		shapes = append(shapes, job.GeneratedShape(cfg, p.provider, partitions))
	}
	return shapes, nil
}

// checkBrokers refuses brokers among which the scenarios cannot have a victim.
func (p *plan) checkBrokers(brokers []topology.Broker) error {
	losesBroker := func(s scenario.Scenario) bool { return s.Hits(scenario.Victim, scenario.EachBroker) }
	if len(brokers) < 2 && slices.ContainsFunc(p.choice.Scenarios, losesBroker) {
		return p.cfg.Errorf("brokers", "a bench that stops a broker needs at least 2")
	}
	victim := p.cfg.Bench.Victim
	isVictim := func(b topology.Broker) bool { return b.ID == victim }
	if victim >= 0 && !slices.ContainsFunc(brokers, isVictim) {
		return p.cfg.Errorf("bench.victim", "there is no broker %d", victim)
	}
	return nil
}
