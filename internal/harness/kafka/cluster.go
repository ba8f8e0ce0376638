package kafka

import (
	"cmp"
	"context"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/serverprops"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
)

// pollInterval paces the waits that no figure depends on.
const pollInterval = 20 * time.Millisecond

// A cluster is Kafka's controllers and the stand-in brokers. It implements harness.Subject.
type cluster struct {
	shape  harness.Shape
	report backend.Report
	fleet  *harness.Fleet
	kafka  *launch.Cluster

	standIns    *standin.Link
	standInsLog host.Tail // their trace

	client  *wire.Client
	log     *control.MetadataLog
	journal *journal

	// warm has the JVMs that have led, and have drained a broker.
	warm map[host.ID]bool
}

// Start implements harness.Target.
func (Target) Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (harness.Subject, error) {
	given := settings{shape}
	conf := given.conf()
	controllers, err := launch.Start(ctx, fleet, given.launchConfig())
	if err != nil {
		return nil, err
	}

	voters := controllers.Addrs("CONTROLLER")
	client := wire.NewQuorum(voters, conf.ControllerTimeout()).Client()
	client.Dial = fleet.Dial
	c := &cluster{
		shape:       shape,
		report:      given.report(),
		fleet:       fleet,
		kafka:       controllers,
		standInsLog: host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()},
		client:      client,
		log:         control.NewMetadataLog(client),
		warm:        map[host.ID]bool{},
	}
	c.journal = newJournal(fleet, controllers.Logs(), c.log.Image.Tally)
	c.log.Fetched = func(bytes int64) { c.journal.decision.Bytes += int(bytes) }
	c.log.Applied = c.journal.note

	c.standIns, err = standin.Launch(fleet, shape, standin.Config{
		ClusterID:    controllers.ID,
		Voters:       voters,
		Heartbeat:    serverprops.Duration(conf.Properties, serverprops.Heartbeat),
		FetchTimeout: conf.ControllerTimeout(),
	})
	if err != nil {
		return c, err
	}

	if err := c.settle(ctx); err != nil {
		return c, err
	}
	if err := control.Seed(ctx, client, shape.Topology.Topics); err != nil {
		return c, err
	}
	if err := c.Settle(ctx); err != nil {
		return c, err
	}
	return c, c.WarmUp(ctx)
}

// catchUp applies all that is committed to the harness's own image, and has the journal note it.
func (c *cluster) catchUp(ctx context.Context) (*control.QuorumState, error) {
	quorum, err := c.log.CatchUp(ctx)
	return quorum, cmp.Or(err, c.journal.err)
}

// active returns the controller that was last known to lead.
func (c *cluster) active() string {
	return harness.Name(c.client.Leader().ID)
}

// Leader implements harness.Subject. The active controller is also the store's leader.
func (c *cluster) Leader(ctx context.Context, _ spec.Role) (string, error) {
	_, err := c.log.DescribeQuorum(ctx)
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
		digests, err := c.standIns.Digests(ctx, c.log.Image.Next)
		if err != nil {
			return nil, err
		}
		if _, err := c.catchUp(ctx); err != nil {
			return nil, err
		}
		// If the log has changed meanwhile, the brokers may have been ahead of the image.
		if c.journal.records == records {
			return control.Audit(&c.log.Image, digests), nil
		}
	}
}

// LiveHeap implements harness.Weigher.
func (c *cluster) LiveHeap(ctx context.Context) (int64, error) {
	return c.kafka.LiveHeap(ctx, c.active())
}
