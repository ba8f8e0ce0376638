// Package kafkazk is real Apache Kafka's controller on ZooKeeper, with light stand-in brokers, as a reference
// beside kctl's own. docs/backends/kafka.md describes the method.
package kafkazk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/harness/kafka/znode"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
)

// Target is Kafka on ZooKeeper. It implements harness.Reference.
type Target struct{}

func (Target) String() string { return "kafka:zk" }

// Program implements harness.Reference.
func (Target) Program(*config.Config) (jvm.Program, string) { return jvm.KafkaZK(), "" }

// StandIn implements harness.Reference.
func (Target) StandIn(ctx context.Context, args []string) error { return standin.Run(ctx, args) }

// ensemble returns the target whose ZooKeeper this one runs on, so that the two have the same.
func ensemble(cfg *config.Config) (own.Target, error) {
	if cfg.Sections["zk"]["connect"] != "" {
		return own.Target{}, errors.New("it writes Kafka's own znodes, so it runs only on a ZooKeeper that kctl starts; leave out zk.connect")
	}
	target, err := cfg.Target("zk:classic")
	return own.Target{Target: target}, err
}

// inZnodes sizes a shape for the ensemble: Kafka has two znodes for each partition.
func inZnodes(shape harness.Shape) harness.Shape {
	shape.Partitions, shape.Topics = 2*shape.Partitions, 3*shape.Topics
	return shape
}

// Check implements harness.Target.
func (Target) Check(ctx context.Context, cfg *config.Config) error {
	store, err := ensemble(cfg)
	if err != nil {
		return err
	}
	if err := store.Check(ctx, cfg); err != nil {
		return err
	}
	return launch.Check(ctx, jvm.KafkaZK(), "")
}

// Plan implements harness.Target.
func (t Target) Plan(shape harness.Shape) (harness.Needs, error) {
	store, err := ensemble(shape.Config)
	if err := errors.Join(err, standin.CheckShape(t, shape)); err != nil {
		return harness.Needs{}, err
	}
	for i := 0; shape.Topology != nil && i < shape.Topics; i++ {
		if topic := shape.Topology.Topics[i]; len(znode.Assignment(topic)) > znode.MaxAssignment {
			return harness.Needs{}, fmt.Errorf("the %d partitions of topic %q do not fit the one znode that Kafka keeps them in; use more topics",
				len(topic.Assignment.Sizes), topic.Name)
		}
	}
	servers, err := store.Store(inZnodes(shape))
	if err != nil {
		return harness.Needs{}, err
	}
	return harness.Needs{Backend: "kafka", Mode: "zk", Report: report(shape, servers.Report())}, nil
}

// heap is about twice what a controller keeps alive, which leaves the collector room.
func heap(shape harness.Shape) string { return launch.Heap(shape, 3072) }

func properties(store backend.Report) map[string]string {
	return map[string]string{
		sessionKey: strconv.FormatInt(store.FailureTimeout.Milliseconds(), 10),
		// This would be the session's timeout, which JVMs that start together can miss.
		connectionKey:                  "60000",
		"auto.leader.rebalance.enable": "false",
		"auto.create.topics.enable":    "false",
		"log.cleaner.enable":           "false",
	}
}

func report(shape harness.Shape, store backend.Report) backend.Report {
	r := launch.Report(shape, jvm.KafkaZK(), "", heap(shape), properties(store))
	r.FailureTimeout, r.Warnings, r.MemoryBytes, r.DiskBytes = store.FailureTimeout, store.Warnings, r.MemoryBytes+store.MemoryBytes, store.DiskBytes
	advise(&r, store)
	for key, value := range store.Settings {
		// The others describe kctl's own client.
		if !slices.Contains([]string{"mode", "batch_size", "batch_bytes", "in_flight", "reads_in_flight", "session_timeout"}, key) {
			r.Settings["ensemble."+key] = value
		}
	}
	return r
}

// Refuse implements harness.Target.
func (Target) Refuse(shape harness.Shape, sc scenario.Scenario) error {
	if sc.Awaits(scenario.Steady) && shape.Replicas == shape.Partitions {
		return errors.New("the write that shows whether it is steady needs a partition with two replicas")
	}
	return standin.Refuse(shape, sc)
}
