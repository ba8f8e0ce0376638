package whole

import (
	"context"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/harness/kafka/ensemble"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
)

// Start implements harness.Target.
func (t Target) Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (harness.Subject, error) {
	given, err := t.settings(shape)
	if err != nil {
		return nil, err
	}
	c := &cluster{
		shape:     shape,
		settings:  given,
		preferred: shape.Topology.PreferredLeaders(),
		fleet:     fleet,
		watch:     &watch{fleet: fleet, partitions: shape.Partitions},
		journal:   newJournal(func(broker int32) bool { return fleet.Runs(harness.Name(broker)) }),
		since:     clock.Both(),
	}
	if t.onZooKeeper() {
		err = c.prepareOnZooKeeper(ctx)
	} else {
		err = c.prepareOnKRaft(ctx)
	}
	if err != nil {
		return c, err
	}

	if err := c.kafka.Launch(ctx); err != nil {
		return c, err
	}
	c.logs = c.kafka.Logs()
	// JVMs that start together may take several elections to find a leader.
	c.journal.deliberate = true
	c.readJournal()
	c.journal.deliberate = false

	if err := c.createTopics(ctx); err != nil {
		return c, err
	}
	c.startWatchers()
	return c, c.Settle(ctx)
}

func (c *cluster) prepareOnKRaft(ctx context.Context) error {
	var err error
	c.kafka, err = launch.Prepare(ctx, c.fleet, c.settings.launch)
	if err != nil {
		return err
	}

	quorum := wire.NewQuorum(c.kafka.Addrs("CONTROLLER"), c.settings.conf.ControllerTimeout())
	quorum.Dial = c.fleet.Dial
	c.client = quorum.Client()
	c.store = kraftStore{client: c.client, log: control.NewMetadataLog(c.client)}
	return nil
}

func (c *cluster) prepareOnZooKeeper(ctx context.Context) error {
	zk, err := ensemble.Start(ctx, c.fleet, c.shape)
	if err != nil {
		return err
	}
	c.store = zooKeeperStore{zk: zk}

	cfg := c.settings.launch
	cfg.ZooKeeper = zk.Addrs
	c.kafka, err = launch.Prepare(ctx, c.fleet, cfg)
	if err != nil {
		return err
	}
	zk.Connect(c.kafka.Addrs("PLAINTEXT"), c.settings.conf.ControllerTimeout())
	c.client = zk.Client
	return nil
}

func (c *cluster) createTopics(ctx context.Context) error {
	replicas := probeReplicas(c.shape.Brokers)
	probe := topology.Topic{Name: probeTopic}
	probe.Assignment.Append(replicas...)
	c.watch.expectProbe(replicas)
	return control.Seed(ctx, c.client, append([]topology.Topic{probe}, c.shape.Topology.Topics...))
}

// startWatchers starts one for each broker. They run until Close.
func (c *cluster) startWatchers() {
	ctx, stop := context.WithCancel(context.Background())
	c.stopWatchers = stop
	for _, name := range c.fleet.Names(spec.RoleBroker) {
		w := &watcher{member: c.fleet.Member(name), shared: c.watch}
		c.watchers.Go(func() { w.run(ctx) })
	}
}
