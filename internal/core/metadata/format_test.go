package metadata_test

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// format1Cluster is what testdata/format1.txt holds, with every kind of record.
func format1Cluster() model {
	fenced := metadata.Broker{
		ID:          1,
		Epoch:       7,
		Incarnation: 1<<63 + 5,
		Addr:        "127.0.0.1:1",
		KafkaAddr:   "127.0.0.1:2",
		Rack:        "east",
		Fenced:      true,
	}
	draining := metadata.Broker{ID: 1000, Epoch: 300, Incarnation: 9, Draining: true, Pending: metadata.Draining}

	orders := metadata.TopicRecord{
		ID:      metadata.TopicID{0: 1, 15: 255},
		Name:    "orders",
		Count:   2,
		Extent:  4,
		Configs: map[string]string{"a": "1", "b": ""},
	}
	led := metadata.Partition{
		Replicas:   []int32{1, 1000},
		Leadership: metadata.Leadership{ISR: 2, LeaderPlace: 1, LeaderEpoch: 3, PartitionEpoch: 200},
	}
	moving := metadata.Partition{
		Replicas:   []int32{1000, 5, 1},
		Leadership: metadata.Leadership{ISR: 4, LeaderPlace: metadata.NoLeader, LeaderEpoch: 1, PartitionEpoch: 2},
		Move:       metadata.Move{Adding: 1, Removing: 4},
	}

	return model{
		Cluster: metadata.Cluster{ID: "golden", LastBrokerEpoch: 300},
		Brokers: map[metadata.BrokerID]metadata.Broker{1: fenced, 1000: draining},
		Topics:  map[string]modelTopic{"orders": {Record: orders, Partitions: []metadata.Partition{led, moving}}},
	}
}

// storedForms is one cluster in each of the forms in which it can be stored.
type storedForms struct {
	log      [][]byte
	keys     map[string][]byte
	snapshot [][]byte
}

// readFormat1 reads the file, in which each line after the first is a form, a key or number, and a chunk in hex.
func readFormat1(t *testing.T) storedForms {
	text, err := os.ReadFile("testdata/format1.txt")
	must(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")

	forms := storedForms{keys: map[string][]byte{}}
	for _, line := range lines[1:] {
		fields := strings.Fields(line)
		chunk, err := hex.DecodeString(fields[2])
		must(t, err)
		switch fields[0] {
		case "log":
			forms.log = append(forms.log, chunk)
		case "key":
			forms.keys[fields[1]] = chunk
		default:
			forms.snapshot = append(forms.snapshot, chunk)
		}
	}
	return forms
}

func TestFormat1IsStillRead(t *testing.T) {
	forms := readFormat1(t)

	fromLog := metadata.NewState(0)
	for _, chunk := range forms.log {
		must(t, fromLog.Apply(backend.Position{}, chunk))
	}
	fromKeys := metadata.NewState(0)
	must(t, fromKeys.Rebuild(backend.Position{}, entries(forms.keys)))
	fromSnapshot := metadata.NewState(0)
	must(t, fromSnapshot.Restore(backend.Position{}, source(forms.snapshot)))

	for name, s := range map[string]*metadata.State{"log": fromLog, "keys": fromKeys, "snapshot": fromSnapshot} {
		img := imageOf(s)
		if diff := format1Cluster().diff(img); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if !img.Deleted(metadata.TopicID{2}) || img.LastTombstone() != 1025 || len(img.PendingTopics()) != 1 {
			t.Errorf("%s: the tombstone or the pending growth is lost", name)
		}
	}
}

// A later release overwrites and deletes the keys of an earlier one, so their names are part of the format.
func TestKeysAreNamedAsInFormat1(t *testing.T) {
	keys := readFormat1(t).keys
	want := format1Cluster()
	orders := want.Topics["orders"]

	b := metadata.NewBatch(metadata.NewImage())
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
