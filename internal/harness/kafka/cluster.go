package kafka

import (
	"context"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
)

// pollInterval paces the waits that no figure depends on.
const pollInterval = 20 * time.Millisecond

// phaseLoggers log the lines that end phases.
var phaseLoggers = []string{
	"org.apache.kafka.controller.QuorumController",
	"org.apache.kafka.controller.BrokerHeartbeatManager",
	"org.apache.kafka.controller.ReplicationControlManager",
	"org.apache.kafka.image.publisher.SnapshotGenerator",
}

// A cluster is Kafka's controllers and the stand-in brokers. It implements harness.Subject.
type cluster struct {
	shape  harness.Shape
	report backend.Report
	fleet  *harness.Fleet
	kafka  *launch.Cluster

	standIns    *standin.Link
	standInsLog host.Tail // their trace

	// The harness reads the metadata log into an image of its own.
	client   *wire.Client
	observer *wire.Observer
	image    metalog.Image
	journal  *journal

	// warm has the JVMs that have led, and have drained a broker.
	warm map[host.ID]bool
}

// Start implements harness.Target.
func (t Target) Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (harness.Subject, error) {
	given := settings{shape}
	controllers, err := launch.Start(ctx, fleet, launch.Config{
		Home:       shape.Config.Kafka.Home,
		Nodes:      launch.Controllers(shape),
		Heap:       given.heap(),
		Properties: given.properties(),
		FormatArgs: []string{"--feature", elrFeature + "=0"},
		Loggers:    phaseLoggers,
	})
	if err != nil {
		return nil, err
	}

	voters := controllers.Addrs("CONTROLLER")
	client := wire.NewQuorum(voters, given.fetchTimeout()).Client()
	client.Dial = fleet.Dial
	c := &cluster{
		shape:       shape,
		report:      given.report(),
		fleet:       fleet,
		kafka:       controllers,
		standInsLog: host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()},
		client:      client,
		observer:    wire.NewObserver(client, wire.Nobody),
		warm:        map[host.ID]bool{},
	}
	c.journal = newJournal(fleet, controllers.Logs(), c.image.Tally)

	c.standIns, err = standin.Launch(fleet, t, shape, standin.Config{
		ClusterID:    controllers.ID,
		Voters:       voters,
		Heartbeat:    given.heartbeat(),
		FetchTimeout: given.fetchTimeout(),
	})
	if err != nil {
		return c, err
	}

	if err := c.settle(ctx); err != nil {
		return c, err
	}
	if err := c.seed(ctx); err != nil {
		return c, err
	}
	return c, c.Settle(ctx)
}

// active returns the controller that was last known to lead.
func (c *cluster) active() string {
	return harness.Name(c.client.Leader().ID)
}

// Leader implements harness.Subject. The active controller is also the store's leader.
func (c *cluster) Leader(ctx context.Context, _ spec.Role) (string, error) {
	_, err := c.describeQuorum(ctx)
	return c.active(), err
}

// Report implements harness.Subject.
func (c *cluster) Report() backend.Report {
	return c.report
}

// Close implements harness.Subject.
func (c *cluster) Close(context.Context) error {
	c.client.Close()
	c.standIns.Close()
	return nil
}

// Audit implements harness.Subject.
func (c *cluster) Audit(ctx context.Context) (*harness.Audit, error) {
	for {
		records := c.journal.records
		digests, err := c.standIns.Digests(ctx, c.image.Next)
		if err != nil {
			return nil, err
		}
		if _, err := c.catchUp(ctx); err != nil {
			return nil, err
		}
		// If the log has changed meanwhile, the brokers may have been ahead of the image.
		if c.journal.records == records {
			return standin.Audit(&c.image, digests), nil
		}
	}
}

// LiveHeap implements harness.Weigher.
func (c *cluster) LiveHeap(ctx context.Context) (int64, error) {
	return c.kafka.LiveHeap(ctx, c.active())
}
