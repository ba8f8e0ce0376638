package kafkaport

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicname"
)

// maxPagePartitions is Kafka's default for max.request.partition.size.limit.
const maxPagePartitions = 2000

// A topicRef has a name or an id.
type topicRef struct {
	name string
	id   metadata.TopicID
}

func newTopicRef(name *string, id metadata.TopicID) topicRef {
	if name == nil {
		return topicRef{id: id}
	}
	return topicRef{*name, id}
}

func (r topicRef) hasID() bool { return r.id != metadata.TopicID{} }

// find returns the topic, or else nil and the code that says why.
func (r topicRef) find(img *metadata.Image) (*metadata.Topic, int16) {
	t, missing := img.Topic(r.name), kerr.UnknownTopicOrPartition
	if r.hasID() {
		t, missing = img.TopicByID(r.id), kerr.UnknownTopicID
	} else if t == nil && topicname.Check(r.name) != nil {
		missing = kerr.InvalidTopicException
	}
	if t == nil {
		return nil, missing.Code
	}
	return t, 0
}

func isInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
}

func asksForAll(req *kmsg.MetadataRequest) bool {
	return req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
}

// metadataSize returns at least as many partitions as the reply will have.
func (s *Server) metadataSize(req *kmsg.MetadataRequest) (partitions int) {
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		if asksForAll(req) {
			partitions = img.Tally().Partitions
		}
		for _, asked := range req.Topics {
			if t, _ := newTopicRef(asked.Topic, asked.TopicID).find(img); t != nil {
				partitions += int(t.Count)
			}
		}
	})
	return partitions
}

// metadata never creates a topic, like a Kafka with auto.create.topics.enable=false.
func (s *Server) metadata(_ context.Context, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		brokers, controller := s.listBrokers(img, false)
		resp.ClusterID, resp.ControllerID = new(img.Cluster().ID), controller
		for _, b := range brokers {
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
		}
		if asksForAll(req) {
			for _, t := range img.TopicsByName() {
				resp.Topics = append(resp.Topics, topicMetadata(img, t))
			}
		}
		described := map[*metadata.Topic]bool{}
		for _, asked := range req.Topics {
			t, code := newTopicRef(asked.Topic, asked.TopicID).find(img)
			if t == nil {
				missing := kmsg.NewMetadataResponseTopic()
				missing.ErrorCode, missing.Topic, missing.TopicID = code, asked.Topic, asked.TopicID
				resp.Topics = append(resp.Topics, missing)
			} else if !described[t] {
				described[t], resp.Topics = true, append(resp.Topics, topicMetadata(img, t))
			}
		}
	})
	return resp
}

func topicMetadata(img *metadata.Image, t *metadata.Topic) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID, topic.IsInternal = new(t.Name), t.ID, isInternal(t.Name)
	topic.Partitions = make([]kmsg.MetadataResponseTopicPartition, t.Count)
	for index, p := range t.Partitions() {
		out := &topic.Partitions[index]
		out.Partition, out.Leader, out.LeaderEpoch = index, p.Leader(), p.LeaderEpoch
		out.Replicas, out.ISR, out.OfflineReplicas = replicaLists(img, p)
		if out.Leader == metadata.NoLeader {
			out.ErrorCode = kerr.LeaderNotAvailable.Code
		}
	}
	return topic
}

// replicaLists returns copies, which outlast the view's lock.
func replicaLists(img *metadata.Image, p *metadata.Partition) (replicas, isr, offline []int32) {
	replicas = slices.Clone(p.Replicas)
	if isr = replicas; p.UnderReplicated() {
		isr = p.Brokers(p.ISR)
	}
	for _, id := range replicas {
		if img.Active(id) {
			continue
		}
		if b, registered := img.Broker(id); !registered || b.Fenced {
			offline = append(offline, id)
		}
	}
	return replicas, isr, offline
}

// describeTopicPartitions returns one page of partitions, by topic name, and says where the next begins.
func (s *Server) describeTopicPartitions(_ context.Context, req *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}
	var names []string
	for _, asked := range req.Topics {
		names = append(names, asked.Topic)
	}
	invalid := cursor.Partition < 0 || req.Cursor != nil && len(names) > 0 && !slices.Contains(names, cursor.Topic)

	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		if len(names) == 0 {
			for t := range img.Topics() {
				names = append(names, t.Name)
			}
		}
		slices.Sort(names)
		room := min(max(req.ResponsePartitionLimit, 1), maxPagePartitions)
		for _, name := range slices.Compact(names) {
			topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
			topic.Topic, topic.IsInternal = &name, isInternal(name)
			t, code := topicRef{name: name}.find(img)
			switch {
			case invalid:
				topic.ErrorCode = kerr.InvalidRequest.Code
			case name < cursor.Topic:
				continue
			case room == 0:
				resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			case t == nil:
				topic.ErrorCode = code
			default:
				var from int32
				if name == cursor.Topic {
					from = min(cursor.Partition, t.Count)
				}
				to := min(from+room, t.Count)
				topic.TopicID, topic.Partitions, room = t.ID, partitionPage(img, t, from, to), room-(to-from)
				if to < t.Count {
					resp.Topics = append(resp.Topics, topic)
					resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: to}
				}
			}
			if resp.NextCursor != nil {
				return
			}
			resp.Topics = append(resp.Topics, topic)
		}
	})
	return resp
}

func partitionPage(img *metadata.Image, t *metadata.Topic, from, to int32) (page []kmsg.DescribeTopicPartitionsResponseTopicPartition) {
	for index := from; index < to; index++ {
		p, _ := t.Partition(index)
		out := kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: index, LeaderID: p.Leader(), LeaderEpoch: p.LeaderEpoch,
			EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{}, // as a Kafka with ELR off has them
		}
		out.Replicas, out.ISR, out.OfflineReplicas = replicaLists(img, &p)
		page = append(page, out)
	}
	return page
}
