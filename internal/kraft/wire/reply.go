package wire

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
)

// Refusal returns a reply to one of the protocol's requests that has nothing but an error.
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

// EncodeAnswer returns the reply in Kafka's form, without a version. A fetcher is also told the sender's history.
func EncodeAnswer(a kraft.Answer, history []byte) kmsg.Response {
	r, code, tags := a.Reply, int16(a.Reply.Code), Envelope{History: history}.tags()
	switch a.Request.Kind {
	case kraft.Vote:
		return &kmsg.VoteResponse{Topics: []kmsg.VoteResponseTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.VoteResponseTopicPartition{{ErrorCode: code, LeaderID: r.Leader, LeaderEpoch: r.Epoch, VoteGranted: r.Granted}},
		}}}
	case kraft.BeginEpoch:
		return &kmsg.BeginQuorumEpochResponse{Topics: []kmsg.BeginQuorumEpochResponseTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.BeginQuorumEpochResponseTopicPartition{{ErrorCode: code, LeaderID: r.Leader, LeaderEpoch: r.Epoch}},
		}}}
	case kraft.EndEpoch:
		return &kmsg.EndQuorumEpochResponse{Topics: []kmsg.EndQuorumEpochResponseTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.EndQuorumEpochResponseTopicPartition{{ErrorCode: code, LeaderID: r.Leader, LeaderEpoch: r.Epoch}},
		}}}
	case kraft.FetchSnapshot:
		p := kmsg.FetchSnapshotResponseTopicPartition{ErrorCode: code, Size: r.Size, Position: a.Request.Position, Bytes: r.Bytes}
		p.SnapshotID.Epoch, p.SnapshotID.EndOffset = a.Request.Last.Epoch, a.Request.Last.Offset
		p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = r.Leader, r.Epoch
		return &kmsg.FetchSnapshotResponse{UnknownTags: tags, Topics: []kmsg.FetchSnapshotResponseTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.FetchSnapshotResponseTopicPartition{p},
		}}}
	}
	p := kmsg.NewFetchResponseTopicPartition()
	p.ErrorCode, p.HighWatermark, p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = code, r.HighWatermark, r.Leader, r.Epoch
	if r.Diverging != nil {
		p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = r.Diverging.Epoch, r.Diverging.Offset
	}
	if r.Snapshot != nil {
		p.SnapshotID.Epoch, p.SnapshotID.EndOffset = r.Snapshot.Epoch, r.Snapshot.Offset
	}
	var data [][]byte
	for _, b := range r.Batches {
		data = append(data, b.Data)
	}
	p.RecordBatches = bytes.Join(data, nil)
	return &kmsg.FetchResponse{UnknownTags: tags, Topics: []kmsg.FetchResponseTopic{{TopicID: metadataTopicID(), Partitions: []kmsg.FetchResponseTopicPartition{p}}}}
}
