package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

func topicOf(name string, partitions int, replicas ...int32) topology.Topic {
	t := topology.Topic{Name: name}
	for range partitions {
		t.Assignment.Append(replicas...)
	}
	return t
}

func TestPlanSizesTheHeapByTheReplicas(t *testing.T) {
	shape := harness.Shape{Config: new(config.Default()), Brokers: make([]topology.Broker, 5)}
	for partitions, want := range map[int]string{200_000: "-Xmx1G, 4 GiB", 1_000_000: "-Xmx5G, 17 GiB"} {
		shape.Partitions = partitions
		shape.Replicas = 3 * partitions
		needs, err := Target{}.Plan(shape)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("%.6s, %d GiB", needs.Settings["jvm_flags"], needs.MemoryBytes>>30)
		if got != want {
			t.Errorf("%d partitions get %s, want %s", partitions, got, want)
		}
	}
}

func TestPlanRefusesATopicThatKafkaCannotCreate(t *testing.T) {
	uneven := topicOf("t", 3, 1, 2)
	uneven.Assignment.Append(1)
	_, err := Target{}.Plan(harness.Shape{
		Config:   new(config.Default()),
		Brokers:  make([]topology.Broker, 5),
		Topics:   1,
		Topology: &topology.Topology{Topics: []topology.Topic{uneven}},
	})
	if err == nil || !strings.Contains(err.Error(), `"t" has 2 replicas in partition 0 and 1 in partition 3`) {
		t.Errorf("got %v", err)
	}
}

func TestKafkaPlaysTheStepsThatItCanBeFollowedThrough(t *testing.T) {
	var playable []string
	for _, sc := range scenario.BuiltIn() {
		if (Target{}).Refuse(harness.Shape{}, sc) == nil {
			playable = append(playable, sc.Name)
		}
	}
	want := strings.Fields("shutdown failover crash store-failover rolling isolate partial link zone stall")
	if !slices.Equal(playable, want) {
		t.Errorf("it plays %v, want %v", playable, want)
	}
}

func TestKafkaJudgesAUsersFileStepByStep(t *testing.T) {
	refusal := func(steps string) error {
		sc, err := scenario.Parse(&config.Document{Name: "my.yaml", Text: "steps: [" + steps + "]"})
		if err != nil {
			t.Fatal(err)
		}
		return Target{}.Refuse(harness.Shape{}, sc)
	}

	const crash = "{do: kill, who: victim, until: fenced}, "
	if err := refusal(crash + "{do: start, who: victim, after: 1s, until: in-sync}"); err != nil {
		t.Errorf("a crash and a return: %v", err)
	}
	err := refusal(crash + "{do: pause, who: controller, until: new-controller}")
	if err == nil || !strings.Contains(err.Error(), "step 2 (pause)") {
		t.Errorf("a crash and a pause: got %v", err)
	}
}
