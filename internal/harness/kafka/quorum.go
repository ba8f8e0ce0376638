package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft/wire"
)

// quorumState is what the leader says of the metadata log and its voters.
type quorumState = kmsg.DescribeQuorumResponseTopicPartition

// catchUp applies all that is committed to the harness's own image, and has the journal note it.
func (c *cluster) catchUp(ctx context.Context) (*quorumState, error) {
	quorum, err := c.describeQuorum(ctx)
	if err != nil {
		return nil, err
	}
	for c.image.Next < quorum.HighWatermark {
		if err := c.fetch(ctx); err != nil {
			return nil, err
		}
	}
	return quorum, nil
}

// fetch reads from the log once. The leader holds the request until it has news.
func (c *cluster) fetch(ctx context.Context) error {
	update, err := c.observer.Next(ctx)
	if err != nil {
		return err
	}
	c.journal.decision.Bytes += int(update.Bytes())
	if err := c.image.Apply(update, c.journal.note); err != nil {
		return err
	}
	return c.journal.err
}

// describeQuorum asks until a leader answers, and remembers who that is.
func (c *cluster) describeQuorum(ctx context.Context) (*quorumState, error) {
	req := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic:      wire.MetadataTopic,
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}}

	var quorum *quorumState
	err := c.client.RetryOnLeader(ctx, func(ctx context.Context, leader wire.Leader) error {
		reply, err := wire.Send[*kmsg.DescribeQuorumResponse](ctx, c.client, leader.ID, req)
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

	c.client.Learn(wire.Leader{ID: quorum.LeaderID, Epoch: quorum.LeaderEpoch})
	return quorum, nil
}
