package kafkazk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/harness/kafka/znode"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// pollInterval paces the waits that no figure depends on.
	pollInterval = 50 * time.Millisecond
	// ownSession is the timeout that the harness asks ZooKeeper for. It owns no znode.
	ownSession = 10 * time.Second
)

// A cluster is an ensemble, Kafka's JVMs, which hold no replicas, and the stand-in brokers. It implements harness.Subject.
type cluster struct {
	harness.Shape
	about backend.Report
	fleet *harness.Fleet
	store backend.Store
	kafka *launch.Cluster
	link  *standin.Link

	zk     znode.Ensemble
	client *wire.Client

	logs    launch.Logs
	brokers host.Tail // their trace
	since   clock.Instant
	journal

	written int64            // the producer id after the last block that Write got
	warm    map[host.ID]bool // the JVMs that have been the controller
}

// Start implements harness.Target.
func (t Target) Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (harness.Subject, error) {
	store, err := ensemble(shape.Config)
	if err != nil {
		return nil, err
	}
	c := &cluster{
		Shape: shape, fleet: fleet, brokers: host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()}, since: clock.Both(),
		journal: newJournal(shape.Topology), warm: map[host.ID]bool{},
	}
	var servers []string
	if c.store, servers, err = store.StartStore(ctx, fleet, inZnodes(shape)); err != nil {
		return nil, err
	}
	c.about = report(shape, c.store.Report())
	c.kafka, err = launch.Prepare(ctx, fleet, launch.Config{
		ZooKeeper: servers, Nodes: launch.Controllers(shape), Heap: heap(shape), Properties: properties(c.store.Report()),
		Loggers: []string{"kafka.controller.KafkaController"}, // for the lines that end phases
	})
	if err != nil {
		return nil, err
	}
	if c.zk, err = znode.OpenEach(servers, ownSession, fleet.Dial); err != nil {
		return nil, err
	}
	quorum := wire.NewQuorum(c.kafka.Addrs("PLAINTEXT"), c.about.FailureTimeout)
	quorum.Dial = fleet.Dial
	quorum.Oracle = func(ctx context.Context) wire.Leader {
		defer wait.For(ctx, pollInterval) // a busy controller is slow to answer, and its ZooKeeper has enough to do
		return c.zk.Fresh(ctx).Controller(ctx)
	}
	c.client = quorum.Client()
	return c, c.populate(ctx, t, servers)
}

// populate starts the controllers last. One that found no brokers would take every partition offline.
func (c *cluster) populate(ctx context.Context, t Target, servers []string) (err error) {
	if err := c.zk.Fresh(ctx).Seed(ctx, c.Topology.Topics); err != nil {
		return err
	}
	c.link, err = standin.Launch(c.fleet, t, c.Shape, standin.Config{
		Voters: c.kafka.Addrs("PLAINTEXT"), FetchTimeout: c.WaitLimit, ZooKeeper: servers, SessionTimeout: c.about.FailureTimeout, Partitions: c.Partitions,
	})
	for i := 0; err == nil && i < len(c.Brokers); i++ {
		err = wait.Until(ctx, pollInterval, func() error {
			_, err := c.zk.Fresh(ctx).BrokerEpoch(ctx, c.Brokers[i].ID)
			return err
		})
	}
	if err == nil {
		err = c.kafka.Launch(ctx)
	}
	if c.logs = c.kafka.Logs(); err != nil {
		return err
	}
	return c.Settle(ctx)
}

func (c *cluster) Leader(ctx context.Context, role spec.Role) (string, error) {
	if role == spec.RoleStore {
		index, err := c.store.Leader(ctx)
		return datadir.StoreName(index), err
	}
	leader, err := c.controller(ctx)
	return harness.Name(leader.ID), err
}

func (c *cluster) controller(ctx context.Context) (leader wire.Leader, err error) {
	err = wait.Until(ctx, pollInterval, func() error {
		if leader = c.zk.Fresh(ctx).Controller(ctx); !c.fleet.Runs(harness.Name(leader.ID)) {
			return errors.New("no running node is the controller")
		}
		return nil
	})
	if err == nil {
		c.client.Learn(leader)
	}
	return leader, err
}

func (c *cluster) Report() backend.Report { return c.about }

func (c *cluster) Close(context.Context) error {
	c.client.Close()
	c.zk.Close()
	if c.link != nil {
		c.link.Close()
	}
	return nil
}

func (c *cluster) LiveHeap(ctx context.Context) (int64, error) {
	name, err := c.Leader(ctx, spec.RoleController)
	if err != nil {
		return 0, err
	}
	return c.kafka.LiveHeap(ctx, name)
}

// barrier has the controller finish all that it has begun, since it handles one event at a time.
func (c *cluster) barrier(ctx context.Context) (next int64, err error) {
	err = wait.Until(ctx, pollInterval, func() error {
		live := c.fleet.Live()
		if len(live) == 0 {
			return errors.New("no broker is live, in whose name to ask")
		}
		id := live[0].IDs[0]
		epoch, err := c.zk.Fresh(ctx).BrokerEpoch(ctx, id)
		if err == nil {
			next, err = wire.AllocateProducerIDs(ctx, c.client, id, epoch)
		}
		return err
	})
	return next, err
}

func (c *cluster) Write(ctx context.Context) (_ int64, err error) {
	c.written, err = c.barrier(ctx)
	err = errors.Join(err, c.read())
	c.since = clock.Both()
	return c.written, err
}

// Probe turns one ISR round in its leader's name. Brokers hear nothing of producer ids.
func (c *cluster) Probe(ctx context.Context) (int64, error) {
	replicated := slices.IndexFunc(c.Topology.Topics, func(t topology.Topic) bool { return t.Assignment.Sizes[0] > 1 })
	if replicated < 0 {
		return c.Write(ctx)
	}
	t := c.Topology.Topics[replicated]
	asked := clock.Now()
	zk := c.zk.Fresh(ctx)
	c.client.Learn(zk.Controller(ctx))
	id, err := zk.TopicID(ctx, t.Name)
	if err != nil {
		return 0, err
	}
	p, err := zk.Partition(ctx, t.Name, 0)
	if err != nil {
		return 0, err
	}
	epoch, err := zk.BrokerEpoch(ctx, p.Leader)
	if err != nil {
		return 0, err
	}
	change := kmsg.AlterPartitionRequestTopicPartition{LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.Epoch}
	for _, member := range slices.Concat(p.ISR[1:], p.ISR[:1]) {
		change.NewEpochISR = append(change.NewEpochISR, kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: member, BrokerEpoch: -1})
	}
	req := &kmsg.AlterPartitionRequest{BrokerID: p.Leader, BrokerEpoch: epoch, Topics: []kmsg.AlterPartitionRequestTopic{
		{TopicID: id, Partitions: []kmsg.AlterPartitionRequestTopicPartition{change}},
	}}
	var got kmsg.AlterPartitionResponseTopicPartition
	err = wire.Ask(ctx, c.client, req, func(reply *kmsg.AlterPartitionResponse) int16 {
		if len(reply.Topics) > 0 {
			got = reply.Topics[0].Partitions[0]
		}
		return reply.ErrorCode
	})
	if err := errors.Join(err, kerr.ErrorForCode(got.ErrorCode)); err != nil || got.PartitionEpoch == p.Epoch {
		return 0, errors.Join(errors.New("the ISR was not written"), err)
	}
	c.probed(c.client.Leader(), asked, clock.Now())
	return c.written, nil
}

func (c *cluster) Events(context.Context) (events []trace.Event, err error) {
	err = errors.Join(c.read(), c.since.CheckSteady(clock.Both()))
	events, c.events = c.events, nil
	return events, err
}

// read takes the trace first. The controller logs before it acts, so the lines that explain it are there by then.
func (c *cluster) read() error {
	if live := c.fleet.Live(); len(live) > 0 && !c.fleet.Runs(harness.Name(c.witness)) {
		c.witness = live[0].IDs[0]
	}
	traced, err := trace.Read(&c.brokers)
	c.logs.Read(func(node int32, at time.Time, line string) {
		c.logged(node, c.since.Stamp(c.fleet.Wall(node, at)), line)
	})
	for _, e := range traced {
		c.traced(e)
	}
	return err
}

func (c *cluster) Audit(ctx context.Context) (*harness.Audit, error) {
	// Before any barrier overwrites it.
	written, err := c.zk.Fresh(ctx).NextProducerID(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := c.awaitRest(ctx, func(standin.Status) error { return nil }); err != nil {
		return nil, err
	}
	im, err := c.zk.Fresh(ctx).Image(ctx)
	if err != nil {
		return nil, fmt.Errorf("read ZooKeeper: %w", err)
	}
	maps.DeleteFunc(im.Brokers, func(id int32, _ metalog.Broker) bool {
		return c.fleet.Member(harness.Name(id)).Has(spec.RoleController)
	})
	for _, t := range im.Topics {
		for _, p := range t.All() {
			im.Next += int64(p.Epoch) + 1
		}
	}
	im.Epoch, im.NextProducerID = c.client.Leader().Epoch, written
	digests, err := c.link.Digests(ctx, im.Next)
	return standin.Audit(im, digests), err
}
