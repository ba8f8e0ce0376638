package metadata_test

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// These name the formats of a dump.
const (
	asText = false
	asJSON = true
)

// dumpStory dumps a snapshot with one topic, and then a change of leader and the topic's deletion.
func dumpStory(t *testing.T, format bool) string {
	t.Helper()
	img := metadata.NewImage()
	commit := func(write func(*metadata.Batch)) []byte {
		b := metadata.NewBatch(img)
		write(b)
		chunk := b.Chunks()[0]
		if err := img.Apply(chunk); err != nil {
			t.Fatal(err)
		}
		return chunk
	}

	id := metadata.TopicID{1}
	hidden := metadata.TopicRecord{ID: id, Name: "orders", Extent: 1}
	commit(func(b *metadata.Batch) {
		b.SetCluster(metadata.Cluster{ID: "c", LastBrokerEpoch: 4})
		b.SetBroker(metadata.Broker{ID: 7, Epoch: 4, Rack: `east "1"`})
		b.SetTopic(hidden)
		b.SetPartition(&id, 0, &metadata.Partition{Replicas: []int32{7, 1001}, Leadership: metadata.Leadership{ISR: 3}})
		b.SetTopic(metadata.TopicRecord{ID: id, Name: "orders", Count: 1, Extent: 1, Configs: map[string]string{"a.b": "1"}})
	})
	snapshot := metadata.SnapshotUpdate(backend.Position{Epoch: 2, Seq: 5}, img.Snapshot())

	change := commit(func(b *metadata.Batch) {
		b.SetLeadership(&id, 0, &metadata.Leadership{ISR: 2, LeaderPlace: 1, LeaderEpoch: 1, PartitionEpoch: 1})
		b.SetTopic(hidden)
		b.DropHidden(hidden)
		b.RemoveTopic(id)
		b.RemoveBroker(7)
	})
	next := metadata.Update{Chunks: []metadata.Chunk{{At: backend.Position{Epoch: 2, Seq: 6}, Bytes: change}}}

	var out strings.Builder
	dumper := metadata.NewDumper(&out, format)
	must(t, dumper.Dump(snapshot))
	must(t, dumper.Dump(next))
	return out.String()
}

func TestDumpNamesTopicsAndBrokers(t *testing.T) {
	want := `2:5 snapshot topics=1 partitions=1
2:5 cluster id=c last_broker_epoch=4
2:5 broker broker=7 broker_epoch=4 state=active rack="east \"1\""
2:5 topic topic=orders id=AQAAAAAAAAAAAAAAAAAAAA partitions=1 configs={"a.b":"1"}
2:5 partition topic=orders partition=0 leader=7 replicas=[7,1001] isr=[7,1001] leader_epoch=0 partition_epoch=0
2:6 partition-change topic=orders partition=0 leader=1001 replicas=[7,1001] isr=[1001] leader_epoch=1 partition_epoch=1
2:6 topic topic=orders id=AQAAAAAAAAAAAAAAAAAAAA partitions=0 hidden_partitions=1
2:6 partitions-removed topic=orders first=0 last=0
2:6 topic-removed topic=orders id=AQAAAAAAAAAAAAAAAAAAAA
2:6 broker-removed broker=7
`
	if diff := cmp.Diff(want, dumpStory(t, asText)); diff != "" {
		t.Error(diff)
	}
}

func TestEveryLineOfAJSONDumpIsAnObject(t *testing.T) {
	type record struct {
		Offset       int
		Record, Rack string
		ISR          []int
	}
	var got []record
	for line := range strings.Lines(dumpStory(t, asJSON)) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		got = append(got, r)
	}

	want := []record{
		{Offset: 5, Record: "broker", Rack: `east "1"`},
		{Offset: 6, Record: "partition-change", ISR: []int{1001}},
	}
	if diff := cmp.Diff(want, []record{got[2], got[5]}); diff != "" {
		t.Error(diff)
	}
}

func TestDumpRefusesADamagedChunk(t *testing.T) {
	u := metadata.Update{Chunks: []metadata.Chunk{{Bytes: []byte("not a chunk")}}}
	if err := metadata.NewDumper(io.Discard, asText).Dump(u); !errors.Is(err, backend.ErrUnusable) {
		t.Errorf("got %v", err)
	}
}
