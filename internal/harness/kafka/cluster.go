package kafka

import (
	"context"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// pollInterval paces the waits that no figure depends on.
const pollInterval = 20 * time.Millisecond

// A cluster is Kafka's controllers and the stand-in brokers. It implements harness.Subject.
type cluster struct {
	settings
	about backend.Report
	fleet *harness.Fleet
	kafka *launch.Cluster

	link *standin.Link

	// The cluster reads the log for itself, and no partition's change while a trial is being timed.
	client *wire.Client
	tail   *wire.Observer
	image  metalog.Image
	journal

	warm map[host.ID]bool // the JVMs that have led, and have drained a broker
}

// Start implements harness.Target.
func (t Target) Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (_ harness.Subject, err error) {
	c := &cluster{settings: settings{shape}, fleet: fleet, warm: map[host.ID]bool{}}
	c.about = c.report()
	c.kafka, err = launch.Start(ctx, fleet, launch.Config{
		Home: shape.Config.Kafka.Home, Nodes: launch.Controllers(shape), Heap: c.heap(), Properties: c.properties(),
		FormatArgs: []string{"--feature", elrFeature + "=0"},
		// These log the lines that end phases.
		Loggers: []string{
			"org.apache.kafka.controller.QuorumController",
			"org.apache.kafka.controller.BrokerHeartbeatManager",
			"org.apache.kafka.controller.ReplicationControlManager",
			"org.apache.kafka.image.publisher.SnapshotGenerator",
		},
	})
	if err != nil {
		return nil, err
	}
	voters := c.kafka.Addrs("CONTROLLER")
	c.client = wire.NewQuorum(voters, c.fetchTimeout()).Client()
	c.client.Dial = fleet.Dial
	c.tail, c.journal = wire.NewObserver(c.client, wire.Nobody), newJournal(fleet, c.kafka.Logs(), c.image.Tally)
	c.link, err = standin.Launch(fleet, t, shape, standin.Config{
		ClusterID: c.kafka.ID, Voters: voters, Heartbeat: c.heartbeat(), FetchTimeout: c.fetchTimeout(),
	})
	if err != nil {
		return c, err
	}
	for _, step := range []func(context.Context) error{c.settle, c.seed, c.Settle} {
		if err := step(ctx); err != nil {
			return c, err
		}
	}
	return c, nil
}

// active returns the controller that was last known to lead.
func (c *cluster) active() string { return harness.Name(c.client.Leader().ID) }

func (c *cluster) Leader(ctx context.Context, _ spec.Role) (string, error) {
	_, err := c.describeQuorum(ctx)
	return c.active(), err
}

func (c *cluster) Report() backend.Report { return c.about }

func (c *cluster) Close(context.Context) error {
	c.client.Close()
	c.link.Close()
	return nil
}

// Write also begins a new stretch of the journal, since a fault follows.
func (c *cluster) Write(ctx context.Context) (int64, error) {
	next, err := c.probe(ctx)
	if err == nil {
		_, err = c.catchUp(ctx)
	}
	c.turnPage()
	return next, err
}

func (c *cluster) Probe(ctx context.Context) (int64, error) {
	asked := clock.Now()
	next, err := c.probe(ctx)
	acknowledged := clock.Now()
	if err == nil {
		_, err = c.catchUp(ctx)
	}
	if err != nil {
		return 0, err
	}
	c.open.Began, c.open.Decided, c.open.At, c.open.Position = asked, 0, acknowledged, c.write
	c.close(trace.Admin)
	return next, nil
}

func (c *cluster) Audit(ctx context.Context) (_ *harness.Audit, err error) {
	var digests map[string]string
	// If the log has changed meanwhile, the brokers may be ahead of the image.
	for before := -1; before != c.noted; {
		before = c.noted
		if digests, err = c.link.Digests(ctx, c.image.Next); err != nil {
			return nil, err
		}
		if _, err := c.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	return standin.Audit(&c.image, digests), nil
}

func (c *cluster) LiveHeap(ctx context.Context) (int64, error) {
	return c.kafka.LiveHeap(ctx, c.active())
}
