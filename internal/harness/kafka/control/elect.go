package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// ElectionWaitMillis cuts no election short. On ZooKeeper it ends Kafka's wait for its own update, which it can miss.
const ElectionWaitMillis = 2000

// ElectPreferred asks for the first replica to lead wherever it does not, and says whether there was such a partition.
// The errors of single partitions are left to the caller's next look at the image.
func ElectPreferred(ctx context.Context, client *wire.Client, im *metalog.Image) (asked bool, err error) {
	elections := preferredElections(im)
	errorCode := func(reply *kmsg.ElectLeadersResponse) int16 { return reply.ErrorCode }
	for _, req := range elections {
		if err := wire.Ask(ctx, client, req, errorCode); err != nil {
			return true, fmt.Errorf("elect the preferred leaders: %w", err)
		}
	}
	return len(elections) > 0, nil
}

// preferredElections packs the partitions that are not led by their first replica into requests of at most maxRecords.
func preferredElections(im *metalog.Image) []*kmsg.ElectLeadersRequest {
	var requests []*kmsg.ElectLeadersRequest
	room := 0
	for _, t := range im.Topics {
		var displaced []int32
		for i, p := range t.All() {
			if p.Leader != p.Replicas[0] {
				displaced = append(displaced, i)
			}
		}

		for chunk := range slices.Chunk(displaced, maxRecords) {
			if len(chunk) > room {
				requests = append(requests, &kmsg.ElectLeadersRequest{TimeoutMillis: ElectionWaitMillis})
				room = maxRecords
			}
			last := requests[len(requests)-1]
			last.Topics = append(last.Topics, kmsg.ElectLeadersRequestTopic{Topic: t.Name, Partitions: chunk})
			room -= len(chunk)
		}
	}
	return requests
}
