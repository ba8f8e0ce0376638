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
	"github.com/kctl/kctl/internal/input/topology"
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
		return own.Target{}, errors.New("it writes Kafka's own znodes, so it runs only on a ZooKeeper that kctl starts; " +
			"leave out zk.connect")
	}
	target, err := cfg.Target("zk:classic")
	return own.Target{Target: target}, err
}

// inZnodes sizes a shape for the ensemble: Kafka has two znodes for each partition, and three for a topic.
func inZnodes(shape harness.Shape) harness.Shape {
	shape.Partitions *= 2
	shape.Topics *= 3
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
	if err != nil {
		return harness.Needs{}, err
	}
	if err := standin.CheckShape(t, shape); err != nil {
		return harness.Needs{}, err
	}
	if err := checkAssignments(shape.Topology); err != nil {
		return harness.Needs{}, err
	}

	servers, err := store.Store(inZnodes(shape))
	if err != nil {
		return harness.Needs{}, err
	}
	return harness.Needs{Backend: "kafka", Mode: "zk", Report: report(shape, servers.Report())}, nil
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

// heap is about twice what a controller keeps alive, which leaves the collector room.
func heap(shape harness.Shape) string { return launch.Heap(shape, 3072) }

func properties(store backend.Report) map[string]string {
	return map[string]string{
		sessionKey: strconv.FormatInt(store.FailureTimeout.Milliseconds(), 10),
		// By default this is the session's timeout, which JVMs that start together can miss.
		connectionKey:                  "60000",
		"auto.leader.rebalance.enable": "false",
		"auto.create.topics.enable":    "false",
		"log.cleaner.enable":           "false",
	}
}

// clientSettings describe kctl's own client of ZooKeeper, which takes no part here.
var clientSettings = []string{"mode", "batch_size", "batch_bytes", "in_flight", "reads_in_flight", "session_timeout"}

func report(shape harness.Shape, store backend.Report) backend.Report {
	r := launch.Report(shape, jvm.KafkaZK(), "", heap(shape), properties(store))
	r.FailureTimeout = store.FailureTimeout
	r.Warnings = store.Warnings
	r.MemoryBytes += store.MemoryBytes
	r.DiskBytes = store.DiskBytes
	advise(&r, store)

	for key, value := range store.Settings {
		if !slices.Contains(clientSettings, key) {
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
