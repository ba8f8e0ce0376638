// Package control asks things of real Kafka's active controller, on ZooKeeper and on KRaft alike.
package control

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// maxRecords is half of what Kafka lets one request write, so that heartbeats get a turn in between.
const maxRecords = 5000

// maxCreated is the most partitions that a topic is created with. The topic itself takes a record too.
const maxCreated = maxRecords - 1

// noTimeout leaves it to the context to end a request.
const noTimeout = math.MaxInt32

// Seed creates topics. With every broker active, they start with full ISRs and
// their preferred leaders.
func Seed(ctx context.Context, client *wire.Client, topics []topology.Topic) error {
	creations, growths := seedRequests(topics)
	for _, req := range creations {
		if err := create(ctx, client, req); err != nil {
			return err
		}
	}
	for _, req := range growths {
		if err := grow(ctx, client, req); err != nil {
			return err
		}
	}
	return nil
}

// seedRequests packs topics into requests of at most maxRecords. A larger topic is created, and then grown.
func seedRequests(topics []topology.Topic) ([]*kmsg.CreateTopicsRequest, []*kmsg.CreatePartitionsRequest) {
	var (
		creations []*kmsg.CreateTopicsRequest
		growths   []*kmsg.CreatePartitionsRequest
		room      int
	)
	for _, t := range topics {
		creation := creationOf(t)
		records := 1 + len(creation.ReplicaAssignment)
		if records > room {
			creations = append(creations, &kmsg.CreateTopicsRequest{TimeoutMillis: noTimeout})
			room = maxRecords
		}
		last := creations[len(creations)-1]
		last.Topics = append(last.Topics, creation)
		room -= records

		growths = append(growths, growthsOf(t)...)
	}
	return creations, growths
}

// creationOf has as many of a topic's partitions as one request can create.
func creationOf(t topology.Topic) kmsg.CreateTopicsRequestTopic {
	// With an assignment, Kafka wants -1 for both counts.
	creation := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: -1, ReplicationFactor: -1}
	if t.MinISR > 0 {
		minISR := kmsg.CreateTopicsRequestTopicConfig{Name: "min.insync.replicas", Value: new(strconv.Itoa(t.MinISR))}
		creation.Configs = append(creation.Configs, minISR)
	}
	for index, replicas := range t.Assignment.All() {
		if index >= maxCreated {
			break
		}
		assignment := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: index, Replicas: replicas}
		creation.ReplicaAssignment = append(creation.ReplicaAssignment, assignment)
	}
	return creation
}

// growthsOf returns the requests that add the rest of a topic's partitions.
func growthsOf(t topology.Topic) []*kmsg.CreatePartitionsRequest {
	var requests []*kmsg.CreatePartitionsRequest
	for index, replicas := range t.Assignment.All() {
		if index < maxCreated {
			continue
		}
		if (index-maxCreated)%maxRecords == 0 {
			requests = append(requests, &kmsg.CreatePartitionsRequest{
				TimeoutMillis: noTimeout,
				Topics:        []kmsg.CreatePartitionsRequestTopic{{Topic: t.Name}},
			})
		}
		growth := &requests[len(requests)-1].Topics[0]
		growth.Count = index + 1
		growth.Assignment = append(growth.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	return requests
}

func create(ctx context.Context, client *wire.Client, req *kmsg.CreateTopicsRequest) error {
	return client.RetryOnLeader(ctx, func(ctx context.Context, leader wire.Leader) error {
		reply, err := wire.Send[*kmsg.CreateTopicsResponse](ctx, client, leader.ID, req)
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

func grow(ctx context.Context, client *wire.Client, req *kmsg.CreatePartitionsRequest) error {
	return client.RetryOnLeader(ctx, func(ctx context.Context, leader wire.Leader) error {
		reply, err := wire.Send[*kmsg.CreatePartitionsResponse](ctx, client, leader.ID, req)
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
