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

// A topicRef names a topic by its id or, if that is zero, by its name.
type topicRef struct {
	name string
	id   metadata.TopicID
}

func newTopicRef(name *string, id metadata.TopicID) topicRef {
	if name == nil {
		return topicRef{id: id}
	}
	return topicRef{name: *name, id: id}
}

func (r topicRef) hasID() bool { return r.id != metadata.TopicID{} }

// find returns the topic, or else nil and the code that says why.
func (r topicRef) find(img *metadata.Image) (*metadata.Topic, int16) {
	if r.hasID() {
		if t := img.TopicByID(r.id); t != nil {
			return t, 0
		}
		return nil, kerr.UnknownTopicID.Code
	}

	if t := img.Topic(r.name); t != nil {
		return t, 0
	}
	if topicname.Check(r.name) != nil {
		return nil, kerr.InvalidTopicException.Code
	}
	return nil, kerr.UnknownTopicOrPartition.Code
}

func isInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
}

// asksForAll says whether a request is for every topic. An empty list means that only in version 0, which has no null.
func asksForAll(req *kmsg.MetadataRequest) bool {
	return req.Topics == nil || (req.Version == 0 && len(req.Topics) == 0)
}

// metadataSize returns at least as many partitions as the reply will have.
func (s *Server) metadataSize(req *kmsg.MetadataRequest) int {
	partitions := 0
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

// metadata answers Metadata. It never creates a topic, like a Kafka with auto.create.topics.enable=false.
func (s *Server) metadata(_ context.Context, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		resp.ClusterID = new(img.Cluster().ID)

		brokers := withoutFenced(listBrokers(img))
		resp.ControllerID = s.controllerID(img, brokers)
		for _, b := range brokers {
			entry := kmsg.MetadataResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack}
			resp.Brokers = append(resp.Brokers, entry)
		}

		if asksForAll(req) {
			resp.Topics = allTopics(img)
		} else {
			resp.Topics = listedTopics(img, req.Topics)
		}
	})
	return resp
}

func allTopics(img *metadata.Image) []kmsg.MetadataResponseTopic {
	var topics []kmsg.MetadataResponseTopic
	for _, t := range img.TopicsByName() {
		topics = append(topics, topicMetadata(img, t))
	}
	return topics
}

// listedTopics describes each topic only once, so that a small request cannot ask for a reply of any size.
func listedTopics(img *metadata.Image, listed []kmsg.MetadataRequestTopic) []kmsg.MetadataResponseTopic {
	var topics []kmsg.MetadataResponseTopic
	described := map[*metadata.Topic]bool{}
	for _, asked := range listed {
		t, code := newTopicRef(asked.Topic, asked.TopicID).find(img)
		switch {
		case t == nil:
			missing := kmsg.NewMetadataResponseTopic()
			missing.ErrorCode = code
			missing.Topic = asked.Topic
			missing.TopicID = asked.TopicID
			topics = append(topics, missing)
		case !described[t]:
			described[t] = true
			topics = append(topics, topicMetadata(img, t))
		}
	}
	return topics
}

func topicMetadata(img *metadata.Image, t *metadata.Topic) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic = new(t.Name)
	topic.TopicID = t.ID
	topic.IsInternal = isInternal(t.Name)

	topic.Partitions = make([]kmsg.MetadataResponseTopicPartition, t.Count)
	for index, p := range t.Partitions() {
		out := &topic.Partitions[index]
		out.Partition = index
		out.Leader = p.Leader()
		out.LeaderEpoch = p.LeaderEpoch
		out.Replicas, out.ISR, out.OfflineReplicas = replicaLists(img, p)
		if out.Leader == metadata.NoLeader {
			out.ErrorCode = kerr.LeaderNotAvailable.Code
		}
	}
	return topic
}

// replicaLists returns copies, which outlast the view's lock. A full ISR shares its list with the replicas.
func replicaLists(img *metadata.Image, p *metadata.Partition) (replicas, isr, offline []int32) {
	replicas = slices.Clone(p.Replicas)
	isr = replicas
	if p.UnderReplicated() {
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
