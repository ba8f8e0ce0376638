package kafka

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/trace"
)

func TestSeedingAsksForEveryPartitionWithinKafkasLimit(t *testing.T) {
	topics := []topology.Topic{topicOf("a", 3000, 1), topicOf("b", 1998, 1), topicOf("c", 1, 1), topicOf("huge", 12_000, 1)}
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
		if asked[grow.Topic] += len(grow.Assignment); int(grow.Count) != asked[grow.Topic] || len(grow.Assignment) > maxRecords {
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

func TestPlanCountsReplicasAndRefusesWhatKafkaCannotCreate(t *testing.T) {
	shape := harness.Shape{Config: new(config.Default()), Brokers: make([]topology.Broker, 5)}
	for partitions, want := range map[int]string{200_000: "-Xmx1G, 4 GiB", 1_000_000: "-Xmx5G, 17 GiB"} {
		shape.Partitions, shape.Replicas = partitions, 3*partitions
		needs, err := Target{}.Plan(shape)
		if got := fmt.Sprintf("%.6s, %d GiB", needs.Settings["jvm_flags"], needs.MemoryBytes>>30); err != nil || got != want {
			t.Errorf("%d partitions get %s and %v, want %s", partitions, got, err, want)
		}
	}
	shape.Topics, shape.Topology = 1, &topology.Topology{Topics: []topology.Topic{topicOf("t", 3, 1, 2)}}
	shape.Topology.Topics[0].Assignment.Append(1)
	if _, err := (Target{}).Plan(shape); err == nil || !strings.Contains(err.Error(), `"t" has 2 replicas in partition 0 and 1 in partition 3`) {
		t.Errorf("got %v", err)
	}
}

func TestRecordsAndLogLinesBecomeADeparture(t *testing.T) {
	wall := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	ms := func(n float64) clock.Stamp { return clock.Stamp(n * float64(time.Millisecond)) }
	for line, want := range map[string]trace.Event{
		"Unfenced broker 1 has requested and been granted a controlled shutdown": {Cause: trace.Drain, Position: backend.Position{Epoch: 2, Seq: 13}},
		"Fencing broker 1 at epoch 7 because its session has timed out":          {Cause: trace.Expire, Position: backend.Position{Epoch: 2, Seq: 14}},
		"Fencing broker 11 at epoch 7 because its session has timed out":         {},
	} {
		log := host.Tail{Host: &host.Loopback{}, Path: filepath.Join(t.TempDir(), "log")}
		if err := os.WriteFile(log.Path, []byte("2025-01-01T00:00:00.003Z INFO "+line+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		j := journal{since: clock.Instant{Wall: wall}, author: 9, logs: launch.Logs{9: &log}, said: map[string]clock.Stamp{}}
		j.runs = func(string) bool { return false }
		j.wall = func(_ int32, theirs time.Time) time.Time { return theirs }
		for i, c := range []metalog.Change{
			{Kind: metalog.BrokerDraining, Node: 1}, {Kind: metalog.PartitionChanged, Node: 1, Leader: 2},
			{Kind: metalog.PartitionChanged, Node: 1, Leader: metalog.NoLeader}, {Kind: metalog.PartitionChanged, Node: 2, Leader: 2},
			{Kind: metalog.BrokerFenced, Node: 1},
		} {
			c.Epoch, c.Offset, c.Appended = 2, int64(10+i), wall.Add(time.Duration(5+i)*time.Millisecond)
			j.note(c)
		}
		if want.Cause == "" {
			if j.err == nil {
				t.Errorf("without its line, got %+v", j.events)
			}
			continue
		}
		want.Kind, want.Node, want.Epoch, want.Broker, want.Changed, want.Offline = trace.Committed, 9, 2, 1, 3, 1
		want.Began, want.Decided, want.At, want.Unstamped = ms(3.5), ms(5.5), ms(5.5), true
		if !reflect.DeepEqual(j.events, []trace.Event{want}) {
			t.Errorf("got %+v, want %+v", j.events, want)
		}
	}
}
