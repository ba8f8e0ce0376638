package kafkazk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/wait"
)

// Write implements harness.Subject.
func (c *cluster) Write(ctx context.Context) (int64, error) {
	written, err := c.barrier(ctx)
	if err != nil {
		return 0, err
	}
	c.written = written
	if err := c.readJournal(); err != nil {
		return 0, err
	}
	c.since = clock.Both()
	return written, nil
}

// barrier has the controller grant a block of producer ids, and returns the id after it.
// The controller handles one event at a time, so it has then finished all that it had begun.
func (c *cluster) barrier(ctx context.Context) (int64, error) {
	var next int64
	err := wait.Until(ctx, pollInterval, func() error {
		live := c.fleet.Live()
		if len(live) == 0 {
			return errors.New("no broker is live, in whose name to ask")
		}
		broker := live[0].IDs[0]
		epoch, err := c.zk.Session(ctx).BrokerEpoch(ctx, broker)
		if err != nil {
			return err
		}
		next, err = wire.AllocateProducerIDs(ctx, c.client, broker, epoch)
		return err
	})
	return next, err
}

// Probe implements harness.Subject.
// Brokers hear nothing of producer ids, so it reorders one ISR, in the name of that partition's leader.
func (c *cluster) Probe(ctx context.Context) (int64, error) {
	topics := c.shape.Topology.Topics
	replicated := slices.IndexFunc(topics, func(t topology.Topic) bool { return t.Assignment.Sizes[0] > 1 })
	if replicated < 0 {
		return c.Write(ctx)
	}

	asked := clock.Now()
	req, err := c.rotateISR(ctx, topics[replicated].Name)
	if err != nil {
		return 0, err
	}
	if err := c.alterPartition(ctx, req); err != nil {
		return 0, fmt.Errorf("the ISR was not written: %w", err)
	}
	c.journal.noteProbe(c.client.Leader(), asked, clock.Now())
	return c.written, nil
}

// rotateISR returns the request that moves the first member of the ISR of a topic's partition 0 to its end.
func (c *cluster) rotateISR(ctx context.Context, topic string) (*kmsg.AlterPartitionRequest, error) {
	zk := c.zk.Session(ctx)
	c.client.Learn(zk.Controller(ctx))
	topicID, err := zk.TopicID(ctx, topic)
	if err != nil {
		return nil, err
	}
	p, err := zk.Partition(ctx, topic, 0)
	if err != nil {
		return nil, err
	}
	brokerEpoch, err := zk.BrokerEpoch(ctx, p.Leader)
	if err != nil {
		return nil, err
	}

	change := kmsg.AlterPartitionRequestTopicPartition{LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.Epoch}
	for _, id := range slices.Concat(p.ISR[1:], p.ISR[:1]) {
		member := kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: -1}
		change.NewEpochISR = append(change.NewEpochISR, member)
	}
	return &kmsg.AlterPartitionRequest{
		BrokerID:    p.Leader,
		BrokerEpoch: brokerEpoch,
		Topics: []kmsg.AlterPartitionRequestTopic{{
			TopicID:    topicID,
			Partitions: []kmsg.AlterPartitionRequestTopicPartition{change},
		}},
	}, nil
}

// alterPartition sends a request for one partition, and checks that the controller wrote it.
func (c *cluster) alterPartition(ctx context.Context, req *kmsg.AlterPartitionRequest) error {
	var result kmsg.AlterPartitionResponseTopicPartition
	err := wire.Ask(ctx, c.client, req, func(reply *kmsg.AlterPartitionResponse) int16 {
		if len(reply.Topics) > 0 {
			result = reply.Topics[0].Partitions[0]
		}
		return reply.ErrorCode
	})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(result.ErrorCode); err != nil {
		return err
	}
	if result.PartitionEpoch == req.Topics[0].Partitions[0].PartitionEpoch {
		return errors.New("the partition's epoch has not changed")
	}
	return nil
}
