package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// maxRecords is half of what Kafka lets one request write, so that heartbeats get a turn in between.
const maxRecords = 5000

// noTimeout leaves it to the context to end a request.
const noTimeout = math.MaxInt32

// seed creates the topology's topics. With every broker active, they start with full ISRs and
// their preferred leaders.
func (c *cluster) seed(ctx context.Context) error {
	creations, growths := seedRequests(c.Topology.Topics)
	for _, req := range creations {
		if err := c.create(ctx, req); err != nil {
			return err
		}
	}
	for _, req := range growths {
		if err := c.grow(ctx, req); err != nil {
			return err
		}
	}
	return nil
}

// seedRequests packs topics into requests of at most maxRecords. A larger topic is created, then grown.
func seedRequests(topics []topology.Topic) (creations []*kmsg.CreateTopicsRequest, growths []*kmsg.CreatePartitionsRequest) {
	room := 0
	for _, t := range topics {
		create := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: -1, ReplicationFactor: -1}
		const first = maxRecords - 1 // the topic itself takes a record
		for i, replicas := range t.Assignment.All() {
			if i < first {
				create.ReplicaAssignment = append(create.ReplicaAssignment,
					kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: i, Replicas: replicas})
				continue
			}
			if (i-first)%maxRecords == 0 {
				growths = append(growths, &kmsg.CreatePartitionsRequest{
					TimeoutMillis: noTimeout, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: t.Name}},
				})
			}
			grow := &growths[len(growths)-1].Topics[0]
			grow.Count = i + 1
			grow.Assignment = append(grow.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
		}
		records := 1 + len(create.ReplicaAssignment)
		if records > room {
			creations, room = append(creations, &kmsg.CreateTopicsRequest{TimeoutMillis: noTimeout}), maxRecords
		}
		last := creations[len(creations)-1]
		last.Topics, room = append(last.Topics, create), room-records
	}
	return creations, growths
}

func (c *cluster) create(ctx context.Context, req *kmsg.CreateTopicsRequest) error {
	return c.client.Insist(ctx, func(ctx context.Context, leader wire.Leader) error {
		reply, err := wire.Send[*kmsg.CreateTopicsResponse](ctx, c.client, leader.ID, req)
		if err != nil {
			return err
		}
		for _, t := range reply.Topics {
			if err := refusal(t.Topic, t.ErrorCode, t.ErrorMessage, kerr.TopicAlreadyExists); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *cluster) grow(ctx context.Context, req *kmsg.CreatePartitionsRequest) error {
	return c.client.Insist(ctx, func(ctx context.Context, leader wire.Leader) error {
		reply, err := wire.Send[*kmsg.CreatePartitionsResponse](ctx, c.client, leader.ID, req)
		if err != nil {
			return err
		}
		for _, t := range reply.Topics {
			if err := refusal(t.Topic, t.ErrorCode, t.ErrorMessage, kerr.InvalidPartitions); err != nil {
				return err
			}
		}
		return nil
	})
}

// refusal returns a topic's error, unless it is the one that means that an earlier attempt landed.
// Verification compares the result with the topology in any case.
func refusal(topic string, code int16, message *string, landed error) error {
	err := kerr.ErrorForCode(code)
	if err == nil || errors.Is(err, landed) {
		return nil
	}
	if message != nil {
		err = fmt.Errorf("%s (%w)", *message, err)
	}
	return fmt.Errorf("create topic %q in Kafka: %w", topic, err)
}
