package control

import (
	"testing"

	"github.com/kctl/kctl/internal/input/topology"
)

func TestSeedingAsksForEveryPartitionWithinKafkasLimit(t *testing.T) {
	topics := []topology.Topic{
		topicOf("a", 3000, 1),
		topicOf("b", 1998, 1),
		topicOf("c", 1, 1),
		topicOf("huge", 12_000, 1),
	}
	creations, growths := seedRequests(topics)
	asked := map[string]int{}
	for _, req := range creations {
		records := 0
		for _, topic := range req.Topics {
			asked[topic.Topic] = len(topic.ReplicaAssignment)
			records += 1 + len(topic.ReplicaAssignment)
		}
		if records > maxRecords {
			t.Errorf("a request needs %d records", records)
		}
	}
	for _, req := range growths {
		grow := req.Topics[0]
		asked[grow.Topic] += len(grow.Assignment)
		if int(grow.Count) != asked[grow.Topic] || len(grow.Assignment) > maxRecords {
			t.Errorf("%d more partitions are said to make %d", len(grow.Assignment), grow.Count)
		}
	}
	for _, topic := range topics {
		if asked[topic.Name] != topic.Assignment.Len() {
			t.Errorf("topic %s gets %d partitions, want %d", topic.Name, asked[topic.Name], topic.Assignment.Len())
		}
	}
}

func topicOf(name string, partitions int, replicas ...int32) topology.Topic {
	t := topology.Topic{Name: name}
	for range partitions {
		t.Assignment.Append(replicas...)
	}
	return t
}
