package whole

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// probeTopic has one partition, whose replicas the harness reorders. It is in no count and no audit.
//
// That is the smallest write which passes through either kind of controller, and shows in every broker's Metadata.
const probeTopic = "__kctl_probe"

// logInterval is the pause between looks at Kafka's log files while the clock is running.
const logInterval = 2 * time.Millisecond

func probeReplicas(brokers []topology.Broker) []int32 {
	const most = 3
	var replicas []int32
	for _, b := range brokers[:min(len(brokers), most)] {
		replicas = append(replicas, b.ID)
	}
	return replicas
}

// Write implements harness.Subject. It has the controller grant a block of producer ids.
func (c *cluster) Write(ctx context.Context) (int64, error) {
	live := c.fleet.Live()
	if len(live) == 0 {
		return 0, errors.New("no broker is live, in whose name to ask")
	}
	broker := live[0].IDs[0]
	epoch, err := c.store.brokerEpoch(ctx, broker)
	if err != nil {
		return 0, err
	}
	c.written, err = wire.AllocateProducerIDs(ctx, c.client, broker, epoch)

	// A trial begins with this write.
	c.readJournal()
	c.journal.beginTrial()
	c.since = clock.Both()
	return c.written, err
}

// Probe implements harness.Subject.
func (c *cluster) Probe(ctx context.Context) (int64, error) {
	return c.written, c.probe(ctx, trace.Admin)
}

// PromptSuccessor implements harness.Prompter. The write shows when each broker follows the new controller.
func (c *cluster) PromptSuccessor(ctx context.Context) error {
	old := c.client.Leader()
	for c.journal.active.Epoch <= old.Epoch {
		if !wait.For(ctx, logInterval) {
			return fmt.Errorf("wait for a successor to controller %d: %w", old.ID, context.Cause(ctx))
		}
		c.readJournal()
	}
	c.client.Learn(c.journal.active)
	return c.probe(ctx, trace.NewTerm)
}

func (c *cluster) probe(ctx context.Context, cause trace.Cause) error {
	last := c.watch.expectedProbe()
	order := slices.Concat(last[1:], last[:1])
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic:      probeTopic,
		Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: order}},
	}}

	asked := clock.Now()
	c.watch.expectProbe(order)
	err := wire.Ask(ctx, c.client, req, func(reply *kmsg.AlterPartitionAssignmentsResponse) int16 {
		if reply.ErrorCode != 0 || len(reply.Topics) == 0 {
			return reply.ErrorCode
		}
		return reply.Topics[0].Partitions[0].ErrorCode
	})
	acknowledged := clock.Now()
	if err != nil {
		return fmt.Errorf("reorder the replicas of %s: %w", probeTopic, err)
	}
	c.readJournal()
	c.journal.noteProbe(cause, asked, acknowledged, order)
	return nil
}
