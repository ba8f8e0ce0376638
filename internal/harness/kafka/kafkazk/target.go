// Package kafkazk is real Apache Kafka's controller on ZooKeeper, with light stand-in brokers, as a reference
// beside kctl's own. docs/backends/kafka.md describes the method.
package kafkazk

import (
	"context"
	"errors"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/ensemble"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// Target is Kafka on ZooKeeper. It implements harness.Reference.
type Target struct{}

func (Target) String() string { return "kafka:zk" }

// Program implements harness.Reference.
func (Target) Program(*config.Config) (jvm.Program, string) { return jvm.KafkaZK(), "" }

// OwnTimeout implements harness.Reference.
func (Target) OwnTimeout(cfg *config.Config) (time.Duration, bool) {
	return serverconf.OwnTimeout(cfg, serverprops.ZooKeeper)
}

// Check implements harness.Target.
func (Target) Check(ctx context.Context, cfg *config.Config) error { return ensemble.Check(ctx, cfg) }

// Plan implements harness.Target.
func (t Target) Plan(shape harness.Shape) (harness.Needs, error) {
	servers, err := ensemble.Plan(shape)
	if err != nil {
		return harness.Needs{}, err
	}
	if err := launch.CheckShape(t, shape); err != nil {
		return harness.Needs{}, err
	}
	r := report(shape, servers)
	return harness.Needs{Backend: "kafka", Mode: "zk", ControllerTimeout: r.FailureTimeout, Report: r}, nil
}

// launchConfig has a heap of about twice what a controller keeps alive, which leaves the collector room.
func launchConfig(shape harness.Shape, servers backend.Report) launch.Config {
	return launch.Config{
		Program:    jvm.KafkaZK(),
		Nodes:      launch.Controllers(shape),
		Heap:       launch.Heap(shape, 3072),
		Properties: serverconf.OnZooKeeper(shape.Config, servers.FailureTimeout).Properties,
		Loggers:    []string{phaseLogger},
	}
}

func report(shape harness.Shape, servers backend.Report) backend.Report {
	conf := serverconf.OnZooKeeper(shape.Config, servers.FailureTimeout)
	cfg := launchConfig(shape, servers)
	r := backend.Report{
		FailureTimeout: conf.BrokerTimeout(),
		Settings:       cfg.Describe(shape),
		Warnings:       conf.Warnings,
		MemoryBytes:    cfg.MemoryBytes() + standin.MemoryBytes(shape),
	}
	ensemble.AddTo(&r, servers)
	advise(&r, servers)
	return r
}

// Refuse implements harness.Target.
func (Target) Refuse(shape harness.Shape, sc scenario.Scenario) error {
	if sc.Awaits(scenario.Steady) && shape.Replicas == shape.Partitions {
		return errors.New("the write that shows whether it is steady needs a partition with two replicas")
	}
	return standin.Refuse(shape, sc)
}
