package kafkazk

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/harness/kafka/ensemble"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// pollInterval paces the waits that no figure depends on.
	pollInterval = 50 * time.Millisecond
	// phaseLogger logs the lines that end phases.
	phaseLogger = "kafka.controller.KafkaController"
)

// A cluster is an ensemble, Kafka's JVMs, which hold no replicas, and the stand-in brokers.
// It implements harness.Subject.
type cluster struct {
	shape  harness.Shape
	report backend.Report
	fleet  *harness.Fleet
	kafka  *launch.Cluster
	logs   launch.Logs

	standIns    *standin.Link
	standInsLog host.Tail // their trace

	zk     *ensemble.Ensemble
	client *wire.Client

	journal *journal
	// since is a moment on both clocks, by which Kafka's wall-clock times become stamps.
	since clock.Instant
	// written is the producer id after the last block that Write got.
	written int64
	// warm has the JVMs that have been the controller.
	warm map[host.ID]bool
}

// Start implements harness.Target.
func (Target) Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (harness.Subject, error) {
	zk, err := ensemble.Start(ctx, fleet, shape)
	if err != nil {
		return nil, err
	}
	c := &cluster{
		shape:       shape,
		report:      report(shape, zk.Report()),
		fleet:       fleet,
		standInsLog: host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()},
		zk:          zk,
		journal:     newJournal(shape.Topology),
		since:       clock.Both(),
		warm:        map[host.ID]bool{},
	}

	cfg := launchConfig(shape, zk.Report())
	cfg.ZooKeeper = zk.Addrs
	c.kafka, err = launch.Prepare(ctx, fleet, cfg)
	if err != nil {
		return c, err
	}
	zk.Connect(c.kafka.Addrs("PLAINTEXT"), c.report.FailureTimeout)
	c.client = zk.Client
	return c, c.populate(ctx)
}

// populate writes the topics, and starts the brokers and then the controllers.
// A controller that found no brokers would take every partition offline.
func (c *cluster) populate(ctx context.Context) error {
	if err := c.zk.Session(ctx).Seed(ctx, c.shape.Topology.Topics); err != nil {
		return err
	}

	var err error
	c.standIns, err = standin.Launch(c.fleet, c.shape, standin.Config{
		Voters:         c.kafka.Addrs("PLAINTEXT"),
		FetchTimeout:   c.shape.WaitLimit,
		ZooKeeper:      c.zk.Addrs,
		SessionTimeout: c.report.FailureTimeout,
		Partitions:     c.shape.Partitions,
	})
	if err != nil {
		return err
	}
	for _, b := range c.shape.Brokers {
		if err := c.awaitRegistration(ctx, b.ID); err != nil {
			return err
		}
	}

	if err := c.kafka.Launch(ctx); err != nil {
		return err
	}
	c.logs = c.kafka.Logs()
	if err := c.Settle(ctx); err != nil {
		return err
	}
	return c.WarmUp(ctx)
}

func (c *cluster) awaitRegistration(ctx context.Context, broker int32) error {
	return wait.Until(ctx, pollInterval, func() error {
		_, err := c.zk.Session(ctx).BrokerEpoch(ctx, broker)
		return err
	})
}

// Leader implements harness.Subject.
func (c *cluster) Leader(ctx context.Context, role spec.Role) (string, error) {
	return c.zk.Leader(ctx, role)
}

// Report implements harness.Subject.
func (c *cluster) Report() backend.Report {
	return c.report
}

// Close implements harness.Subject.
func (c *cluster) Close(context.Context) error {
	c.zk.Close()
	if c.standIns != nil {
		c.standIns.Close()
	}
	return nil
}

// LiveHeap implements harness.Weigher.
func (c *cluster) LiveHeap(ctx context.Context) (int64, error) {
	name, err := c.Leader(ctx, spec.RoleController)
	if err != nil {
		return 0, err
	}
	return c.kafka.LiveHeap(ctx, name)
}

// Events implements harness.Subject.
func (c *cluster) Events(context.Context) ([]trace.Event, error) {
	if err := c.readJournal(); err != nil {
		return nil, err
	}
	return c.journal.take(), c.since.CheckSteady(clock.Both())
}

// readJournal has the journal take in what has been logged and traced since the last call.
func (c *cluster) readJournal() error {
	live := c.fleet.Live()
	if len(live) > 0 && !c.fleet.Runs(harness.Name(c.journal.reporter)) {
		c.journal.reporter = live[0].IDs[0]
	}

	// The trace is read first. The controller logs before it acts, so the lines that explain it are there by then.
	traced, err := trace.Read(&c.standInsLog)
	c.logs.Read(func(node int32, wall time.Time, line string) {
		c.journal.noteLine(node, c.since.Stamp(c.fleet.Wall(node, wall)), line)
	})
	for _, e := range traced {
		c.journal.noteTraced(e)
	}
	return err
}

// Audit implements harness.Subject.
func (c *cluster) Audit(ctx context.Context) (*harness.Audit, error) {
	// This is read first, since waiting for the controller writes a further block of producer ids.
	written, err := c.zk.Session(ctx).NextProducerID(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := c.awaitRest(ctx, anyStatus); err != nil {
		return nil, err
	}
	im, err := c.zk.Session(ctx).Image(ctx)
	if err != nil {
		return nil, fmt.Errorf("read ZooKeeper: %w", err)
	}

	// To Kafka its JVMs are brokers too, but the stand-ins leave them out of their images.
	maps.DeleteFunc(im.Brokers, func(id int32, _ metalog.Broker) bool {
		return c.fleet.Member(harness.Name(id)).Has(spec.RoleController)
	})
	im.Epoch = c.client.Leader().Epoch
	im.NextProducerID = written
	// There is no log, so a stand-in's position is the number of times that the partitions have been written.
	for _, t := range im.Topics {
		for _, p := range t.All() {
			im.Next += int64(p.Epoch) + 1
		}
	}

	digests, err := c.standIns.Digests(ctx, im.Next)
	return control.Audit(im, digests), err
}
