package metadata_test

import (
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// format1Cluster is what testdata/format1.txt holds, with every kind of record.
func format1Cluster() model {
	return model{
		Cluster: metadata.Cluster{ID: "golden", LastBrokerEpoch: 300},
		Brokers: map[metadata.BrokerID]metadata.Broker{
			1:    {ID: 1, Epoch: 7, Incarnation: 1<<63 + 5, Addr: "127.0.0.1:1", KafkaAddr: "127.0.0.1:2", Rack: "east", Fenced: true},
			1000: {ID: 1000, Epoch: 300, Incarnation: 9, Draining: true, Pending: metadata.Draining},
		},
		Topics: map[string]modelTopic{"orders": {
			Record: metadata.TopicRecord{ID: metadata.TopicID{1, 15: 255}, Name: "orders", Count: 2, Extent: 4, Configs: map[string]string{"a": "1", "b": ""}},
			Partitions: []metadata.Partition{
				{Replicas: []int32{1, 1000}, Leadership: metadata.Leadership{ISR: 2, LeaderPlace: 1, LeaderEpoch: 3, PartitionEpoch: 200}},
				{Replicas: []int32{1000, 5, 1}, Leadership: metadata.Leadership{ISR: 4, LeaderPlace: metadata.NoLeader, LeaderEpoch: 1, PartitionEpoch: 2}, Move: metadata.Move{Adding: 1, Removing: 4}},
			},
		}},
	}
}

func TestFormat1IsStillRead(t *testing.T) {
	text, err := os.ReadFile("testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	states := map[string]*metadata.State{"log": metadata.NewState(0), "keys": metadata.NewState(0), "snapshot": metadata.NewState(0)}
	keys := map[string][]byte{}
	var snapshot [][]byte
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		fields := strings.Fields(line)
		chunk, bad := hex.DecodeString(fields[2])
		switch err = errors.Join(err, bad); fields[0] {
		case "log":
			err = errors.Join(err, states["log"].Apply(backend.Position{}, chunk))
		case "key":
			keys[fields[1]] = chunk
		default:
			snapshot = append(snapshot, chunk)
		}
	}
	err = errors.Join(err, states["keys"].Rebuild(backend.Position{}, entries(keys, nil)), states["snapshot"].Restore(backend.Position{}, source(snapshot)))
	if err != nil {
		t.Fatal(err)
	}
	for name, s := range states {
		img := imageOf(s)
		if diff := format1Cluster().diff(img); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if !img.Deleted(metadata.TopicID{2}) || img.LastTombstone() != 1025 || len(img.PendingTopics()) != 1 {
			t.Errorf("%s: the tombstone or the pending growth is lost", name)
		}
	}

	// A later release overwrites and deletes these keys, so their names are part of the format.
	b := metadata.NewBatch(imageOf(states["keys"]))
	want := format1Cluster()
	orders := want.Topics["orders"]
	b.SetCluster(want.Cluster)
	b.SetBroker(want.Brokers[1000])
	b.SetTopic(orders.Record)
	b.SetPartition(&orders.Record.ID, 1, &orders.Partitions[1])
	b.SetTombstone(metadata.Tombstone{Seq: 1025})
	for group := range b.Groups() {
		for e := range group {
			if keys[e.Key] == nil {
				t.Errorf("format 1 has no key %s", e.Key)
			}
		}
	}
}
