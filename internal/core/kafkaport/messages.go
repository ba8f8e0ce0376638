package kafkaport

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Producers and consumers are answered, since many retry for ever when a request is unsupported
// or its connection closes. They retry on most codes too: the ones here stop every client.
const noMessages = "kctl stores no messages: it serves only Kafka's metadata and admin requests"

func refuseProduce(_ context.Context, req *kmsg.ProduceRequest) *kmsg.ProduceResponse {
	refusal := kmsg.NewProduceResponseTopicPartition()
	refusal.ErrorCode, refusal.ErrorMessage, refusal.BaseOffset = kerr.PolicyViolation.Code, new(noMessages), -1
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
	} else {
		resp.ProducerID, resp.ProducerEpoch = 0, 0
	}
	return resp
}

func refuseFetch(_ context.Context, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	refusal := kmsg.NewFetchResponseTopicPartition()
	refusal.ErrorCode, refusal.HighWatermark = kerr.TopicAuthorizationFailed.Code, -1
	refusal.RecordBatches = []byte{} // some clients cannot read null here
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

func refuseFindCoordinator(_ context.Context, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	const transaction = 1
	resp := kmsg.NewPtrFindCoordinatorResponse()
	resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Port = kerr.GroupAuthorizationFailed.Code, new(noMessages), -1, -1
	if req.CoordinatorType == transaction {
		resp.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
	}
	keys, _ := distinct(req.CoordinatorKeys, func(key string) string { return key })
	for _, key := range keys {
		resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: resp.ErrorCode, ErrorMessage: resp.ErrorMessage,
		})
	}
	return resp
}

// describeLogDirs lists none. The reassignment tool asks before it prints or executes a plan.
func describeLogDirs(context.Context, *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	return kmsg.NewPtrDescribeLogDirsResponse()
}
