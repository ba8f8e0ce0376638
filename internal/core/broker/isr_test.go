package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/metadata"
)

// withoutBroker3 returns an image in which brokers 1 and 2 lead by turns, and broker 3 is fenced and in no ISR.
// Each broker has its id as its incarnation, and ten times that as its epoch.
func withoutBroker3(t *testing.T, partitions int32) *metadata.Image {
	img := metadata.NewImage()
	write(t, img, func(b *metadata.Batch) {
		for id := int32(1); id <= 3; id++ {
			b.SetBroker(metadata.Broker{ID: id, Epoch: int64(10 * id), Incarnation: uint64(id), Fenced: id == 3})
		}

		topic := metadata.TopicRecord{ID: metadata.TopicID{1}, Name: "orders", Extent: partitions}
		b.SetTopic(topic)
		for i := range partitions {
			b.SetPartition(&topic.ID, i, &metadata.Partition{
				Replicas:   []int32{1, 2, 3},
				Leadership: metadata.Leadership{ISR: metadata.FirstN(2), LeaderPlace: int8(i % 2), PartitionEpoch: 4},
			})
		}
		topic.Count = partitions
		b.SetTopic(topic)
	})
	return img
}

func TestLeaderAsksToExpandOnceAFollowerIsActiveAndSettled(t *testing.T) {
	img := withoutBroker3(t, 3)
	topic := &metadata.TopicID{1}
	expander := broker.Expander{Incarnation: 1}
	expect := func(want string) {
		t.Helper()
		var got strings.Builder
		for _, req := range expander.Requests(img, backend.Position{}) {
			asked := req.Topics[0]
			fmt.Fprintf(&got, "epoch=%d members=%v partitions=%v partition-epochs=%v isrs=%v",
				req.BrokerEpoch, req.MemberEpochs, asked.Partitions, asked.PartitionEpochs, asked.Isrs.Brokers)
		}
		if got.String() != want {
			t.Fatalf("got %q, want %q", got.String(), want)
		}
	}

	expect("")
	write(t, img, func(b *metadata.Batch) { b.SetBroker(metadata.Broker{ID: 3, Epoch: 31, Pending: metadata.Unfencing}) })
	expect("")

	// Once the unfencing is complete the leader asks, and it asks again since the request may have been lost.
	const both = "epoch=10 members=map[1:10 2:20 3:31] partitions=[0 2] partition-epochs=[4 4] isrs=[1 2 3 1 2 3]"
	write(t, img, func(b *metadata.Batch) { b.SetBroker(metadata.Broker{ID: 3, Epoch: 31}) })
	expect(both)
	expect(both)

	write(t, img, func(b *metadata.Batch) {
		full := &metadata.Leadership{ISR: metadata.FirstN(3)}
		b.SetLeadership(topic, 0, full)
		b.SetLeadership(topic, 2, full)
	})
	expect("")

	// Broker 1 takes over a partition that broker 2 had not expanded.
	write(t, img, func(b *metadata.Batch) {
		b.SetLeadership(topic, 1, &metadata.Leadership{ISR: metadata.FirstN(2), PartitionEpoch: 5})
	})
	expect("epoch=10 members=map[1:10 2:20 3:31] partitions=[1] partition-epochs=[5] isrs=[1 2 3]")
}

func TestLargeExpansionIsSplitIntoRequests(t *testing.T) {
	img := withoutBroker3(t, 100_002)
	write(t, img, func(b *metadata.Batch) { b.SetBroker(metadata.Broker{ID: 3}) })

	expander := broker.Expander{Incarnation: 1}
	var sizes []int
	for _, req := range expander.Requests(img, backend.Position{}) {
		sizes = append(sizes, len(req.Topics[0].Partitions))
	}
	if !slices.Equal(sizes, []int{50_000, 1}) {
		t.Errorf("the requests hold %v partitions", sizes)
	}
}
