package standin

import (
	"fmt"
	"testing"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
)

func TestALeaderAsksBackOnlyActiveReplicasOfItsOwnPartitions(t *testing.T) {
	topic := &metalog.Topic{Name: "t"}
	im := &metalog.Image{
		Brokers: map[int32]metalog.Broker{
			1: {Epoch: 10},
			2: {Epoch: 20},
			3: {Epoch: 30, Fenced: true},
			4: {Epoch: 40, Draining: true},
		},
		Topics: map[[16]byte]*metalog.Topic{{}: topic},
	}
	for i, p := range []metalog.Partition{
		{Leader: 1, Replicas: []int32{1, 3, 4}, ISR: []int32{1}},
		{Leader: 2, Replicas: []int32{2, 1, 3}, ISR: []int32{2}},
		{Leader: 1, Replicas: []int32{2, 1, 3}, ISR: []int32{1}, LeaderEpoch: 5, Epoch: 6},
		{Leader: 1, Replicas: []int32{1, 2, 4}, ISR: []int32{1, 2}},
	} {
		if err := topic.Set(int32(i), p); err != nil {
			t.Fatal(err)
		}
	}
	got := ""
	for _, req := range expansions(im, 1, 10) {
		for _, ask := range req.Topics[0].Partitions {
			got += fmt.Sprintf("partition %d at %d/%d:", ask.Partition, ask.LeaderEpoch, ask.PartitionEpoch)
			for _, member := range ask.NewEpochISR {
				got += fmt.Sprintf(" %d@%d", member.BrokerID, member.BrokerEpoch)
			}
		}
	}
	if want := "partition 2 at 5/6: 2@20 1@10"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
