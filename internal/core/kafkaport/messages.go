package kafkaport

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Producers and consumers get an answer, since many retry for ever when a request is unsupported or its connection
// closes. They also retry on most error codes, so this file uses codes that make every client give up.
const noMessages = "kctl stores no messages: it serves only Kafka's metadata and admin requests"

func refuseProduce(_ context.Context, req *kmsg.ProduceRequest) *kmsg.ProduceResponse {
	refusal := kmsg.NewProduceResponseTopicPartition()
	refusal.ErrorCode = kerr.PolicyViolation.Code
	refusal.ErrorMessage = new(noMessages)
	refusal.BaseOffset = -1

	resp := kmsg.NewPtrProduceResponse()
	for _, t := range req.Topics {
		out := kmsg.ProduceResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			refusal.Partition = p.Partition
			out.Partitions = append(out.Partitions, refusal)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// initProducerID lets an idempotent producer go on to Produce, whose refusal can carry a reason.
func initProducerID(_ context.Context, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	resp := kmsg.NewPtrInitProducerIDResponse()
	if req.TransactionalID != nil {
		resp.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
		return resp
	}
	resp.ProducerID = 0
	resp.ProducerEpoch = 0
	return resp
}

func refuseFetch(_ context.Context, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	refusal := kmsg.NewFetchResponseTopicPartition()
	refusal.ErrorCode = kerr.TopicAuthorizationFailed.Code
	refusal.HighWatermark = -1
	refusal.RecordBatches = []byte{} // Some clients cannot read null here.

	resp := kmsg.NewPtrFetchResponse()
	for _, t := range req.Topics {
		out := kmsg.FetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			refusal.Partition = p.Partition
			out.Partitions = append(out.Partitions, refusal)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func refuseListOffsets(_ context.Context, req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	refusal := kmsg.NewListOffsetsResponseTopicPartition()
	refusal.ErrorCode = kerr.TopicAuthorizationFailed.Code

	resp := kmsg.NewPtrListOffsetsResponse()
	for _, t := range req.Topics {
		out := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			refusal.Partition = p.Partition
			out.Partitions = append(out.Partitions, refusal)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// transactionCoordinator is the kind that FindCoordinator asks for when it does not ask for a group's.
const transactionCoordinator = 1

func refuseFindCoordinator(_ context.Context, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	resp := kmsg.NewPtrFindCoordinatorResponse()
	resp.NodeID = -1
	resp.Port = -1
	resp.ErrorMessage = new(noMessages)
	resp.ErrorCode = kerr.GroupAuthorizationFailed.Code
	if req.CoordinatorType == transactionCoordinator {
		resp.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
	}

	// From version 4, a request has several keys and the reply has an answer for each.
	keys, _ := distinct(req.CoordinatorKeys, func(key string) string { return key })
	for _, key := range keys {
		resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key:          key,
			NodeID:       -1,
			Port:         -1,
			ErrorCode:    resp.ErrorCode,
			ErrorMessage: resp.ErrorMessage,
		})
	}
	return resp
}

// describeLogDirs lists no directories. The reassignment tool asks before it prints or executes a plan.
func describeLogDirs(context.Context, *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	return kmsg.NewPtrDescribeLogDirsResponse()
}
