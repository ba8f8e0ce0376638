package ensemble

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/znode"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// targetOf returns kctl's model of this controller, whose backend runs the ensemble.
func targetOf(cfg *config.Config) (own.Target, error) {
	for _, driver := range cfg.Drivers {
		about := driver.Describe()
		i := slices.IndexFunc(about.Modes, func(m backend.Mode) bool { return m.ModelOf == backend.KafkaOnZooKeeper })
		if i < 0 {
			continue
		}
		if cfg.Sections[about.Name]["connect"] != "" {
			return own.Target{}, errors.New("it writes Kafka's own znodes, so it runs only on a ZooKeeper that kctl starts; " +
				"leave out " + about.Name + ".connect")
		}
		return own.Target{Target: spec.Target{Driver: driver, Mode: about.Modes[i]}}, nil
	}
	return own.Target{}, errors.New("this program was built without a backend that runs ZooKeeper")
}

// shapeOf sizes a shape for the ensemble: Kafka has two znodes for each partition, and three for a topic.
func shapeOf(servers own.Target, shape harness.Shape) harness.Shape {
	shape.Partitions *= 2
	shape.Topics *= 3
	if shape.Config.Kafka.OwnTimers {
		shape.Config = withStockTimers(servers.Driver.Describe().Name, shape.Config)
	}
	return shape
}

// The timers of the zoo_sample.cfg that ZooKeeper ships.
const (
	stockTick      = 2 * time.Second
	stockSyncLimit = 5 * stockTick
)

// withStockTimers leaves the ticks shorter for a session of under two of them, which ZooKeeper would not grant.
func withStockTimers(section string, cfg *config.Config) *config.Config {
	session := cfg.FailureTimeout
	if session < 2*stockTick {
		return cfg
	}
	// The backend's tick is a tenth of the failure timeout, and at most the stock one.
	stock := cfg.At(max(session, 10*stockTick))
	if !cfg.IsSet(section + ".sync_limit") {
		stock.Sections = maps.Clone(cfg.Sections)
		stock.Sections[section] = maps.Clone(cfg.Sections[section])
		stock.Sections[section]["sync_limit"] = stockSyncLimit.String()
	}
	return stock
}

// Check says why Kafka cannot run on ZooKeeper on this machine.
func Check(ctx context.Context, cfg *config.Config) error {
	target, err := targetOf(cfg)
	if err != nil {
		return err
	}
	if err := target.Check(ctx, cfg); err != nil {
		return err
	}
	return launch.Check(ctx, jvm.KafkaZK(), "")
}

// Plan returns what the servers say of themselves before they start, or why they cannot hold a shape.
func Plan(shape harness.Shape) (backend.Report, error) {
	target, err := targetOf(shape.Config)
	if err != nil {
		return backend.Report{}, err
	}
	if err := checkAssignments(shape.Topology); err != nil {
		return backend.Report{}, err
	}
	servers, err := target.Store(shapeOf(target, shape))
	if err != nil {
		return backend.Report{}, err
	}
	return servers.Report(), nil
}

// checkAssignments passes a topology that has yet to be generated.
func checkAssignments(t *topology.Topology) error {
	if t == nil {
		return nil
	}
	for _, topic := range t.Topics {
		if len(znode.Assignment(topic)) > znode.MaxAssignment {
			return fmt.Errorf("the %d partitions of topic %q do not fit the one znode that Kafka keeps them in; "+
				"use more topics", topic.Assignment.Len(), topic.Name)
		}
	}
	return nil
}

// clientSettings describe kctl's own client of ZooKeeper, which takes no part here.
var clientSettings = []string{"mode", "batch_size", "batch_bytes", "in_flight", "reads_in_flight", "session_timeout"}

// AddTo adds the servers' report to that of Kafka.
func AddTo(kafka *backend.Report, servers backend.Report) {
	kafka.Warnings = slices.Concat(kafka.Warnings, servers.Warnings)
	kafka.Caveats = slices.Concat(kafka.Caveats, servers.Caveats)
	kafka.MemoryBytes += servers.MemoryBytes
	kafka.DiskBytes += servers.DiskBytes
	for key, value := range servers.Settings {
		if !slices.Contains(clientSettings, key) {
			kafka.Settings["ensemble."+key] = value
		}
	}
}
