package kafkaport

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// maxPagePartitions is Kafka's default for max.request.partition.size.limit.
const maxPagePartitions = 2000

type (
	pageRequest   = kmsg.DescribeTopicPartitionsRequest
	pageResponse  = kmsg.DescribeTopicPartitionsResponse
	pageTopic     = kmsg.DescribeTopicPartitionsResponseTopic
	pagePartition = kmsg.DescribeTopicPartitionsResponseTopicPartition
	nextCursor    = kmsg.DescribeTopicPartitionsResponseNextCursor
)

// describeTopicPartitions returns one page of partitions, by topic name, and says where the next begins.
func (s *Server) describeTopicPartitions(_ context.Context, req *pageRequest) *pageResponse {
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		names := pagedNames(img, req)
		if validCursor(req) {
			resp.Topics, resp.NextCursor = page(img, req, names)
			return
		}
		for _, name := range names {
			topic := newPageTopic(name)
			topic.ErrorCode = kerr.InvalidRequest.Code
			resp.Topics = append(resp.Topics, topic)
		}
	})
	return resp
}

// pagedNames returns the names of the topics that the pages go through, sorted. A request that lists none is for all.
func pagedNames(img *metadata.Image, req *pageRequest) []string {
	var names []string
	for _, asked := range req.Topics {
		names = append(names, asked.Topic)
	}
	if len(names) == 0 {
		for t := range img.Topics() {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// validCursor says whether the cursor, if there is one, points into a topic that the request is for.
func validCursor(req *pageRequest) bool {
	if req.Cursor == nil {
		return true
	}
	if req.Cursor.Partition < 0 {
		return false
	}
	for _, asked := range req.Topics {
		if asked.Topic == req.Cursor.Topic {
			return true
		}
	}
	return len(req.Topics) == 0
}

// page returns the topics from the request's cursor on, as far as they fit, and the cursor for the rest, if any.
func page(img *metadata.Image, req *pageRequest, names []string) ([]pageTopic, *nextCursor) {
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}
	room := min(max(req.ResponsePartitionLimit, 1), maxPagePartitions)

	var topics []pageTopic
	for _, name := range names {
		if name < cursor.Topic {
			continue
		}
		if room == 0 {
			return topics, &nextCursor{Topic: name}
		}

		topic := newPageTopic(name)
		t, code := topicRef{name: name}.find(img)
		if t == nil {
			topic.ErrorCode = code
			topics = append(topics, topic)
			continue
		}

		var from int32
		if name == cursor.Topic {
			from = min(cursor.Partition, t.Count)
		}
		to := min(from+room, t.Count)
		room -= to - from

		topic.TopicID = t.ID
		topic.Partitions = pagePartitions(img, t, from, to)
		topics = append(topics, topic)
		if to < t.Count {
			return topics, &nextCursor{Topic: name, Partition: to}
		}
	}
	return topics, nil
}

func newPageTopic(name string) pageTopic {
	topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
	topic.Topic = &name
	topic.IsInternal = isInternal(name)
	return topic
}

func pagePartitions(img *metadata.Image, t *metadata.Topic, from, to int32) []pagePartition {
	var partitions []pagePartition
	for index := from; index < to; index++ {
		p, _ := t.Partition(index)
		out := pagePartition{
			Partition:   index,
			LeaderID:    p.Leader(),
			LeaderEpoch: p.LeaderEpoch,
			// These are empty and not null, as in a Kafka that has eligible leader replicas turned off.
			EligibleLeaderReplicas: []int32{},
			LastKnownELR:           []int32{},
		}
		out.Replicas, out.ISR, out.OfflineReplicas = replicaLists(img, &p)
		partitions = append(partitions, out)
	}
	return partitions
}
