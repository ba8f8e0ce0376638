package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
)

// MetadataTopic is the name of the metadata log.
const MetadataTopic = "__cluster_metadata"

// MaxFetch is the size of Kafka's largest metadata batch.
const MaxFetch = 8 << 20

// historyTag is a tagged field of kctl's own, which Kafka skips.
const historyTag = 10_000

func metadataTopicID() [16]byte { return [16]byte{15: 1} }

// An Envelope is what a message says beside the protocol's own fields.
type Envelope struct {
	// ClusterID is nil from a sender that does not say.
	ClusterID *string
	// History tells apart logs that were begun separately under one cluster id. Only kctl's voters send one.
	History []byte
	// MaxBytes bounds the reply to a fetch, which has one batch all the same.
	MaxBytes int32
}

func (e Envelope) tags() (tags kmsg.Tags) {
	if e.History != nil {
		tags.Set(historyTag, e.History)
	}
	return tags
}

func historyIn(tags *kmsg.Tags) (history []byte) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == historyTag {
			history = value
		}
	})
	return history
}

// Exchange sends one of the protocol's requests, and returns the reply with its sender's history.
func (c *Conn) Exchange(ctx context.Context, r kraft.Request, e Envelope) (kraft.Reply, []byte, error) {
	reply, err := c.Request(ctx, encodeRequest(r, e))
	if err != nil {
		return kraft.Reply{}, nil, err
	}
	return decodeReply(reply)
}

func encodeRequest(r kraft.Request, e Envelope) kmsg.Request {
	switch r.Kind {
	case kraft.Vote:
		return &kmsg.VoteRequest{ClusterID: e.ClusterID, UnknownTags: e.tags(), VoterID: r.To, Topics: []kmsg.VoteRequestTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.VoteRequestTopicPartition{{
				CandidateEpoch: r.Epoch, CandidateID: r.From, LastOffsetEpoch: r.Last.Epoch, LastOffset: r.Last.Offset, PreVote: r.PreVote,
			}},
		}}}
	case kraft.BeginEpoch:
		return &kmsg.BeginQuorumEpochRequest{ClusterID: e.ClusterID, UnknownTags: e.tags(), VoterID: r.To, Topics: []kmsg.BeginQuorumEpochRequestTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.BeginQuorumEpochRequestTopicPartition{{LeaderID: r.From, LeaderEpoch: r.Epoch}},
		}}}
	case kraft.EndEpoch:
		part := kmsg.EndQuorumEpochRequestTopicPartition{LeaderID: r.From, LeaderEpoch: r.Epoch, PreferredSuccessors: r.Successors}
		for _, id := range r.Successors {
			part.PreferredCandidates = append(part.PreferredCandidates, kmsg.EndQuorumEpochRequestTopicPartitionPreferredCandidate{CandidateID: id})
		}
		return &kmsg.EndQuorumEpochRequest{ClusterID: e.ClusterID, UnknownTags: e.tags(), Topics: []kmsg.EndQuorumEpochRequestTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.EndQuorumEpochRequestTopicPartition{part},
		}}}
	case kraft.FetchSnapshot:
		part := kmsg.FetchSnapshotRequestTopicPartition{CurrentLeaderEpoch: r.Epoch, Position: r.Position}
		part.SnapshotID.EndOffset, part.SnapshotID.Epoch = r.Last.Offset, r.Last.Epoch
		return &kmsg.FetchSnapshotRequest{ClusterID: e.ClusterID, UnknownTags: e.tags(), ReplicaID: r.From, MaxBytes: e.MaxBytes, Topics: []kmsg.FetchSnapshotRequestTopic{{
			Topic: MetadataTopic, Partitions: []kmsg.FetchSnapshotRequestTopicPartition{part},
		}}}
	}
	part, req := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	part.CurrentLeaderEpoch, part.FetchOffset, part.LastFetchedEpoch = r.Epoch, r.Last.Offset, r.Last.Epoch
	part.HighWatermark, part.PartitionMaxBytes = r.HighWatermark, e.MaxBytes
	req.ClusterID, req.UnknownTags, req.MaxBytes = e.ClusterID, e.tags(), e.MaxBytes
	req.ReplicaState.ID, req.MaxWaitMillis = r.From, int32(r.Wait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{TopicID: metadataTopicID(), Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	return req
}

// only returns the one partition of a message's one topic, or nil.
func only[Topic, Partition any](topics []Topic, partitions func(Topic) (metadata bool, _ []Partition)) *Partition {
	if len(topics) == 1 {
		if metadata, all := partitions(topics[0]); metadata && len(all) == 1 {
			return &all[0]
		}
	}
	return nil
}

// DecodeRequest returns a request without a kind for one that is not about the metadata log alone.
func DecodeRequest(req kmsg.Request) (r kraft.Request, e Envelope) {
	switch req := req.(type) {
	case *kmsg.VoteRequest:
		if p := only(req.Topics, func(t kmsg.VoteRequestTopic) (bool, []kmsg.VoteRequestTopicPartition) {
			return t.Topic == MetadataTopic, t.Partitions
		}); p != nil {
			r = kraft.Request{Kind: kraft.Vote, From: p.CandidateID, Epoch: p.CandidateEpoch, PreVote: p.PreVote}
			r.Last = kraft.Point{Epoch: p.LastOffsetEpoch, Offset: p.LastOffset}
		}
		r.To, e = req.VoterID, Envelope{ClusterID: req.ClusterID, History: historyIn(&req.UnknownTags)}
	case *kmsg.BeginQuorumEpochRequest:
		if p := only(req.Topics, func(t kmsg.BeginQuorumEpochRequestTopic) (bool, []kmsg.BeginQuorumEpochRequestTopicPartition) {
			return t.Topic == MetadataTopic, t.Partitions
		}); p != nil {
			r = kraft.Request{Kind: kraft.BeginEpoch, From: p.LeaderID, Epoch: p.LeaderEpoch}
		}
		r.To, e = req.VoterID, Envelope{ClusterID: req.ClusterID, History: historyIn(&req.UnknownTags)}
	case *kmsg.EndQuorumEpochRequest:
		if p := only(req.Topics, func(t kmsg.EndQuorumEpochRequestTopic) (bool, []kmsg.EndQuorumEpochRequestTopicPartition) {
			return t.Topic == MetadataTopic, t.Partitions
		}); p != nil {
			r = kraft.Request{Kind: kraft.EndEpoch, From: p.LeaderID, Epoch: p.LeaderEpoch, Successors: p.PreferredSuccessors}
			for _, c := range p.PreferredCandidates {
				r.Successors = append(r.Successors, c.CandidateID)
			}
		}
		r.To, e = Nobody, Envelope{ClusterID: req.ClusterID, History: historyIn(&req.UnknownTags)}
	case *kmsg.FetchRequest:
		if p := only(req.Topics, func(t kmsg.FetchRequestTopic) (bool, []kmsg.FetchRequestTopicPartition) {
			return t.TopicID == metadataTopicID(), t.Partitions
		}); p != nil {
			r = kraft.Request{Kind: kraft.Fetch, From: req.ReplicaState.ID, Epoch: p.CurrentLeaderEpoch, HighWatermark: p.HighWatermark}
			r.Last, r.Wait = kraft.Point{Epoch: p.LastFetchedEpoch, Offset: p.FetchOffset}, time.Duration(req.MaxWaitMillis)*time.Millisecond
		}
		r.To, e = Nobody, Envelope{req.ClusterID, historyIn(&req.UnknownTags), req.MaxBytes}
	case *kmsg.FetchSnapshotRequest:
		if p := only(req.Topics, func(t kmsg.FetchSnapshotRequestTopic) (bool, []kmsg.FetchSnapshotRequestTopicPartition) {
			return t.Topic == MetadataTopic, t.Partitions
		}); p != nil {
			r = kraft.Request{Kind: kraft.FetchSnapshot, From: req.ReplicaID, Epoch: p.CurrentLeaderEpoch, Position: p.Position}
			r.Last = kraft.Point{Epoch: p.SnapshotID.Epoch, Offset: p.SnapshotID.EndOffset}
		}
		r.To, e = Nobody, Envelope{req.ClusterID, historyIn(&req.UnknownTags), req.MaxBytes}
	}
	return r, e
}

// NoAnswer is the error for a reply that lacks the partition that was asked about.
func NoAnswer(key, code int16) error {
	return fmt.Errorf("the reply to %s is empty: %w", kmsg.NameForKey(key), cmp.Or(kerr.ErrorForCode(code), error(kerr.UnknownServerError)))
}

func pointOf(epoch int32, offset int64) *kraft.Point {
	if offset < 0 {
		return nil
	}
	return &kraft.Point{Epoch: epoch, Offset: offset}
}

func decodeReply(reply kmsg.Response) (r kraft.Reply, history []byte, err error) {
	var code int16
	switch reply := reply.(type) {
	case *kmsg.VoteResponse:
		if code = reply.ErrorCode; len(reply.Topics) == 1 && len(reply.Topics[0].Partitions) == 1 {
			p := reply.Topics[0].Partitions[0]
			return kraft.Reply{Code: kraft.Code(p.ErrorCode), Epoch: p.LeaderEpoch, Leader: p.LeaderID, Granted: p.VoteGranted}, nil, nil
		}
	case *kmsg.BeginQuorumEpochResponse:
		if code = reply.ErrorCode; len(reply.Topics) == 1 && len(reply.Topics[0].Partitions) == 1 {
			p := reply.Topics[0].Partitions[0]
			return kraft.Reply{Code: kraft.Code(p.ErrorCode), Epoch: p.LeaderEpoch, Leader: p.LeaderID}, nil, nil
		}
	case *kmsg.EndQuorumEpochResponse:
		if code = reply.ErrorCode; len(reply.Topics) == 1 && len(reply.Topics[0].Partitions) == 1 {
			p := reply.Topics[0].Partitions[0]
			return kraft.Reply{Code: kraft.Code(p.ErrorCode), Epoch: p.LeaderEpoch, Leader: p.LeaderID}, nil, nil
		}
	case *kmsg.FetchSnapshotResponse:
		if code = reply.ErrorCode; len(reply.Topics) == 1 && len(reply.Topics[0].Partitions) == 1 {
			p := reply.Topics[0].Partitions[0]
			r = kraft.Reply{Code: kraft.Code(p.ErrorCode), Epoch: p.CurrentLeader.LeaderEpoch, Leader: p.CurrentLeader.LeaderID, Bytes: p.Bytes, Size: p.Size}
			return r, historyIn(&reply.UnknownTags), nil
		}
	case *kmsg.FetchResponse:
		if code = reply.ErrorCode; len(reply.Topics) == 1 && len(reply.Topics[0].Partitions) == 1 {
			p := reply.Topics[0].Partitions[0]
			r = kraft.Reply{
				Code: kraft.Code(p.ErrorCode), Epoch: p.CurrentLeader.LeaderEpoch, Leader: p.CurrentLeader.LeaderID, HighWatermark: p.HighWatermark,
				Diverging: pointOf(p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset), Snapshot: pointOf(p.SnapshotID.Epoch, p.SnapshotID.EndOffset),
			}
			if r.Batches, err = Split(p.RecordBatches); errors.Is(err, ErrCutShort) { // Kafka's last may be, and the next fetch gets it
				err = nil
			}
			return r, historyIn(&reply.UnknownTags), err
		}
	}
	return r, nil, NoAnswer(reply.Key(), code)
}
