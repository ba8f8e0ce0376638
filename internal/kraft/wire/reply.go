package wire

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
)

// Refusal returns a reply to one of the protocol's requests that has nothing but an error code.
func Refusal(req kmsg.Request, code int16) kmsg.Response {
	reply := req.ResponseKind()
	switch reply := reply.(type) {
	case *kmsg.VoteResponse:
		reply.ErrorCode = code
	case *kmsg.BeginQuorumEpochResponse:
		reply.ErrorCode = code
	case *kmsg.EndQuorumEpochResponse:
		reply.ErrorCode = code
	case *kmsg.FetchResponse:
		reply.ErrorCode = code
	case *kmsg.FetchSnapshotResponse:
		reply.ErrorCode = code
	}
	return reply
}

// NoAnswer is the error for a reply that lacks the partition that was asked about.
// It takes the request's key, and the error code of the reply as a whole.
func NoAnswer(key, code int16) error {
	cause := kerr.ErrorForCode(code)
	if cause == nil {
		cause = kerr.UnknownServerError
	}
	return fmt.Errorf("the reply to %s is empty: %w", kmsg.NameForKey(key), cause)
}

// EncodeAnswer returns a reply in Kafka's form, without a version. Only the reply to a fetch carries the log id.
func EncodeAnswer(a kraft.Answer, logID []byte) kmsg.Response {
	switch a.Request.Kind {
	case kraft.Vote:
		return encodeVoteReply(a.Reply)
	case kraft.BeginEpoch:
		return encodeBeginEpochReply(a.Reply)
	case kraft.EndEpoch:
		return encodeEndEpochReply(a.Reply)
	case kraft.FetchSnapshot:
		return encodeFetchSnapshotReply(a, logID)
	default:
		return encodeFetchReply(a.Reply, logID)
	}
}

// decodeReply also returns the sender's log id, if the reply has one.
func decodeReply(resp kmsg.Response) (reply kraft.Reply, logID []byte, err error) {
	switch resp := resp.(type) {
	case *kmsg.VoteResponse:
		reply, err = decodeVoteReply(resp)
	case *kmsg.BeginQuorumEpochResponse:
		reply, err = decodeBeginEpochReply(resp)
	case *kmsg.EndQuorumEpochResponse:
		reply, err = decodeEndEpochReply(resp)
	case *kmsg.FetchResponse:
		reply, err = decodeFetchReply(resp)
		logID = decodeLogID(&resp.UnknownTags)
	case *kmsg.FetchSnapshotResponse:
		reply, err = decodeFetchSnapshotReply(resp)
		logID = decodeLogID(&resp.UnknownTags)
	default:
		err = NoAnswer(resp.Key(), 0)
	}
	return reply, logID, err
}

func encodeVoteReply(r kraft.Reply) kmsg.Response {
	topic := kmsg.VoteResponseTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.VoteResponseTopicPartition{{
		ErrorCode:   int16(r.Code),
		LeaderID:    r.Leader,
		LeaderEpoch: r.Epoch,
		VoteGranted: r.Granted,
	}}
	return &kmsg.VoteResponse{Topics: []kmsg.VoteResponseTopic{topic}}
}

func decodeVoteReply(resp *kmsg.VoteResponse) (kraft.Reply, error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return kraft.Reply{}, NoAnswer(resp.Key(), resp.ErrorCode)
	}
	p := resp.Topics[0].Partitions[0]
	return kraft.Reply{
		Code:    kraft.Code(p.ErrorCode),
		Epoch:   p.LeaderEpoch,
		Leader:  p.LeaderID,
		Granted: p.VoteGranted,
	}, nil
}

func encodeBeginEpochReply(r kraft.Reply) kmsg.Response {
	topic := kmsg.BeginQuorumEpochResponseTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.BeginQuorumEpochResponseTopicPartition{{
		ErrorCode:   int16(r.Code),
		LeaderID:    r.Leader,
		LeaderEpoch: r.Epoch,
	}}
	return &kmsg.BeginQuorumEpochResponse{Topics: []kmsg.BeginQuorumEpochResponseTopic{topic}}
}

func decodeBeginEpochReply(resp *kmsg.BeginQuorumEpochResponse) (kraft.Reply, error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return kraft.Reply{}, NoAnswer(resp.Key(), resp.ErrorCode)
	}
	p := resp.Topics[0].Partitions[0]
	return kraft.Reply{Code: kraft.Code(p.ErrorCode), Epoch: p.LeaderEpoch, Leader: p.LeaderID}, nil
}

func encodeEndEpochReply(r kraft.Reply) kmsg.Response {
	topic := kmsg.EndQuorumEpochResponseTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.EndQuorumEpochResponseTopicPartition{{
		ErrorCode:   int16(r.Code),
		LeaderID:    r.Leader,
		LeaderEpoch: r.Epoch,
	}}
	return &kmsg.EndQuorumEpochResponse{Topics: []kmsg.EndQuorumEpochResponseTopic{topic}}
}

func decodeEndEpochReply(resp *kmsg.EndQuorumEpochResponse) (kraft.Reply, error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return kraft.Reply{}, NoAnswer(resp.Key(), resp.ErrorCode)
	}
	p := resp.Topics[0].Partitions[0]
	return kraft.Reply{Code: kraft.Code(p.ErrorCode), Epoch: p.LeaderEpoch, Leader: p.LeaderID}, nil
}

func encodeFetchReply(r kraft.Reply, logID []byte) kmsg.Response {
	p := kmsg.NewFetchResponseTopicPartition()
	p.ErrorCode = int16(r.Code)
	p.HighWatermark = r.HighWatermark
	p.CurrentLeader.LeaderID = r.Leader
	p.CurrentLeader.LeaderEpoch = r.Epoch
	if r.Diverging != nil {
		p.DivergingEpoch.Epoch = r.Diverging.Epoch
		p.DivergingEpoch.EndOffset = r.Diverging.Offset
	}
	if r.Snapshot != nil {
		p.SnapshotID.Epoch = r.Snapshot.Epoch
		p.SnapshotID.EndOffset = r.Snapshot.Offset
	}
	var batches [][]byte
	for _, b := range r.Batches {
		batches = append(batches, b.Data)
	}
	p.RecordBatches = bytes.Join(batches, nil)

	topic := kmsg.FetchResponseTopic{TopicID: metadataTopicID(), Partitions: []kmsg.FetchResponseTopicPartition{p}}
	return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{topic}, UnknownTags: encodeLogID(logID)}
}

func decodeFetchReply(resp *kmsg.FetchResponse) (kraft.Reply, error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return kraft.Reply{}, NoAnswer(resp.Key(), resp.ErrorCode)
	}
	p := resp.Topics[0].Partitions[0]
	// Kafka may cut the last batch short. The next fetch then gets all of it.
	batches, err := Split(p.RecordBatches)
	if err != nil && !errors.Is(err, ErrCutShort) {
		return kraft.Reply{}, err
	}
	return kraft.Reply{
		Code:          kraft.Code(p.ErrorCode),
		Epoch:         p.CurrentLeader.LeaderEpoch,
		Leader:        p.CurrentLeader.LeaderID,
		HighWatermark: p.HighWatermark,
		Batches:       batches,
		Diverging:     optionalPoint(p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset),
		Snapshot:      optionalPoint(p.SnapshotID.Epoch, p.SnapshotID.EndOffset),
	}, nil
}

// optionalPoint returns nil for a negative offset, by which Kafka says that the field is absent.
func optionalPoint(epoch int32, offset int64) *kraft.Point {
	if offset < 0 {
		return nil
	}
	return &kraft.Point{Epoch: epoch, Offset: offset}
}

func encodeFetchSnapshotReply(a kraft.Answer, logID []byte) kmsg.Response {
	p := kmsg.FetchSnapshotResponseTopicPartition{
		ErrorCode: int16(a.Reply.Code),
		Size:      a.Reply.Size,
		Position:  a.Request.Position,
		Bytes:     a.Reply.Bytes,
	}
	p.SnapshotID.Epoch = a.Request.Last.Epoch
	p.SnapshotID.EndOffset = a.Request.Last.Offset
	p.CurrentLeader.LeaderID = a.Reply.Leader
	p.CurrentLeader.LeaderEpoch = a.Reply.Epoch

	topic := kmsg.FetchSnapshotResponseTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.FetchSnapshotResponseTopicPartition{p}
	return &kmsg.FetchSnapshotResponse{Topics: []kmsg.FetchSnapshotResponseTopic{topic}, UnknownTags: encodeLogID(logID)}
}

func decodeFetchSnapshotReply(resp *kmsg.FetchSnapshotResponse) (kraft.Reply, error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return kraft.Reply{}, NoAnswer(resp.Key(), resp.ErrorCode)
	}
	p := resp.Topics[0].Partitions[0]
	return kraft.Reply{
		Code:   kraft.Code(p.ErrorCode),
		Epoch:  p.CurrentLeader.LeaderEpoch,
		Leader: p.CurrentLeader.LeaderID,
		Bytes:  p.Bytes,
		Size:   p.Size,
	}, nil
}
