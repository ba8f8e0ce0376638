package interop_test

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type newTopic = kmsg.CreateTopicsRequestTopic

// lists reads replica lists in the form of Kafka's tools, such as "1:2,2:3".
func lists(text string) [][]int32 {
	var all [][]int32
	for list := range strings.SplitSeq(text, ",") {
		all = append(all, brokers(list))
	}
	return all
}

// brokers reads one replica list, such as "1:2". For "cancel" it returns nil, which cancels a reassignment.
func brokers(list string) []int32 {
	if list == "cancel" {
		return nil
	}
	ids := []int32{}
	if list == "" {
		return ids
	}
	for field := range strings.SplitSeq(list, ":") {
		id, err := strconv.Atoi(field)
		if err != nil {
			panic(err)
		}
		ids = append(ids, int32(id))
	}
	return ids
}

func assigned(name string, replicas ...[]int32) newTopic {
	topic := counted(name, -1, -1)
	for i, list := range replicas {
		partition := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: list}
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, partition)
	}
	return topic
}

// topic returns a topic with an assignment, such as "1:2,2:3".
func topic(name, assignment string) newTopic { return assigned(name, lists(assignment)...) }

// counted returns a topic whose replicas the cluster places. A count of -1 stands for the default.
func counted(name string, partitions int32, replicas int16) newTopic {
	return newTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
}

func configured(topic newTopic, key string, value *string) newTopic {
	topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	return topic
}

// numbered gives a topic's partitions other numbers than 0, 1, 2 and so on.
func numbered(topic newTopic, partitions ...int32) newTopic {
	for i, index := range partitions {
		topic.ReplicaAssignment[i].Partition = index
	}
	return topic
}

func create(topics ...newTopic) step {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = topics
	return send(req)
}

// validate only asks whether topics could be created. It is for topics that the two clusters might place differently.
func validate(topics ...newTopic) step {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = topics
	req.ValidateOnly = true
	return send(req)
}

func growth(name string, total int32, replicas ...[]int32) kmsg.CreatePartitionsRequestTopic {
	topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: total}
	for _, list := range replicas {
		topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: list})
	}
	return topic
}

func growAll(topics ...kmsg.CreatePartitionsRequestTopic) step {
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.Topics = topics
	return send(req)
}

func validateGrowth(topics ...kmsg.CreatePartitionsRequestTopic) step {
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.Topics = topics
	req.ValidateOnly = true
	return send(req)
}

func grow(name string, total int32, replicas ...[]int32) step {
	return growAll(growth(name, total, replicas...))
}

func removeAll(topics ...kmsg.DeleteTopicsRequestTopic) step {
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.Topics = topics
	req.TimeoutMillis = 60_000
	return send(req)
}

func remove(names ...string) step {
	var topics []kmsg.DeleteTopicsRequestTopic
	for _, name := range names {
		topics = append(topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return removeAll(topics...)
}

func unregister(broker int32) step { return send(&kmsg.UnregisterBrokerRequest{BrokerID: broker}) }

// The kinds of election.
const (
	preferred = 0
	unclean   = 1
)

// elect asks for every partition if the name is empty.
func elect(kind int8, name string, partitions ...int32) step {
	req := kmsg.NewPtrElectLeadersRequest()
	req.ElectionType = kind
	if name != "" {
		req.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: name, Partitions: partitions}}
	}
	return send(req)
}

// targets maps partitions to their new replica lists, in the form that the function brokers reads.
type targets map[int32]string

func reassignment(name string, to targets) *kmsg.AlterPartitionAssignmentsRequest {
	topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: name}
	for index, list := range to {
		partition := kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: index, Replicas: brokers(list)}
		topic.Partitions = append(topic.Partitions, partition)
	}
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = append(req.Topics, topic)
	return req
}

func reassign(name string, to targets) step { return send(reassignment(name, to)) }

func reassignKeepingFactor(name string, to targets) step {
	req := reassignment(name, to)
	req.AllowReplicationFactorChange = false
	return send(req)
}

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func set(key, value string) edit { return edit{Name: key, Value: &value} }

func appendTo(key, items string) edit {
	return edit{Name: key, Op: kmsg.IncrementalAlterConfigOpAppend, Value: &items}
}

func subtractFrom(key, items string) edit {
	return edit{Name: key, Op: kmsg.IncrementalAlterConfigOpSubtract, Value: &items}
}

func unset(key string) edit { return edit{Name: key, Op: kmsg.IncrementalAlterConfigOpDelete} }

func configure(name string, edits ...edit) step {
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: name,
		Configs:      edits,
	}}
	return send(req)
}

func replaceConfig(name, key string, value *string) step {
	req := kmsg.NewPtrAlterConfigsRequest()
	req.Resources = []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: name,
		Configs:      []kmsg.AlterConfigsRequestResourceConfig{{Name: key, Value: value}},
	}}
	return send(req)
}

// describeRequests returns each kind of read of one topic.
func describeRequests(name string) []step {
	metadata := kmsg.NewPtrMetadataRequest()
	metadata.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}

	page := kmsg.NewPtrDescribeTopicPartitionsRequest()
	page.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: name}}

	configs := kmsg.NewPtrDescribeConfigsRequest()
	configs.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: name,
	}}

	moves := kmsg.NewPtrListPartitionReassignmentsRequest()
	moves.Topics = []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: name, Partitions: []int32{0}}}

	quorum := kmsg.NewPtrDescribeQuorumRequest()
	quorum.Topics = []kmsg.DescribeQuorumRequestTopic{{
		Topic:      name,
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}

	return []step{send(metadata), send(page), send(configs), send(moves), send(quorum)}
}
