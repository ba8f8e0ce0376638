package control

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// QuorumState is what the leader says of the metadata log and its voters.
type QuorumState = kmsg.DescribeQuorumResponseTopicPartition

// A MetadataLog reads KRaft's log into an image of the harness's own.
type MetadataLog struct {
	Image metalog.Image
	// Fetched is told the size of each reply, and Applied of each record in it.
	Fetched func(bytes int64)
	Applied func(metalog.Change)

	client   *wire.Client
	observer *wire.Observer
}

// NewMetadataLog returns one that has read nothing yet.
func NewMetadataLog(client *wire.Client) *MetadataLog {
	return &MetadataLog{
		Fetched:  func(int64) {},
		Applied:  func(metalog.Change) {},
		client:   client,
		observer: wire.NewObserver(client, wire.Nobody),
	}
}

// CatchUp applies all that is committed.
func (l *MetadataLog) CatchUp(ctx context.Context) (*QuorumState, error) {
	quorum, err := l.DescribeQuorum(ctx)
	if err != nil {
		return nil, err
	}
	for l.Image.Next < quorum.HighWatermark {
		update, err := l.observer.Next(ctx)
		if err != nil {
			return nil, err
		}
		l.Fetched(update.Bytes())
		if err := l.Image.Apply(update, l.Applied); err != nil {
			return nil, err
		}
	}
	return quorum, nil
}

// DescribeQuorum asks until a leader answers, and remembers who that is.
func (l *MetadataLog) DescribeQuorum(ctx context.Context) (*QuorumState, error) {
	req := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic:      wire.MetadataTopic,
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}}

	var quorum *QuorumState
	err := l.client.RetryOnLeader(ctx, func(ctx context.Context, leader wire.Leader) error {
		reply, err := wire.Send[*kmsg.DescribeQuorumResponse](ctx, l.client, leader.ID, req)
		if err != nil {
			return err
		}
		if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
			return wire.NoAnswer(req.Key(), reply.ErrorCode)
		}
		quorum = &reply.Topics[0].Partitions[0]
		// A new leader has no high watermark until it has committed something.
		if quorum.ErrorCode == 0 && quorum.HighWatermark < 0 {
			return kerr.OffsetNotAvailable
		}
		return kerr.ErrorForCode(quorum.ErrorCode)
	})
	if err != nil {
		return nil, err
	}

	l.client.Learn(wire.Leader{ID: quorum.LeaderID, Epoch: quorum.LeaderEpoch})
	return quorum, nil
}
